"""Beam search through the composition of a chart with the machines, one level of the input at a time.

At each level, the most promising pairs of a hypothesis and a unit that ends there become edges (cube pruning, Huang
and Chiang 2007). The machines score them all together, and those that leave every machine in the same state meet.

Several lattices go side by side. They share nothing, but while one waits for memory the others have work to do.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles, Longs, Record, Records, long, unsigned
from fstmt.core.jit import inline, prefetch
from fstmt.search.chart import NONE, Chart, strike_best
from fstmt.search.network import Input, Network, is_final
from fstmt.search.scoring import Readings, score_edges
from fstmt.search.tournament import ABSENT, clear, enter, lowest, size_for, winner
from fstmt.search.trellis import Trellis, close_level, recombine

CANDIDATE = np.dtype([("priority", "f8"), ("hypothesis", "i4"), ("match", "i4"), ("unit", "u4"), ("estimate", "f4")])


class Beam(NamedTuple):
    width: float  # how much worse than the best of its level a hypothesis may be
    expansions: int  # edges for each level
    handicap: float


class Scratch(NamedTuple):
    candidates: Records
    queue: Doubles  # a tournament of the candidates
    first_edge: Longs  # of each lattice, at the depth being filled
    readings: Readings


class Progress(NamedTuple):
    depth: int
    deepest: int
    hypotheses: int
    edges: int


@inline
def begin(network: Network, given: Input, trellis: Trellis, starts: Longs, first: int) -> Progress:
    """Give a first hypothesis to each lattice from `first` on. `starts` has their first states, and the next one."""
    for state in range(starts[0], starts[-1]):
        trellis.best_at[state] = NONE
    for machine in range(len(network.machines)):
        trellis.machine_states[machine] = network.machines[machine].start
    deepest = long(0)
    for index in range(len(starts) - 1):
        origin, start = trellis.hypotheses[index], starts[index]
        origin.cost, origin.state, origin.best_edge, origin.lattice = 0, start, 0, first + index
        origin.runner_up, origin.lead = NONE, np.inf
        trellis.best_at[start], trellis.edges[index].target = index, NONE
        deepest = max(deepest, given.level[starts[index + 1] - 1] - start)
    return Progress(long(0), deepest, len(starts) - 1, len(starts) - 1)


@inline
def most_candidates(chart: Chart, starts: Longs, beam: Beam) -> int:
    matches = long(0)
    for level in range(starts[0], starts[-1]):
        matches = max(matches, long(chart.count_at[level]))
    return matches + beam.expansions


@inline
def advance(
    network: Network,
    given: Input,
    chart: Chart,
    trellis: Trellis,
    scratch: Scratch,
    starts: Longs,
    done: Progress,
    beam: Beam,
) -> Progress:
    """Fill the next level of each lattice that has one, again and again while the trellis has room."""
    (depth, deepest, hypotheses, edges), first_edge, at_once = done, scratch.first_edge, len(starts) - 1
    while depth < deepest and edges + at_once * beam.expansions <= len(trellis.edges):
        depth, first_edge[0] = depth + 1, edges
        for lattice in range(at_once):
            if starts[lattice] + depth < starts[lattice + 1]:
                edges = _choose_edges(network, chart, trellis, starts[lattice] + depth, scratch, edges, beam)
            first_edge[lattice + 1] = edges
        score_edges(network, given, chart, trellis, first_edge[0], edges, scratch.readings)
        for lattice in range(at_once):
            first, end = first_edge[lattice], first_edge[lattice + 1]
            if first < end:
                hypotheses = _connect(network, given, chart, trellis, first, end, hypotheses, beam)
    return Progress(depth, deepest, hypotheses, edges)


@inline
def _choose_edges(
    network: Network, chart: Chart, trellis: Trellis, level: int, scratch: Scratch, edges: int, beam: Beam
) -> int:
    """Append the level's edges, with their costs short of the machines'. Returns the new number of edges."""
    if chart.count_at[level] == 0:
        return edges
    match, places, candidates = chart.newest_at[level], long(0), scratch.candidates
    queue = scratch.queue[: size_for(chart.count_at[level] + beam.expansions)]
    clear(queue)
    while match != NONE:
        if trellis.best_at[chart.matches[unsigned(match)].source] != NONE:
            enter(queue, places, _propose(chart, trellis, unsigned(match), candidates[unsigned(places)]))
            places += 1
        match = chart.matches[unsigned(match)].same_level
    end, worst = edges + beam.expansions, min(lowest(queue) + beam.width, ABSENT / 2)
    while edges < end and lowest(queue) <= worst:
        place = winner(queue)
        edge, best = trellis.edges[unsigned(edges)], candidates[unsigned(place)]
        edge.source, edge.match, edge.unit, edges = best.hypothesis, best.match, best.unit, edges + 1
        edge.cost = best.estimate - network.unit_costs[best.unit, 1] + network.unit_costs[best.unit, 0]
        prefetch(network.words.offsets, long(best.unit))
        prefetch(network.tuples.offsets, long(best.unit))
        # The same unit after the next best hypothesis, and, once for each unit, the next best unit.
        source = trellis.hypotheses[unsigned(best.hypothesis)]
        best.hypothesis, best.priority = source.runner_up, best.priority + beam.handicap * source.lead
        enter(queue, place, best.priority)
        if edge.source == trellis.best_at[source.state]:
            strike_best(chart, chart.matches[unsigned(edge.match)])
            enter(queue, places, _propose(chart, trellis, unsigned(edge.match), candidates[unsigned(places)]))
            places += 1
    return edges


@inline
def _propose(chart: Chart, trellis: Trellis, index: int, new: Record) -> float:
    """Make `new` the match's best untried unit after its best hypothesis. Returns its priority."""
    match = chart.matches[index]
    new.hypothesis, new.match = trellis.best_at[match.source], index
    new.unit, new.estimate = match.first_unit + match.best, chart.estimates[match.first_estimate + match.best]
    new.priority = trellis.hypotheses[unsigned(new.hypothesis)].cost + new.estimate + chart.future[match.target]
    return new.priority


@inline
def _connect(
    network: Network, given: Input, chart: Chart, trellis: Trellis, first: int, end: int, hypotheses: int, beam: Beam
) -> int:
    """Add the machines' costs, and lead the edges within the beam into hypotheses. Returns the number of those."""
    machines, best, before = unsigned(len(network.machines)), np.inf, hypotheses
    for index in range(unsigned(first), unsigned(end)):
        edge = trellis.edges[index]
        total = edge.cost
        for number in range(machines):
            cost = trellis.machine_costs[index * machines + number]
            total += cost if cost == np.inf else network.machines[number].weight * cost
        edge.cost = total
        promise = _promise(chart, trellis, edge)
        best = promise if promise < best else best
    for index in range(unsigned(first), unsigned(end)):
        edge = trellis.edges[index]
        state, promise, edge.target = chart.matches[edge.match].target, _promise(chart, trellis, edge), NONE
        if promise <= best + beam.width and promise < np.inf:
            hypotheses = recombine(trellis, index, machines, state, is_final(given, state), hypotheses)
    close_level(trellis, before, hypotheses)
    return hypotheses


@inline
def _promise(chart: Chart, trellis: Trellis, edge: Record) -> float:
    """The estimated cost of the best whole path through an edge."""
    return trellis.hypotheses[edge.source].cost + edge.cost + chart.future[chart.matches[edge.match].target]
