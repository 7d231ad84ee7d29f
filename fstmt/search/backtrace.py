"""Backtracing: copying the best path, or all the paths within a beam of it, out of a trellis."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs, Records, long, unsigned
from fstmt.core.jit import inline
from fstmt.search.match_chart import NONE, MatchChart, sum_choice_costs
from fstmt.search.network import Input, Network, get_target_words, is_final
from fstmt.search.trellis import Trellis

# An arc of an output lattice: one use of a unit. `source` and `target` count from the lattice's first state. Its target
# words and input arcs run from the previous step's `words_end` and `arcs_end` to its own.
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


class Backtrace(NamedTuple):
    """The output lattices of a batch, as a growing list of steps with their costs, target words and input arcs."""

    steps: Records  # the first is a blank, so that every real one has one before it
    machine_costs: Floats  # for each step, one for each machine
    words: Ints
    arcs: Ints

    @staticmethod
    def empty(machines: int) -> "Backtrace":
        return Backtrace(
            np.zeros(1, STEP), np.zeros(machines, np.float32), np.empty(0, np.int32), np.empty(0, np.int32)
        )


@inline
def prune_edges(batch: Input, trellis: Trellis, count: int, edges: int, width: float, sizes: Longs) -> int:
    """Drop the edges on no path within `width` of their lattice's best, by a backward pass. Returns how many remain.

    Of the `count` hypotheses, those that remain are numbered within their lattices, and counted in `sizes`.
    """
    hypotheses, kept = trellis.hypotheses, 0
    for index in range(count):
        # Start from minus the best path's cost, so that forward plus backward cost is the excess over the best path.
        hypotheses[index].backward_cost = (
            -hypotheses[index].cost if is_final(batch, hypotheses[index].state) else np.inf
        )
    for index in range(edges - 1, 0, -1):
        edge = trellis.edges[index]
        if edge.target == NONE:
            continue
        source, target = hypotheses[edge.source], hypotheses[edge.target]
        backward_cost = edge.cost + target.backward_cost
        if backward_cost < np.inf and (index == target.best_edge or source.cost + backward_cost < width):
            source.backward_cost = min(source.backward_cost, backward_cost)
            kept += 1
        else:
            edge.target = NONE
    for index in range(count):
        hypothesis = hypotheses[index]
        if hypothesis.backward_cost < np.inf:
            hypothesis.number = sizes[hypothesis.lattice]
            sizes[hypothesis.lattice] += 1
    return kept


@inline
def add_steps(
    network: Network, batch: Input, chart: MatchChart, trellis: Trellis, edges: int, output: Backtrace, steps: int
) -> None:
    """Append a step for each remaining edge, after the first `steps`. `output` must have room for the steps only."""
    machines = len(network.machines)
    for index in range(1, edges):
        edge = trellis.edges[index]
        if edge.target == NONE:
            continue
        step, previous = output.steps[steps], output.steps[steps - 1]
        source, target = trellis.hypotheses[edge.source], trellis.hypotheses[edge.target]
        step.lattice, step.source, step.target = source.lattice, source.number, target.number
        step.match, step.unit, match = edge.match, edge.unit, long(edge.match)
        step.choice_cost = sum_choice_costs(network, batch, chart.matches, match, unsigned(edge.unit))
        step.words_end = previous.words_end + len(get_target_words(network, batch, edge.unit, chart.matches[match].arc))
        step.arcs_end = previous.arcs_end + count_match_arcs(chart.matches, match)
        for machine in range(machines):
            output.machine_costs[steps * machines + machine] = trellis.machine_costs[index * machines + machine]
        steps += 1


@inline
def copy_words_and_arcs(
    network: Network, batch: Input, chart: MatchChart, output: Backtrace, first: int, end: int
) -> None:
    """Fill in the target words and input arcs of steps `first:end`. `output` must have room for them."""
    for index in range(first, end):
        step, previous = output.steps[index], output.steps[index - 1]
        match = step.match
        words = get_target_words(network, batch, step.unit, chart.matches[match].arc)
        for position in range(len(words)):
            output.words[previous.words_end + position] = words[position]
        for position in range(step.arcs_end - 1, previous.arcs_end - 1, -1):
            output.arcs[position], match = chart.matches[match].arc, chart.matches[match].prefix


@inline
def count_match_arcs(matches: Records, match: int) -> int:
    """How many input arcs the match has."""
    length = 0
    while match != NONE:
        match, length = matches[match].prefix, length + 1
    return length
