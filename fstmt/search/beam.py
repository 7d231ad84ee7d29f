"""Beam search through the composition of a chart with the machines, one level of the input at a time.

At each level, the most promising pairs of a hypothesis and a unit that ends there become edges (cube pruning, Huang
and Chiang 2007). The machines score them all together, and those that leave every machine in the same state meet.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Ints, Records, long, unsigned
from fstmt.core.heap import drop_first, sift_up
from fstmt.core.jit import inline, prefetch, routine, with_room
from fstmt.core.ragged import row_of
from fstmt.core.vocab import END
from fstmt.fst.walks import WALK, finish_walks
from fstmt.search.chart import NONE, Chart, best_estimate
from fstmt.search.network import Input, Network, label_for, words_of
from fstmt.search.trellis import Trellis, close_level, recombine, with_room_for

_CANDIDATE = np.dtype([("priority", "f8"), ("hypothesis", "i4"), ("match", "i4"), ("unit", "i4"), ("estimate", "f4")])


class Beam(NamedTuple):
    width: float  # how much worse than the best of its level a hypothesis may be
    expansions: int  # edges for each level
    handicap: float


@routine
def search(
    network: Network, given: Input, chart: Chart, trellis: Trellis, start: int, final: int, beam: Beam
) -> tuple[Trellis, int]:
    """The trellis of one lattice, in the old one's arrays, and its number of edges. `best_at[final]` is its goal."""
    machines, hypotheses, edges = len(network.machines), long(1), long(1)
    _begin(network, trellis, start, final)
    queue, labels = np.empty(4 * beam.expansions, _CANDIDATE), np.empty(16 * beam.expansions, np.int32)
    walks = np.empty(beam.expansions * machines, WALK)
    for level in range(1, given.level[final] + 1):
        needed = _count_matches(chart, level) + beam.expansions + 2
        if needed > len(queue):
            queue = with_room(queue, needed)
        if edges + beam.expansions > len(trellis.edges):
            trellis = with_room_for(trellis, edges + beam.expansions, machines)
        end = _choose_edges(network, chart, trellis, level, queue, edges, beam)
        needed = machines * _count_labels(network, given, chart, trellis, edges, end)
        if needed > len(labels):
            labels = with_room(labels, needed)
        started = _start_walks(network, given, chart, trellis, edges, end, final, walks, labels)
        finish_walks(walks, started, labels, trellis.machine_states, trellis.machine_costs)
        hypotheses, edges = _connect(network, chart, trellis, edges, end, hypotheses, final, beam), end
    return trellis, edges


@inline
def _begin(network: Network, trellis: Trellis, start: int, final: int) -> None:
    for state in range(start, final + 1):
        trellis.best_at[state] = NONE
    origin, trellis.best_at[start] = trellis.hypotheses[0], 0
    origin.cost, origin.state, origin.best_edge, origin.runner_up = 0, start, 0, NONE
    for machine in range(len(network.machines)):
        trellis.machine_states[machine] = network.machines[machine].start


@inline
def _count_matches(chart: Chart, level: int) -> int:
    match, count = chart.newest_at[level], 0
    while match != NONE:
        match, count = chart.matches[match].same_level, count + 1
    return count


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
def _count_labels(network: Network, given: Input, chart: Chart, trellis: Trellis, first: int, end: int) -> int:
    """The most labels that one machine reads on these edges."""
    count = 0
    for edge in trellis.edges[first:end]:
        words = words_of(network, given, edge.unit, chart.matches[edge.match].arc)
        count += max(len(words), len(row_of(network.tuples, edge.unit))) + 1
    return count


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
