"""Beam search through the composition of a chart with the machines, one level of the input at a time.

At each level, the most promising pairs of a hypothesis and a unit that ends there become edges (cube pruning, Huang
and Chiang 2007). The machines score them all together, and those that leave every machine in the same state meet.

Several lattices go side by side. They share nothing, but while one waits for memory the others have work to do.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles, Longs, Record, Records, long, unsigned
from fstmt.core.jit import inline, prefetch, routine
from fstmt.models.units import COPY
from fstmt.search.chart import NONE, Chart, strike_best
from fstmt.search.network import Input, Network, is_final, words_of
from fstmt.search.scoring import Readings, new_readings, score_edges
from fstmt.search.tournament import ABSENT, clear, enter, lowest, new_tournament, winner
from fstmt.search.trellis import Trellis, close_level, recombine, with_room_for

_CANDIDATE = np.dtype([("priority", "f8"), ("hypothesis", "i4"), ("match", "i4"), ("unit", "u4"), ("estimate", "f4")])


class Beam(NamedTuple):
    width: float  # how much worse than the best of its level a hypothesis may be
    expansions: int  # edges for each level
    handicap: float


class _Scratch(NamedTuple):
    candidates: Records
    queue: Doubles  # a tournament of the candidates
    first_edge: Longs  # of each lattice, at the depth being filled
    readings: Readings


class _Progress(NamedTuple):
    depth: int
    deepest: int
    hypotheses: int
    edges: int


@routine
def search(
    network: Network, given: Input, chart: Chart, trellis: Trellis, first: int, end: int, beam: Beam
) -> tuple[Trellis, int, int]:
    """The trellis of the lattices from `first` to `end`, in the old one's arrays; how many hypotheses and edges."""
    machines, starts, at_once = len(network.machines), given.graph.first_state[first : end + 1], end - first
    most_matches, most_symbols = _largest_level(network, given, chart, starts[0], starts[-1])
    scratch = _Scratch(
        np.empty(most_matches + beam.expansions, _CANDIDATE),
        new_tournament(most_matches + beam.expansions),
        np.empty(at_once + 1, np.int64),
        new_readings(at_once * beam.expansions, most_symbols, machines),
    )
    trellis = with_room_for(trellis, at_once, machines)
    done = _begin(network, given, trellis, starts, first)
    while done.depth < done.deepest:
        trellis = with_room_for(trellis, done.edges + at_once * beam.expansions, machines)
        done = _advance(network, given, chart, trellis, scratch, starts, done, beam)
    return trellis, done.hypotheses, done.edges


@inline
def _advance(
    network: Network,
    given: Input,
    chart: Chart,
    trellis: Trellis,
    scratch: _Scratch,
    starts: Longs,
    done: _Progress,
    beam: Beam,
) -> _Progress:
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
    return _Progress(depth, deepest, hypotheses, edges)


@inline
def _begin(network: Network, given: Input, trellis: Trellis, starts: Longs, first: int) -> _Progress:
    """Give each lattice its first hypothesis."""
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
    return _Progress(long(0), deepest, len(starts) - 1, len(starts) - 1)


@inline
def _largest_level(network: Network, given: Input, chart: Chart, first: int, end: int) -> tuple[int, int]:
    """The most matches that end at one level, and the most labels that a machine reads along one edge."""
    most_matches, longest = 0, network.longest_unit
    for level in range(first, end):
        index, count = chart.newest_at[level], 0
        while index != NONE:
            match = chart.matches[index]
            if match.first_unit == COPY:
                longest = max(longest, len(words_of(network, given, COPY, match.arc)))
            index, count = match.same_level, count + 1
        most_matches = max(most_matches, count)
    return most_matches, longest + 1


@inline
def _choose_edges(
    network: Network, chart: Chart, trellis: Trellis, level: int, scratch: _Scratch, edges: int, beam: Beam
) -> int:
    """Append the level's edges, with their costs short of the machines'. Returns the new number of edges."""
    match, queue, places = chart.newest_at[level], scratch.queue, long(0)
    clear(queue)
    while match != NONE:
        if trellis.best_at[unsigned(chart.matches[unsigned(match)].source)] != NONE:
            enter(queue, places, _propose_best_unit(chart, trellis, match, scratch.candidates[unsigned(places)]))
            places += 1
        match = chart.matches[unsigned(match)].same_level
    end, worst = edges + beam.expansions, min(lowest(queue) + beam.width, ABSENT / 2)
    while edges < end and lowest(queue) <= worst:
        place = winner(queue)
        edge, best = trellis.edges[unsigned(edges)], scratch.candidates[unsigned(place)]
        edge.source, edge.match, edge.unit, edges = best.hypothesis, best.match, best.unit, edges + 1
        edge.cost = best.estimate - network.unit_costs[best.unit, 1] + network.unit_costs[best.unit, 0]
        prefetch(network.words.offsets, long(best.unit))
        prefetch(network.tuples.offsets, long(best.unit))
        # The same unit after the next best hypothesis, and, once for each unit, the next best unit.
        source = trellis.hypotheses[unsigned(best.hypothesis)]
        best.hypothesis, best.priority = source.runner_up, best.priority + beam.handicap * source.lead
        enter(queue, place, best.priority)
        if edge.source == trellis.best_at[unsigned(source.state)]:
            strike_best(chart, chart.matches[unsigned(edge.match)])
            enter(queue, places, _propose_best_unit(chart, trellis, edge.match, scratch.candidates[unsigned(places)]))
            places += 1
    return edges


@inline
def _propose_best_unit(chart: Chart, trellis: Trellis, index: int, new: Record) -> float:
    """Make `new` the match's best untried unit after its best hypothesis. Returns its priority."""
    match = chart.matches[unsigned(index)]
    new.hypothesis, new.match = trellis.best_at[unsigned(match.source)], index
    new.unit, new.estimate = match.first_unit + match.best, chart.estimates[match.first_estimate + match.best]
    new.priority = (
        trellis.hypotheses[unsigned(new.hypothesis)].cost + new.estimate + chart.future[unsigned(match.target)]
    )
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
