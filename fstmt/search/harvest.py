"""Copying the best paths out of a trellis."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs, Records
from fstmt.core.jit import inline, routine, with_room
from fstmt.search.chart import NONE, Chart, choice_cost
from fstmt.search.network import Input, Network, is_final, words_of
from fstmt.search.trellis import Trellis

# One unit of output, between two of its lattice's own states. Its words and input arcs end at the given places, and
# start where the step before ends.
STEP = np.dtype(
    [
        ("lattice", "i8"),
        ("source", "i4"),
        ("target", "i4"),
        ("unit", "i4"),
        ("choice_cost", "f4"),
        ("words_end", "i8"),
        ("arcs_end", "i8"),
    ]
)


class Harvest(NamedTuple):
    steps: Records  # the first is a blank, so that every real one has one before it
    machine_costs: Floats  # for each step, one for each machine
    words: Ints
    arcs: Ints


@inline
def select_edges(given: Input, trellis: Trellis, count: int, edges: int, width: float, sizes: Longs) -> int:
    """Drop the edges on no path within `width` of their lattice's best. Returns how many remain.

    Of the `count` hypotheses, those that remain are numbered within their lattices, and counted in `sizes`.
    """
    hypotheses, kept = trellis.hypotheses, 0
    for index in range(count):
        # Less the best path's cost, so that `cost + rest` says how much worse a path is.
        hypotheses[index].rest = -hypotheses[index].cost if is_final(given, hypotheses[index].state) else np.inf
    for index in range(edges - 1, 0, -1):
        edge = trellis.edges[index]
        if edge.target == NONE:
            continue
        source, target = hypotheses[edge.source], hypotheses[edge.target]
        rest = edge.cost + target.rest
        if rest < np.inf and (index == target.best_edge or source.cost + rest < width):
            source.rest = min(source.rest, rest)
            kept += 1
        else:
            edge.target = NONE
    for index in range(count):
        hypothesis = hypotheses[index]
        if hypothesis.rest < np.inf:
            hypothesis.number = sizes[hypothesis.lattice]
            sizes[hypothesis.lattice] += 1
    return kept


@routine
def copy_edges(
    network: Network, given: Input, chart: Chart, trellis: Trellis, edges: int, out: Harvest, steps: int
) -> Harvest:
    """Append the selected edges to the `steps` in `out`, which has room for them but perhaps not for their words."""
    machines, words, arcs = len(network.machines), out.words, out.arcs
    for index in range(1, edges):
        edge = trellis.edges[index]
        if edge.target == NONE:
            continue
        step, before = out.steps[steps], out.steps[steps - 1]
        unit_words = words_of(network, given, edge.unit, chart.matches[edge.match].arc)
        source, target = trellis.hypotheses[edge.source], trellis.hypotheses[edge.target]
        step.lattice, step.source, step.target = source.lattice, source.number, target.number
        step.unit, step.choice_cost = edge.unit, choice_cost(network, given, chart.matches, edge.match, edge.unit)
        step.words_end = before.words_end + len(unit_words)
        step.arcs_end = before.arcs_end + _length(chart.matches, edge.match)
        if step.words_end > len(words) or step.arcs_end > len(arcs):
            words, arcs = with_room(words, step.words_end), with_room(arcs, step.arcs_end)
        for position in range(len(unit_words)):
            words[before.words_end + position] = unit_words[position]
        match = edge.match
        for position in range(step.arcs_end - 1, before.arcs_end - 1, -1):
            arcs[position], match = chart.matches[match].arc, chart.matches[match].prefix
        for machine in range(machines):
            out.machine_costs[steps * machines + machine] = trellis.machine_costs[index * machines + machine]
        steps += 1
    return Harvest(out.steps, out.machine_costs, words, arcs)


@inline
def _length(matches: Records, match: int) -> int:
    length = 0
    while match != NONE:
        match, length = matches[match].prefix, length + 1
    return length
