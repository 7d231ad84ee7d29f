"""Composing lattices of phrases with an acceptor of words whose states are built only as they are reached."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from fstmt.core.arrays import Array, Bools, Ints, Longs
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.ragged import Ragged, concatenate_ranges
from fstmt.fst.build import UnsortedGraph, untangle
from fstmt.fst.graph import Graph
from fstmt.fst.levels import compute_levels
from fstmt.fst.size_limit import check_size
from fstmt.fst.table_compose import Product

_LOW_HALF = 0xFFFFFFFF


class LazyAcceptor:
    """An acceptor whose states are any hashable values. Subclasses define `step` and `is_final`; results are cached."""

    def __init__(self) -> None:
        self.states: list[Any] = []
        self._numbers: dict[Hashable, int] = {}
        self._moves: dict[int, list[int]] = {}

    def step(self, state: Any, word: int) -> Iterable[Hashable]:
        raise NotImplementedError

    def is_final(self, state: Any) -> bool:
        return True

    def number_state(self, state: Hashable) -> int:
        if state not in self._numbers:
            self._numbers[state] = len(self.states)
            self.states.append(state)
        return self._numbers[state]

    def advance(self, states: Ints, words: Ints) -> Ragged:
        """The states that each state leads to on its word."""
        which, firsts = intern_keys(keys := pair_keys(states, words))
        distinct, moves = keys[firsts].tolist(), self._moves
        for key in distinct:
            if key not in moves:
                moves[key] = list(map(self.number_state, self.step(self.states[key >> 32], key & _LOW_HALF)))
        return Ragged.from_rows([moves[key] for key in distinct]).take(which)

    def are_final(self, states: Ints) -> Bools:
        return np.array([self.is_final(self.states[state]) for state in states.tolist()], np.bool_)


def compose_lazily(graph: Graph, phrases: Ragged, acceptor: LazyAcceptor, starts: Array) -> Product:
    """Compose lattices whose label i stands for `phrases.row(i)`. Lattice i starts in the acceptor's `starts[i]`.

    All the lattices advance together, a level at a time. A node is a lattice state and an acceptor state, as one key.
    """
    levels, nothing = compute_levels(graph), np.zeros(0, np.int64)
    start_nodes = waiting = pair_keys(graph.first_state[:-1], starts)
    parts, count = [(nothing, nothing, nothing)], 0
    for level in range(levels.max(initial=0)):
        is_due = levels[waiting >> 32] == level
        due = waiting[is_due]
        first, end = graph.first_arc[due >> 32], graph.first_arc[(due >> 32) + 1]
        check_size(count + int((end - first).sum()))
        sources, arcs = np.repeat(due, end - first), concatenate_ranges(first, end)
        which, reached = _read_phrases(
            acceptor, (sources & _LOW_HALF).astype(np.int32), phrases.take(graph.label[arcs])
        )
        targets = pair_keys(graph.next_state[arcs[which]], reached)
        parts.append((sources[which], targets, arcs[which]))
        waiting, count = np.append(waiting[~is_due], targets), count + len(which)
        waiting = waiting[intern_keys(waiting)[1]]
    sources, targets, origin = map(np.concatenate, zip(*parts, strict=True))
    numbers, firsts = intern_keys(keys := np.concatenate([start_nodes, targets, sources]))
    nodes = keys[firsts]
    ends = np.flatnonzero(np.diff(graph.first_arc)[nodes >> 32] == 0)
    ends = ends[acceptor.are_final((nodes[ends] & _LOW_HALF).astype(np.int32))]
    owners = np.searchsorted(graph.first_state, nodes[ends] >> 32, "right") - 1
    # A lattice has one final state, so all its accepting nodes become one.
    final, merged = np.full(graph.size, -1), np.arange(len(nodes))
    final[owners] = ends
    merged[ends] = final[owners]
    start, target, source = np.split(merged[numbers], [graph.size, graph.size + len(targets)])
    accepted, no_features = final >= 0, np.zeros((len(origin), 0), np.float32)
    unsorted = UnsortedGraph(len(nodes), start[accepted], final[accepted], source, target, origin, no_features)
    product, kept = untangle(unsorted)
    origin = origin[kept]
    product = product._replace(label=graph.label[origin], features=graph.features.take(origin, 0))
    return Product(product, origin, (sources[kept] & _LOW_HALF).astype(np.int32), accepted)


def _read_phrases(acceptor: LazyAcceptor, states: Ints, phrases: Ragged) -> tuple[Longs, Ints]:
    """Read phrase i from `states[i]`. Returns, for each way of doing so, that index and the state that is reached."""
    which, lengths, done = np.arange(len(states)), phrases.lengths, []
    for position in range(lengths.max(initial=0)):
        goes_on = lengths[which] > position
        done.append((which[~goes_on], states[~goes_on]))
        which = which[goes_on]
        reached = acceptor.advance(states[goes_on], phrases.values[phrases.offsets[which] + position])
        which, states = np.repeat(which, reached.lengths), reached.values
    which, states = map(np.concatenate, zip(*done, (which, states), strict=True))
    distinct = intern_keys(pair_keys(which, states))[1]
    return which[distinct], states[distinct]
