"""Beam search through the composition of a chart with the machines, one level of the input at a time.

At each level, the most promising pairs of a hypothesis and a unit that ends there become edges (cube pruning, Huang
and Chiang 2007). The machines score them all together, and those that leave every machine in the same state meet.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Ints, Records, long, unsigned
from fstmt.core.heap import drop_first, sift_up
from fstmt.core.jit import inline, prefetch, routine
from fstmt.core.ragged import row_of
from fstmt.core.vocab import END
from fstmt.fst.walks import WALK, finish_walks
from fstmt.models.units import COPY
from fstmt.search.chart import NONE, Chart, best_estimate
from fstmt.search.network import Input, Network, label_for, words_of
from fstmt.search.trellis import Trellis, close_level, recombine, with_room_for

_CANDIDATE = np.dtype([("priority", "f8"), ("hypothesis", "i4"), ("match", "i4"), ("unit", "i4"), ("estimate", "f4")])


class Beam(NamedTuple):
    width: float  # how much worse than the best of its level a hypothesis may be
    expansions: int  # edges for each level
    handicap: float


class _Scratch(NamedTuple):
    queue: Records
    walks: Records
    labels: Ints


@routine
def search(
    network: Network, given: Input, chart: Chart, trellis: Trellis, start: int, final: int, beam: Beam
) -> tuple[Trellis, int]:
    """The trellis of one lattice, in the old one's arrays, and its number of edges. `best_at[final]` is its goal."""
    machines, level, hypotheses, edges = len(network.machines), long(1), long(1), long(1)
    _begin(network, trellis, start, final)
    most_matches, most_labels = _largest_level(network, given, chart, final)
    scratch = _Scratch(
        np.empty(most_matches + beam.expansions + 2, _CANDIDATE),
        np.empty(beam.expansions * machines, WALK),
        np.empty(beam.expansions * machines * most_labels, np.int32),
    )
    while level <= given.level[final]:
        trellis = with_room_for(trellis, edges + beam.expansions, machines)
        level, hypotheses, edges = _advance(
            network, given, chart, trellis, scratch, level, hypotheses, edges, final, beam
        )
    return trellis, edges


@inline
def _advance(
    network: Network,
    given: Input,
    chart: Chart,
    trellis: Trellis,
    scratch: _Scratch,
    level: int,
    hypotheses: int,
    edges: int,
    final: int,
    beam: Beam,
) -> tuple[int, int, int]:
    """Fill levels while the trellis has room. Returns the next level, and the numbers of hypotheses and edges."""
    while level <= given.level[final] and edges + beam.expansions <= len(trellis.edges):
        end = _choose_edges(network, chart, trellis, level, scratch.queue, edges, beam)
        started = _start_walks(network, given, chart, trellis, edges, end, final, scratch.walks, scratch.labels)
        finish_walks(scratch.walks, started, scratch.labels, trellis.machine_states, trellis.machine_costs)
        hypotheses = _connect(network, chart, trellis, edges, end, hypotheses, final, beam)
        level, edges = level + 1, end
    return level, hypotheses, edges


@inline
def _begin(network: Network, trellis: Trellis, start: int, final: int) -> None:
    for state in range(start, final + 1):
        trellis.best_at[state] = NONE
    origin, trellis.best_at[start] = trellis.hypotheses[0], 0
    origin.cost, origin.state, origin.best_edge, origin.runner_up = 0, start, 0, NONE
    for machine in range(len(network.machines)):
        trellis.machine_states[machine] = network.machines[machine].start


@inline
def _largest_level(network: Network, given: Input, chart: Chart, final: int) -> tuple[int, int]:
    """The most matches that end at one level, and the most labels that a machine reads along one edge."""
    most_matches, longest = 0, network.longest_unit
    for level in range(1, given.level[final] + 1):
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
    network: Network, chart: Chart, trellis: Trellis, level: int, queue: Records, edges: int, beam: Beam
) -> int:
    """Append the level's edges, with their costs short of the machines'. Returns the new number of edges."""
    match, queued = chart.newest_at[level], long(0)
    while match != NONE:
        queued = _queue_next_unit(network, chart, trellis, match, queue, queued, beam)
        match = chart.matches[match].same_level
    end, worst = edges + beam.expansions, queue[0].priority + beam.width
    while queued and edges < end and queue[0].priority <= worst:
        edge, first, following = trellis.edges[edges], queue[0], queue[queued]
        edge.source, edge.match, edge.unit = first.hypothesis, first.match, first.unit
        edge.cost = first.estimate - network.unit_costs[first.unit, 1] + network.unit_costs[first.unit, 0]
        prefetch(network.words.values, network.words.offsets[first.unit])
        prefetch(network.tuples.values, network.tuples.offsets[first.unit])
        # The same unit after the next best hypothesis, and, once for each unit, the next best unit.
        source = trellis.hypotheses[first.hypothesis]
        if source.runner_up != NONE:
            queue[queued] = first
            following.hypothesis = source.runner_up
            following.priority += beam.handicap * (trellis.hypotheses[source.runner_up].cost - source.cost)
            queued += 1
        queued, edges = drop_first(queue, queued), edges + 1
        if edge.source == trellis.best_at[source.state]:
            queued = _queue_next_unit(network, chart, trellis, edge.match, queue, queued, beam)
    return edges


@inline
def _queue_next_unit(
    network: Network, chart: Chart, trellis: Trellis, index: int, queue: Records, queued: int, beam: Beam
) -> int:
    """Queue the match's best untried unit after its best hypothesis. Returns the length of the queue."""
    match, new = chart.matches[index], queue[queued]
    new.hypothesis, new.match = trellis.best_at[match.source], index
    if new.hypothesis == NONE:
        return queued
    best = best_estimate(chart, match)
    new.unit, new.estimate = match.first_unit + (best - match.first_estimate), chart.estimates[best]
    new.priority = trellis.hypotheses[new.hypothesis].cost + new.estimate + chart.future[match.target]
    chart.estimates[best] = np.inf
    if new.priority == np.inf:
        return queued
    prefetch(network.words.offsets, new.unit)
    prefetch(network.tuples.offsets, new.unit)
    return sift_up(queue, queued)


@inline
def _start_walks(
    network: Network,
    given: Input,
    chart: Chart,
    trellis: Trellis,
    first: int,
    end: int,
    final: int,
    walks: Records,
    labels: Ints,
) -> int:
    """Set each machine on its way along each edge. Returns the number of walks."""
    machines, started, used = unsigned(len(network.machines)), unsigned(0), unsigned(0)
    for index in range(unsigned(first), unsigned(end)):
        edge = trellis.edges[index]
        match, before = chart.matches[edge.match], unsigned(trellis.hypotheses[edge.source].best_edge) * machines
        tuples, words = row_of(network.tuples, edge.unit), words_of(network, given, edge.unit, match.arc)
        for number in range(machines):
            machine, walk = network.machines[number], walks[started]
            walk.address, walk.state = machine.rows, trellis.machine_states[before + number]
            walk.position, walk.result, walk.cost = used, index * machines + number, 0
            for symbol in words if machine.reads_words else tuples:
                labels[used] = label_for(machine, symbol)
                used += unsigned(1)
            labels[used] = END
            walk.end = used = used + unsigned(match.target == final)
            trellis.machine_states[walk.result], trellis.machine_costs[walk.result] = walk.state, 0
            started += unsigned(walk.position < walk.end)
    return long(started)


@inline
def _connect(
    network: Network, chart: Chart, trellis: Trellis, first: int, end: int, hypotheses: int, final: int, beam: Beam
) -> int:
    """Add the machines' costs, and lead the edges within the beam into hypotheses. Returns the number of those."""
    machines, best, before = len(network.machines), np.inf, hypotheses
    for index in range(first, end):
        edge = trellis.edges[index]
        for number in range(machines):
            cost = trellis.machine_costs[index * machines + number]
            edge.cost += cost if cost == np.inf else network.machines[number].weight * cost
        best = min(best, _promise(chart, trellis, index))
    for index in range(first, end):
        state, promise = chart.matches[trellis.edges[index].match].target, _promise(chart, trellis, index)
        trellis.edges[index].target = NONE
        if promise <= best + beam.width and promise < np.inf:
            hypotheses = recombine(trellis, index, machines, state, state == final, hypotheses)
    close_level(trellis, before, hypotheses)
    return hypotheses


@inline
def _promise(chart: Chart, trellis: Trellis, index: int) -> float:
    """The estimated cost of the best whole path through an edge."""
    edge = trellis.edges[index]
    return trellis.hypotheses[edge.source].cost + edge.cost + chart.future[chart.matches[edge.match].target]
