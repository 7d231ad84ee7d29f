"""A trie over sequences of ids, held in one hash table: a node is the slot of the edge that leads to it."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Ints, Longs, unsigned
from fstmt.core.hash_table import VACANT, find_slot, new_table, pair_key
from fstmt.core.invariants import InvariantError, is_power_of_two, require
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, get_row

NO_NODE = -1


class Trie(NamedTuple):
    """An immutable trie. Nodes are numbered below `nodes`, with gaps, so arrays can hold a value for each."""

    edges: Longs  # (parent, label) keys; the root is the node after the last slot

    def check_invariants(self) -> None:
        is_table = is_power_of_two(len(self.edges)) and self.edges.min() == VACANT
        require(is_table, "edges", "is not a hash table with a vacant slot")
        require(self.edges.max() >> 32 <= self.root, "edges", "has an edge from no node")

    @staticmethod
    def of(phrases: Ragged) -> tuple["Trie", Ints]:
        """The trie of the phrases, and each one's node. Equal phrases, and only they, share a node."""
        capacity = phrases.size // 8
        while True:
            edges, nodes, fitted = _build_trie(phrases, capacity)
            if fitted:
                return Trie(edges), nodes
            capacity = 2 * capacity + 1

    @property
    def nodes(self) -> int:
        return len(self.edges) + 1

    @property
    def root(self) -> int:
        return len(self.edges)

    @property
    def labels(self) -> Ints:
        """The label of the edge that leads to each slot, or VACANT."""
        return self.edges.astype(np.int32)

    def sum_paths(self, counts: Array) -> Longs:
        """For each node, the sum of `counts` over the slots on its path. Refuses a stored trie that has a cycle."""
        is_used = self.edges != VACANT
        above = np.append(np.where(is_used, self.edges >> 32, self.root), self.root)
        sums = np.append(is_used * counts, 0)
        for _ in range(self.nodes.bit_length() + 1):  # each round doubles the length that is summed
            if above.min() == self.root:
                return sums
            sums, above = sums + sums[above], above[above]
        raise InvariantError("of a trie in the model form a cycle", "edges")

    def children(self, nodes: Array, labels: Array) -> Longs:
        """Where each label leads from its node, or NO_NODE."""
        return _find_children(self.edges, nodes.astype(np.int64), labels.astype(np.int32))

    def occurrences(self, corpus: Ragged, first_words: range = range(2**31)) -> Ints:
        """How often each phrase that begins with one of `first_words` occurs. The empty phrase occurs once a row."""
        return _count_occurrences(self.edges, corpus, first_words.start, first_words.stop)


@inline
def get_root(edges: Longs) -> int:
    return len(edges)


@inline
def find_child(edges: Longs, node: int, label: int) -> int:
    """The node that `label` leads to from `node`, or NO_NODE."""
    slot = find_slot(edges, pair_key(node, label))
    return NO_NODE if edges[slot] == VACANT else slot


@kernel
def _build_trie(phrases: Ragged, capacity: int) -> tuple[Longs, Ints, bool]:
    """The edge table, each phrase's node, and whether they all fitted in a table of this capacity."""
    edges = new_table(capacity)
    nodes = np.empty(len(phrases.offsets) - 1, np.int32)
    room = 3 * len(edges) // 4
    for phrase in range(len(nodes)):
        node = get_root(edges)
        for label in get_row(phrases, phrase):
            key = pair_key(node, label)
            node = find_slot(edges, key)
            if edges[node] == VACANT:
                if room == 0:
                    return edges, nodes, False
                edges[node] = key
                room -= 1
        nodes[phrase] = node
    return edges, nodes, True


@kernel
def _find_children(edges: Longs, nodes: Longs, labels: Ints) -> Longs:
    """Replace each node, in place, by its child under the corresponding label."""
    for index in range(len(nodes)):
        nodes[index] = find_child(edges, nodes[index], labels[index])
    return nodes


@kernel
def _count_occurrences(edges: Longs, corpus: Ragged, low: int, high: int) -> Ints:
    """For each node, how often its phrase occurs in the corpus with a first word in `low:high`."""
    counts = np.zeros(len(edges) + 1, np.int32)
    for row in range(len(corpus.offsets) - 1):
        counts[get_root(edges)] += 1
        for start in range(corpus.offsets[row], corpus.offsets[row + 1]):
            if unsigned(corpus.values[start] - low) >= unsigned(high - low):
                continue
            node = get_root(edges)
            for position in range(start, corpus.offsets[row + 1]):
                node = find_child(edges, node, corpus.values[position])
                if node == NO_NODE:
                    break
                counts[node] += 1
    return counts
