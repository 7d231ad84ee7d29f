"""Shortest distances and best paths through a batch of lattices, given a cost for each arc."""

import math
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Floats, Longs, Record, Records
from fstmt.core.hash_table import VACANT, add_key, mix_hash
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph


class Paths(NamedTuple):
    """Lattice i has the paths `first_path[i]:first_path[i + 1]`, best first, and at least one."""

    first_path: Longs
    arcs: Ragged  # a row for each path
    costs: Doubles


def forward_costs(graph: Graph, costs: Array, log_semiring: bool = False) -> Doubles:
    """The shortest distance from the start to each state; with `log_semiring`, -ln of all paths' total probability."""
    totals = np.full(graph.states, np.inf)
    totals[graph.first_state[:-1]] = 0
    _relax_arcs(graph.sources(), graph.next_state, np.array(costs, np.float32), totals, log_semiring)
    return totals


def backward_costs(graph: Graph, costs: Array, log_semiring: bool = False) -> Doubles:
    """Like `forward_costs`, but from each state to the final one."""
    totals = np.full(graph.states, np.inf)
    totals[graph.first_state[1:] - 1] = 0
    _relax_arcs(
        graph.next_state[::-1].copy(), graph.sources()[::-1].copy(), np.array(costs[::-1], "f4"), totals, log_semiring
    )
    return totals


@kernel
def _relax_arcs(tails: Array, heads: Array, costs: Floats, totals: Doubles, log_semiring: bool) -> None:
    """Relax arcs in the order given, which must be topological, updating `totals` in place."""
    for arc in range(len(costs)):
        old, new = totals[heads[arc]], totals[tails[arc]] + costs[arc]
        best = new if new < old else old
        if log_semiring and abs(old - new) < 40:
            best -= math.log1p(math.exp(-abs(old - new)))
        totals[heads[arc]] = best


def path_labels(graph: Graph, paths: Paths) -> Ragged:
    """Each path's words, without epsilons."""
    labels = paths.arcs.mapped(graph.label)
    return labels.filtered(labels.values != EPSILON)


def path_features(graph: Graph, paths: Paths) -> Floats:
    """A row for each path: the sum of its arcs' features."""
    sums = np.zeros((paths.arcs.size, graph.features.shape[1]), np.float32)
    _sum_rows_by_group(paths.arcs, graph.features, sums)
    return sums


@kernel
def _sum_rows_by_group(groups: Ragged, rows: Floats, sums: Floats) -> None:
    for group in range(len(sums)):
        for position in range(groups.offsets[group], groups.offsets[group + 1]):
            row = groups.values[position]
            for column in range(rows.shape[1]):
                sums[group, column] += rows[row, column]


# The n-best search is lazy (Huang and Chiang 2005, algorithm 3). Each state has a linked list of suffixes (paths to the
# final state) with distinct words, cheapest first. It grows only when an earlier state needs more, and never beyond n,
# however ambiguous the lattice. A suffix is an `arc` and the suffix `rest` after it. `words` is a 63-bit hash of its
# words, and `next_best` links the list. Suffix s is the best suffix of state s.
_SUFFIX = np.dtype([("cost", "f8"), ("words", "i8"), ("arc", "i4"), ("rest", "i4"), ("next_best", "i4")], align=True)
# For each arc, the cheapest suffix through it that is not yet in its state's list.
_CANDIDATE = np.dtype([("cost", "f8"), ("rest", "i4")], align=True)
_STATE = np.dtype([("newest", "i4"), ("taken_arc", "i4")])
_NOT_COMPUTED, _NONE = -1, -2
_ARCS_PER_CHUNK = 1 << 14  # small enough for the search to stay in the processor's cache


class _NbestSearch(NamedTuple):
    """The working arrays of the n-best search."""

    suffixes: Records
    candidates: Records
    states: Records
    stack: Array  # the states that need another suffix
    seen: Longs  # a hash set of (state, words)


def best_paths(graph: Graph, costs: Array) -> Paths:
    """The cheapest path of each lattice."""
    return nbest(graph, costs, 1)


def nbest(graph: Graph, costs: Array, n: int) -> Paths:
    """The cheapest path for each of a lattice's `n` cheapest distinct sentences."""
    starts = np.unique(graph.arc_offsets[:-1] // _ARCS_PER_CHUNK, return_index=True)[1]
    counts, arcs, totals = [np.zeros(0, np.int64)], [], [np.zeros(0)]
    capacity = 1 << 10
    for lattices in np.split(np.arange(graph.size), starts[1:]) if graph.size else []:
        part, first_arc = _slice_lattices(graph, lattices[0], lattices[-1] + 1)
        part_costs = np.array(costs[first_arc : first_arc + len(part.label)], np.float32)
        while (paths := _try_nbest(part, part_costs, n, capacity)) is None:
            capacity *= 4
        counts.append(np.diff(paths.first_path))
        arcs.append(Ragged(paths.arcs.offsets, paths.arcs.values + first_arc))
        totals.append(paths.costs)
    return Paths(lengths_to_offsets(np.concatenate(counts)), Ragged.concatenate(arcs), np.concatenate(totals))


def _slice_lattices(graph: Graph, start: int, stop: int) -> tuple[Graph, int]:
    """The lattices `start:stop` without their features, and the index of their first arc."""
    first_state = graph.first_state[start : stop + 1]
    first_arc = graph.first_arc[first_state[0] : first_state[-1] + 1]
    arcs = slice(first_arc[0], first_arc[-1])
    next_state, no_features = graph.next_state[arcs] - int(first_state[0]), np.zeros((0, 0), np.float32)
    part = Graph(first_state - first_state[0], first_arc - first_arc[0], next_state, graph.label[arcs], no_features)
    return part, int(first_arc[0])


def _try_nbest(graph: Graph, costs: Floats, n: int, capacity: int) -> Paths | None:
    """The n-best paths, or None if that takes more than `capacity` suffixes besides each state's best."""
    suffixes = np.empty(graph.states + capacity, _SUFFIX)
    states, stack = np.empty(graph.states, _STATE), np.empty(graph.states, np.int32)
    search = _NbestSearch(
        suffixes, np.empty(len(costs), _CANDIDATE), states, stack, np.full(2 * capacity, VACANT, np.int64)
    )
    found, counts = np.empty(graph.size + capacity, np.int32), np.zeros(graph.size, np.int64)
    offsets = np.zeros(len(found) + 1, np.int64)
    total = _find_suffixes(graph, costs, min(n, len(found)), search, found, counts, offsets)
    if total < 0:
        return None
    arcs = Ragged(offsets[: total + 1], np.empty(offsets[total], np.int32))
    _write_path_arcs(suffixes, found, arcs)
    return Paths(lengths_to_offsets(counts), arcs, suffixes["cost"][found[:total]])


@kernel
def _find_suffixes(
    graph: Graph, costs: Floats, n: int, search: _NbestSearch, found: Array, counts: Longs, offsets: Longs
) -> int:
    """Put each start state's n best suffixes in `found`. Returns their number, or -1 if the arrays are full."""
    suffixes, used, total = search.suffixes, len(search.states), 0
    _find_best_suffixes(graph, costs, search)
    for lattice in range(len(counts)):
        start = suffix = graph.first_state[lattice]
        while suffix != _NONE:
            found[total], offsets[total + 1] = suffix, offsets[total] + _count_suffix_arcs(suffixes, suffix)
            total += 1
            counts[lattice] += 1
            if counts[lattice] >= n:
                break
            if suffixes[suffix].next_best == _NOT_COMPUTED:
                used = _find_next_suffix(graph, costs, search, start, used)
            if used == len(suffixes):
                return -1
            suffix = suffixes[suffix].next_best
    return total


@inline
def _find_best_suffixes(graph: Graph, costs: Floats, search: _NbestSearch) -> None:
    """The Viterbi pass: find each state's best suffix, and each arc's first candidate."""
    for state in range(len(search.states) - 1, -1, -1):
        best = search.suffixes[state]
        if graph.first_arc[state] == graph.first_arc[state + 1]:
            best.cost, best.words, best.rest, best.next_best = 0.0, 0, _NONE, _NONE
            continue
        for arc in range(graph.first_arc[state], graph.first_arc[state + 1]):
            rest = graph.next_state[arc]
            search.candidates[arc].cost, search.candidates[arc].rest = costs[arc] + search.suffixes[rest].cost, rest
        _take_best_candidate(graph, search, state, best)
        search.states[state].newest = state


@inline
def _take_best_candidate(graph: Graph, search: _NbestSearch, state: int, suffix: Record) -> None:
    """Set `suffix` to the state's cheapest candidate. Its `rest` is _NONE if there are no more."""
    arc = graph.first_arc[state]
    for other in range(arc + 1, graph.first_arc[state + 1]):
        if search.candidates[other].cost < search.candidates[arc].cost:
            arc = other
    search.states[state].taken_arc = arc
    candidate = search.candidates[arc]
    suffix.cost, suffix.arc, suffix.rest, suffix.next_best = candidate.cost, arc, candidate.rest, _NOT_COMPUTED
    if candidate.rest != _NONE:
        words = search.suffixes[candidate.rest].words
        suffix.words = words if graph.label[arc] == EPSILON else mix_hash(words, graph.label[arc])


@inline
def _find_next_suffix(graph: Graph, costs: Floats, search: _NbestSearch, start: int, used: int) -> int:
    """Add the next-best suffix to the list of `start`, first extending the lists that it depends on.

    Returns the number of suffixes now in use.
    """
    suffixes, depth = search.suffixes, 0
    search.stack[0] = start
    while depth >= 0 and used < len(suffixes):
        state = search.stack[depth]
        progress, new = search.states[state], suffixes[used]
        arc = progress.taken_arc
        rest = suffixes[search.candidates[arc].rest].next_best
        if rest == _NOT_COMPUTED:
            depth += 1
            search.stack[depth] = graph.next_state[arc]
            continue
        search.candidates[arc].rest = rest
        search.candidates[arc].cost = np.inf if rest == _NONE else costs[arc] + suffixes[rest].cost
        _take_best_candidate(graph, search, state, new)
        if not new.cost < np.inf:
            suffixes[progress.newest].next_best = _NONE
            depth -= 1
        elif new.words != suffixes[state].words and add_key(search.seen, mix_hash(new.words, -state)):
            suffixes[progress.newest].next_best = used
            progress.newest = used
            used += 1
            depth -= 1
    return used


@inline
def _count_suffix_arcs(suffixes: Records, suffix: int) -> int:
    length = 0
    while suffixes[suffix].rest != _NONE:
        suffix = suffixes[suffix].rest
        length += 1
    return length


@kernel
def _write_path_arcs(suffixes: Records, found: Array, arcs: Ragged) -> None:
    """Fill each row of `arcs` with the arcs of the corresponding suffix in `found`."""
    for path in range(len(arcs.offsets) - 1):
        suffix = found[path]
        for position in range(arcs.offsets[path], arcs.offsets[path + 1]):
            arcs.values[position], suffix = suffixes[suffix].arc, suffixes[suffix].rest
