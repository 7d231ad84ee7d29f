"""Shortest distances and best paths through a batch of lattices, given a cost for each arc."""

import math
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Floats, Longs, Record, Records
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, offsets_of
from fstmt.core.table import VACANT, add_key, mix
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph


class Paths(NamedTuple):
    """Lattice i has the paths `first_path[i]:first_path[i + 1]`, best first, and at least one."""

    first_path: Longs
    arcs: Ragged  # a row for each path
    costs: Doubles


def forward_costs(graph: Graph, costs: Array, summed: bool = False) -> Doubles:
    """For each state, the cost of the best way to it; if `summed`, -ln of the probability of all ways together."""
    totals = np.full(graph.states, np.inf)
    totals[graph.first_state[:-1]] = 0
    _relax(graph.sources(), graph.next_state, np.array(costs, np.float32), totals, summed)
    return totals


def backward_costs(graph: Graph, costs: Array, summed: bool = False) -> Doubles:
    """Like `forward_costs`, for the ways from each state to the final one."""
    totals = np.full(graph.states, np.inf)
    totals[graph.first_state[1:] - 1] = 0
    _relax(graph.next_state[::-1].copy(), graph.sources()[::-1].copy(), np.array(costs[::-1], "f4"), totals, summed)
    return totals


@kernel
def _relax(tails: Array, heads: Array, costs: Floats, totals: Doubles, summed: bool) -> None:
    for arc in range(len(costs)):
        old, new = totals[heads[arc]], totals[tails[arc]] + costs[arc]
        best = new if new < old else old
        if summed and abs(old - new) < 40:
            best -= math.log1p(math.exp(-abs(old - new)))
        totals[heads[arc]] = best


def path_labels(graph: Graph, paths: Paths) -> Ragged:
    """Each path's words, without epsilons."""
    labels = paths.arcs.mapped(graph.label)
    return labels.filtered(labels.values != EPSILON)


def path_features(graph: Graph, paths: Paths) -> Floats:
    """A row for each path: the sum of its arcs' features."""
    sums = np.zeros((paths.arcs.size, graph.features.shape[1]), np.float32)
    _add_rows(paths.arcs, graph.features, sums)
    return sums


@kernel
def _add_rows(groups: Ragged, rows: Floats, sums: Floats) -> None:
    for group in range(len(sums)):
        for position in range(groups.offsets[group], groups.offsets[group + 1]):
            row = groups.values[position]
            for column in range(rows.shape[1]):
                sums[group, column] += rows[row, column]


# The n-best search is lazy (Huang and Chiang 2005, algorithm 3). Each state has a list of distinct suffixes, cheapest
# first, which grows only when an earlier state needs more. It never grows beyond n, however ambiguous the lattice.
# A suffix is an arc and the `rest` after it; its `words` are a 63-bit hash. Suffix s is the best one of state s.
_SUFFIX = np.dtype([("cost", "f8"), ("words", "i8"), ("arc", "i4"), ("rest", "i4"), ("runner_up", "i4")], align=True)
# Each arc offers its state the cheapest suffix through it that the state has not taken yet.
_OFFER = np.dtype([("cost", "f8"), ("rest", "i4")], align=True)
_STATE = np.dtype([("newest", "i4"), ("taken_arc", "i4")])
_NOT_SOUGHT, _NONE = -1, -2
_ARCS_AT_ONCE = 1 << 14  # small enough for the search to stay in the processor's cache


class _Search(NamedTuple):
    suffixes: Records
    offers: Records
    states: Records
    waiting: Array  # a stack of the states that need another suffix
    seen: Longs  # a table of (state, words)


def best_paths(graph: Graph, costs: Array) -> Paths:
    """The cheapest path of each lattice."""
    return nbest(graph, costs, 1)


def nbest(graph: Graph, costs: Array, n: int) -> Paths:
    """The cheapest path for each of a lattice's `n` cheapest distinct sentences."""
    starts = np.unique(graph.arc_offsets[:-1] // _ARCS_AT_ONCE, return_index=True)[1]
    counts, arcs, totals = [np.zeros(0, np.int64)], [], [np.zeros(0)]
    room = 1 << 10
    for lattices in np.split(np.arange(graph.size), starts[1:]) if graph.size else []:
        part, first_arc = _slice(graph, lattices[0], lattices[-1] + 1)
        part_costs = np.array(costs[first_arc : first_arc + len(part.label)], np.float32)
        while (paths := _nbest_within(part, part_costs, n, room)) is None:
            room *= 4
        counts.append(np.diff(paths.first_path))
        arcs.append(Ragged(paths.arcs.offsets, paths.arcs.values + first_arc))
        totals.append(paths.costs)
    return Paths(offsets_of(np.concatenate(counts)), Ragged.concatenate(arcs), np.concatenate(totals))


def _slice(graph: Graph, start: int, stop: int) -> tuple[Graph, int]:
    """A run of lattices without their features, and the number of its first arc."""
    first_state = graph.first_state[start : stop + 1]
    first_arc = graph.first_arc[first_state[0] : first_state[-1] + 1]
    arcs = slice(first_arc[0], first_arc[-1])
    next_state, no_features = graph.next_state[arcs] - int(first_state[0]), np.zeros((0, 0), np.float32)
    part = Graph(first_state - first_state[0], first_arc - first_arc[0], next_state, graph.label[arcs], no_features)
    return part, int(first_arc[0])


def _nbest_within(graph: Graph, costs: Floats, n: int, room: int) -> Paths | None:
    """The n-best paths, or None if that takes more than `room` suffixes besides each state's best."""
    suffixes = np.empty(graph.states + room, _SUFFIX)
    states, waiting = np.empty(graph.states, _STATE), np.empty(graph.states, np.int32)
    search = _Search(suffixes, np.empty(len(costs), _OFFER), states, waiting, np.full(2 * room, VACANT, np.int64))
    found, counts = np.empty(graph.size + room, np.int32), np.zeros(graph.size, np.int64)
    offsets = np.zeros(len(found) + 1, np.int64)
    total = _find_suffixes(graph, costs, min(n, len(found)), search, found, counts, offsets)
    if total < 0:
        return None
    arcs = Ragged(offsets[: total + 1], np.empty(offsets[total], np.int32))
    _spell_out(suffixes, found, arcs)
    return Paths(offsets_of(counts), arcs, suffixes["cost"][found[:total]])


@kernel
def _find_suffixes(
    graph: Graph, costs: Floats, n: int, search: _Search, found: Array, counts: Longs, offsets: Longs
) -> int:
    """Put the start states' suffixes in `found`. Returns how many there are, or -1 if there is no room."""
    suffixes, used, total = search.suffixes, len(search.states), 0
    _find_best_suffixes(graph, costs, search)
    for lattice in range(len(counts)):
        start = suffix = graph.first_state[lattice]
        while suffix != _NONE:
            found[total], offsets[total + 1] = suffix, offsets[total] + _length(suffixes, suffix)
            total += 1
            counts[lattice] += 1
            if counts[lattice] >= n:
                break
            if suffixes[suffix].runner_up == _NOT_SOUGHT:
                used = _find_runner_up(graph, costs, search, start, used)
            if used == len(suffixes):
                return -1
            suffix = suffixes[suffix].runner_up
    return total


@inline
def _find_best_suffixes(graph: Graph, costs: Floats, search: _Search) -> None:
    for state in range(len(search.states) - 1, -1, -1):
        best = search.suffixes[state]
        if graph.first_arc[state] == graph.first_arc[state + 1]:
            best.cost, best.words, best.rest, best.runner_up = 0.0, 0, _NONE, _NONE
            continue
        for arc in range(graph.first_arc[state], graph.first_arc[state + 1]):
            rest = graph.next_state[arc]
            search.offers[arc].cost, search.offers[arc].rest = costs[arc] + search.suffixes[rest].cost, rest
        _take_offer(graph, search, state, best)
        search.states[state].newest = state


@inline
def _take_offer(graph: Graph, search: _Search, state: int, suffix: Record) -> None:
    """Make `suffix` the state's cheapest offer. Its rest is _NONE if there are no more."""
    arc = graph.first_arc[state]
    for other in range(arc + 1, graph.first_arc[state + 1]):
        if search.offers[other].cost < search.offers[arc].cost:
            arc = other
    search.states[state].taken_arc = arc
    offer = search.offers[arc]
    suffix.cost, suffix.arc, suffix.rest, suffix.runner_up = offer.cost, arc, offer.rest, _NOT_SOUGHT
    if offer.rest != _NONE:
        words = search.suffixes[offer.rest].words
        suffix.words = words if graph.label[arc] == EPSILON else mix(words, graph.label[arc])


@inline
def _find_runner_up(graph: Graph, costs: Floats, search: _Search, start: int, used: int) -> int:
    """Add a suffix to the list of `start`, and first to any that it draws on. Returns how many are now in use."""
    suffixes, depth = search.suffixes, 0
    search.waiting[0] = start
    while depth >= 0 and used < len(suffixes):
        state = search.waiting[depth]
        progress, new = search.states[state], suffixes[used]
        arc = progress.taken_arc
        rest = suffixes[search.offers[arc].rest].runner_up
        if rest == _NOT_SOUGHT:
            depth += 1
            search.waiting[depth] = graph.next_state[arc]
            continue
        search.offers[arc].rest = rest
        search.offers[arc].cost = np.inf if rest == _NONE else costs[arc] + suffixes[rest].cost
        _take_offer(graph, search, state, new)
        if not new.cost < np.inf:
            suffixes[progress.newest].runner_up = _NONE
            depth -= 1
        elif new.words != suffixes[state].words and add_key(search.seen, mix(new.words, -state)):
            suffixes[progress.newest].runner_up = used
            progress.newest = used
            used += 1
            depth -= 1
    return used


@inline
def _length(suffixes: Records, suffix: int) -> int:
    length = 0
    while suffixes[suffix].rest != _NONE:
        suffix = suffixes[suffix].rest
        length += 1
    return length


@kernel
def _spell_out(suffixes: Records, found: Array, arcs: Ragged) -> None:
    for path in range(len(arcs.offsets) - 1):
        suffix = found[path]
        for position in range(arcs.offsets[path], arcs.offsets[path + 1]):
            arcs.values[position], suffix = suffixes[suffix].arc, suffixes[suffix].rest
