"""A trie over sequences of ids, held in one hash table: a node is the slot of the edge that leads to it."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Ints, Longs, unsigned
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, row_of
from fstmt.core.table import VACANT, new_table, pair_key, slot_of

NO_NODE = -1


class Trie(NamedTuple):
    edges: Longs  # (parent, label) keys; the root is the node after the last slot

    @staticmethod
    def of(phrases: Ragged) -> tuple["Trie", Ints]:
        """The trie of the phrases, and each one's node. Equal phrases, and only they, share a node."""
        capacity = phrases.size // 8
        while True:
            edges, nodes, fitted = _insert(phrases, capacity)
            if fitted:
                return Trie(edges), nodes
            capacity = 2 * capacity + 1

    @property
    def nodes(self) -> int:
        return len(self.edges) + 1

    @property
    def root(self) -> int:
        return len(self.edges)

    def children(self, nodes: Array, labels: Array) -> Longs:
        """Where each label leads from its node, or NO_NODE."""
        return _children(self.edges, nodes.astype(np.int64), labels.astype(np.int32))

    def occurrences(self, corpus: Ragged, first_words: range = range(2**31)) -> Ints:
        """How often each phrase that begins with one of `first_words` occurs. The empty phrase occurs once a row."""
        return _count(self.edges, corpus, first_words.start, first_words.stop)


@inline
def root_of(edges: Longs) -> int:
    return len(edges)


@inline
def child_of(edges: Longs, node: int, label: int) -> int:
    slot = slot_of(edges, pair_key(node, label))
    return NO_NODE if edges[slot] == VACANT else slot


@kernel
def _insert(phrases: Ragged, capacity: int) -> tuple[Longs, Ints, bool]:
    edges = new_table(capacity)
    nodes = np.empty(len(phrases.offsets) - 1, np.int32)
    room = 3 * len(edges) // 4
    for phrase in range(len(nodes)):
        node = root_of(edges)
        for label in row_of(phrases, phrase):
            key = pair_key(node, label)
            node = slot_of(edges, key)
            if edges[node] == VACANT:
                if room == 0:
                    return edges, nodes, False
                edges[node] = key
                room -= 1
        nodes[phrase] = node
    return edges, nodes, True


@kernel
def _children(edges: Longs, nodes: Longs, labels: Ints) -> Longs:
    for index in range(len(nodes)):
        nodes[index] = child_of(edges, nodes[index], labels[index])
    return nodes


@kernel
def _count(edges: Longs, corpus: Ragged, low: int, high: int) -> Ints:
    counts = np.zeros(len(edges) + 1, np.int32)
    for row in range(len(corpus.offsets) - 1):
        counts[root_of(edges)] += 1
        for start in range(corpus.offsets[row], corpus.offsets[row + 1]):
            if unsigned(corpus.values[start] - low) >= unsigned(high - low):
                continue
            node = root_of(edges)
            for position in range(start, corpus.offsets[row + 1]):
                node = child_of(edges, node, corpus.values[position])
                if node == NO_NODE:
                    break
                counts[node] += 1
    return counts
