"""Copying the best paths out of a trellis."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs, Records, long, unsigned
from fstmt.core.jit import inline
from fstmt.search.chart import NONE, Chart, choice_cost
from fstmt.search.network import Input, Network, is_final, words_of
from fstmt.search.trellis import Trellis

# One unit of output, between two of its lattice's own states. Its words and input arcs end at the given places, and
# start where the step before ends.
STEP = np.dtype(
    [
        ("lattice", "i4"),
        ("match", "i4"),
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

    @staticmethod
    def empty(machines: int) -> "Harvest":
        return Harvest(np.zeros(1, STEP), np.zeros(machines, np.float32), np.empty(0, np.int32), np.empty(0, np.int32))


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


@inline
def add_steps(
    network: Network, given: Input, chart: Chart, trellis: Trellis, edges: int, out: Harvest, steps: int
) -> None:
    """Append the selected edges to the `steps` in `out`, which has room for them but perhaps not for their words."""
    machines = len(network.machines)
    for index in range(1, edges):
        edge = trellis.edges[index]
        if edge.target == NONE:
            continue
        step, before = out.steps[steps], out.steps[steps - 1]
        source, target = trellis.hypotheses[edge.source], trellis.hypotheses[edge.target]
        step.lattice, step.source, step.target = source.lattice, source.number, target.number
        step.match, step.unit, match = edge.match, edge.unit, long(edge.match)
        step.choice_cost = choice_cost(network, given, chart.matches, match, unsigned(edge.unit))
        step.words_end = before.words_end + len(words_of(network, given, edge.unit, chart.matches[match].arc))
        step.arcs_end = before.arcs_end + _length(chart.matches, match)
        for machine in range(machines):
            out.machine_costs[steps * machines + machine] = trellis.machine_costs[index * machines + machine]
        steps += 1


@inline
def spell_steps(network: Network, given: Input, chart: Chart, out: Harvest, first: int, end: int) -> None:
    """Fill in the words and input arcs of the steps."""
    for index in range(first, end):
        step, before = out.steps[index], out.steps[index - 1]
        match = step.match
        words = words_of(network, given, step.unit, chart.matches[match].arc)
        for position in range(len(words)):
            out.words[before.words_end + position] = words[position]
        for position in range(step.arcs_end - 1, before.arcs_end - 1, -1):
            out.arcs[position], match = chart.matches[match].arc, chart.matches[match].prefix


@inline
def _length(matches: Records, match: int) -> int:
    length = 0
    while match != NONE:
        match, length = matches[match].prefix, length + 1
    return length
