"""Beam search through the composition of a chart with the machines, one level of the input at a time.

The hypotheses of a level come from all the options that end there, most promising first (cube pruning, Huang and
Chiang 2007). Those that leave every machine in the same state are one.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs, Records
from fstmt.core.heap import drop_first, sift_up
from fstmt.core.jit import inline, prefetch, routine, with_room
from fstmt.core.ragged import row_of
from fstmt.core.table import VACANT, mix, new_table, slot_of
from fstmt.core.vocab import END
from fstmt.fst.machine import step
from fstmt.search.network import Input, Network, label_for, rows_of, words_of
from fstmt.search.options import NONE, Chart

HYPOTHESIS = np.dtype(
    [("cost", "f8"), ("rest", "f8"), ("state", "i4"), ("best_edge", "i4"), ("runner_up", "i4"), ("number", "i4")]
)
EDGE = np.dtype([("source", "i4"), ("target", "i4"), ("option", "i4"), ("cost", "f4")])
CANDIDATE = np.dtype([("priority", "f8"), ("hypothesis", "i4"), ("option", "i4")])


class Beam(NamedTuple):
    width: float  # how much worse than the best of its level a hypothesis may be
    expansions: int  # for each level


class Trellis(NamedTuple):
    """The searched part of the composition. Hypotheses and edges are both numbered level by level."""

    hypotheses: Records
    machine_states: Ints  # for each hypothesis, one for each machine
    edges: Records
    machine_costs: Floats  # for each edge, one for each machine
    best_at: Ints  # for each state of the batch, the head of its list of hypotheses, cheapest first


class _Level(NamedTuple):
    queue: Records
    signatures: Longs  # a table of the hypotheses' states
    hypothesis_in: Ints  # for each of its slots


@routine
def search(
    network: Network, given: Input, chart: Chart, trellis: Trellis, start: int, final: int, beam: Beam
) -> tuple[Trellis, int]:
    """The trellis of one lattice, in the old one's arrays, and its number of edges. `best_at[final]` is its goal."""
    machines = len(network.machines)
    for state in range(start, final + 1):
        trellis.best_at[state] = NONE
    origin = trellis.hypotheses[0]
    origin.cost, origin.state, origin.best_edge, origin.runner_up = 0, start, NONE, NONE
    for machine in range(machines):
        trellis.machine_states[machine] = network.machines[machine].start
    trellis.best_at[start], hypotheses, edges = 0, 1, 0
    signatures = new_table(beam.expansions)
    level = _Level(np.empty(256, CANDIDATE), signatures, np.empty(len(signatures), np.int32))
    for number in range(1, given.level[final] + 1):
        needed = _count_matches(chart, number) + beam.expansions + 2
        if needed > len(level.queue):
            level = _Level(with_room(level.queue, needed), level.signatures, level.hypothesis_in)
        if edges + beam.expansions + 2 > len(trellis.edges):
            trellis = _with_room(trellis, machines, edges + beam.expansions + 2)
        first = hypotheses
        queued = _seed(chart, trellis, number, level.queue, beam)
        hypotheses, edges = _fill(network, given, chart, trellis, level, queued, hypotheses, edges, final, beam)
        _keep_best(chart, trellis, first, hypotheses, beam)
    return trellis, edges


@routine
def _with_room(old: Trellis, machines: int, needed: int) -> Trellis:
    edges = with_room(old.edges, needed)
    states, costs = (
        with_room(old.machine_states, len(edges) * machines),
        with_room(old.machine_costs, len(edges) * machines),
    )
    return Trellis(with_room(old.hypotheses, len(edges)), states, edges, costs, old.best_at)


@inline
def _count_matches(chart: Chart, level: int) -> int:
    match, count = chart.newest_at[level], 0
    while match != NONE:
        match, count = chart.matches[match].same_level, count + 1
    return count


@inline
def _seed(chart: Chart, trellis: Trellis, level: int, queue: Records, beam: Beam) -> int:
    """Queue each match's best option after its best hypothesis. Returns the length of the queue."""
    index, queued = chart.newest_at[level], 0
    while index != NONE:
        match = chart.matches[index]
        if trellis.best_at[match.source] != NONE:
            queued = _push(chart, trellis, queue, queued, trellis.best_at[match.source], match.first_option, beam)
        index = match.same_level
    return queued


@inline
def _push(chart: Chart, trellis: Trellis, queue: Records, queued: int, hypothesis: int, option: int, beam: Beam) -> int:
    future = chart.future[chart.matches[chart.options[option].match].target]
    priority = trellis.hypotheses[hypothesis].cost + chart.options[option].estimate + future
    if queued and priority > queue[0].priority + beam.width:
        return queued
    candidate = queue[queued]
    candidate.priority, candidate.hypothesis, candidate.option = priority, hypothesis, option
    return sift_up(queue, queued)


@inline
def _fill(
    network: Network,
    given: Input,
    chart: Chart,
    trellis: Trellis,
    level: _Level,
    queued: int,
    hypotheses: int,
    edges: int,
    final: int,
    beam: Beam,
) -> tuple[int, int]:
    """Expand the best candidates of a level. Returns the new numbers of hypotheses and edges."""
    for slot in range(len(level.signatures)):
        level.signatures[slot] = VACANT
    queue, best = level.queue, np.inf
    worst_priority = queue[0].priority + beam.width
    for _ in range(beam.expansions):
        if queued == 0 or (queue[0].priority > worst_priority and best < np.inf):
            break
        source, option = queue[0].hypothesis, queue[0].option
        match = chart.matches[chart.options[option].match]
        queued = drop_first(queue, queued)
        if trellis.hypotheses[source].runner_up != NONE:
            queued = _push(chart, trellis, queue, queued, trellis.hypotheses[source].runner_up, option, beam)
        if source == trellis.best_at[match.source] and option + 1 < match.end_option:
            queued = _push(chart, trellis, queue, queued, source, option + 1, beam)
        before = trellis.hypotheses[source].cost + chart.future[match.target]
        edge = trellis.edges[edges]
        edge.source, edge.option = source, option
        edge.cost = _score(network, given, chart, trellis, edges, hypotheses, final, best + beam.width - before)
        if edge.cost < np.inf:
            best = min(best, before + edge.cost)
            hypotheses = _recombine(trellis, len(network.machines), level, edges, hypotheses, match.target)
            edges += 1
    return hypotheses, edges


@inline
def _score(
    network: Network, given: Input, chart: Chart, trellis: Trellis, edge: int, target: int, final: int, allowance: float
) -> float:
    """Run the machines along an edge, leaving their states in hypothesis `target`. Infinite past the allowance."""
    source, option = trellis.edges[edge].source, chart.options[trellis.edges[edge].option]
    match, machines, total = chart.matches[option.match], len(network.machines), option.cost
    tuples, words = row_of(network.tuples, option.unit), words_of(network, given, option.unit, match.arc)
    for index in range(machines):
        machine = network.machines[index]
        rows, state, cost = rows_of(machine), trellis.machine_states[source * machines + index], np.float32(0)
        for symbol in words if machine.reads_words else tuples:
            state, more = step(rows, state, label_for(machine, symbol))
            cost += more
        if match.target == final:
            # Nothing follows, so all finished hypotheses are given one state.
            state, cost = np.int32(0), cost + step(rows, state, END)[1]
        prefetch(rows, state)
        total += machine.weight * cost
        if total > allowance or cost == np.inf:
            return np.inf
        trellis.machine_states[target * machines + index], trellis.machine_costs[edge * machines + index] = state, cost
    return total


@inline
def _recombine(trellis: Trellis, machines: int, level: _Level, edge: int, newest: int, state: int) -> int:
    """Lead the edge into hypothesis `newest`, or an earlier one like it. Returns the number of hypotheses."""
    signature = np.int64(state)
    for index in range(newest * machines, (newest + 1) * machines):
        signature = mix(signature, trellis.machine_states[index])
    slot = slot_of(level.signatures, signature)
    if level.signatures[slot] == VACANT:
        level.signatures[slot], level.hypothesis_in[slot] = signature, newest
        trellis.hypotheses[newest].cost, trellis.hypotheses[newest].state = np.inf, state
        newest += 1
    trellis.edges[edge].target = level.hypothesis_in[slot]
    target = trellis.hypotheses[level.hypothesis_in[slot]]
    cost = trellis.hypotheses[trellis.edges[edge].source].cost + trellis.edges[edge].cost
    if cost < target.cost:
        target.cost, target.best_edge = cost, edge
    return newest


@inline
def _keep_best(chart: Chart, trellis: Trellis, first: int, end: int, beam: Beam) -> None:
    """List the hypotheses of a level that are within the beam under their states, for later levels to build on."""
    hypotheses, best = trellis.hypotheses, np.inf
    for index in range(first, end):
        best = min(best, hypotheses[index].cost + chart.future[hypotheses[index].state])
    for index in range(first, end):
        new = hypotheses[index]
        if new.cost + chart.future[new.state] <= best + beam.width:
            better, new.runner_up = NONE, trellis.best_at[new.state]
            while new.runner_up != NONE and hypotheses[new.runner_up].cost <= new.cost:
                better, new.runner_up = new.runner_up, hypotheses[new.runner_up].runner_up
            if better == NONE:
                trellis.best_at[new.state] = index
            else:
                hypotheses[better].runner_up = index
