"""Rewrite patterns such as "adjective noun -> noun adjective", learned over word classes (Crego and Mariño 2006)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints, Longs, Records
from fstmt.core.hash_table import pair_keys
from fstmt.core.invariants import check_lengths, check_offsets, require
from fstmt.core.jit import kernel
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets, take_spans
from fstmt.core.trie import NO_NODE, Trie, find_child
from fstmt.fst.arc_context import CENTRE, Context
from fstmt.fst.graph import Graph
from fstmt.reorder.jump_model import orientations_of
from fstmt.reorder.permutation_lattice import MOVE
from fstmt.reorder.reference_order import find_block_ends

_MIN_COUNT = 2
_MAX_MATCHES = 32  # of one length from one state: a dense lattice has exponentially many


class ReorderingPatterns(NamedTuple):
    """Permutations of sequences of word classes, with their costs, indexed by a trie."""

    trie: Trie  # of the sequences of classes that have patterns
    first_pattern: Longs  # node n has the patterns first_pattern[n]:first_pattern[n + 1]
    orders: Ragged  # for each pattern, the offsets of its words in their new order
    costs: Floats  # -ln of the pattern's odds against none of its sequence's patterns applying

    def check_invariants(self) -> None:
        check_lengths(self.trie.nodes + 1, first_pattern=self.first_pattern)
        check_offsets(len(self.costs), first_pattern=self.first_pattern)
        lengths = self.trie.sum_paths(np.ones_like(self.trie.edges)).repeat(np.diff(self.first_pattern))
        require(np.array_equal(self.orders.lengths, lengths), "orders", "are not as long as their sequences")
        ranked = self.orders.values[np.lexsort((self.orders.values, self.orders.owners()))]
        require((ranked == concatenate_ranges(0 * lengths, lengths)).all(), "orders", "are not permutations")

    @staticmethod
    def train(classes: Ragged, order: Longs, window: int, beam: float) -> "ReorderingPatterns":
        """Learn a pattern from each minimal block of up to `window` words that `order` permutes, if it is common."""
        cuts = np.append(0, np.flatnonzero(find_block_ends(order)) + 1)
        usable = (np.diff(cuts) > 1) & (np.diff(cuts) <= window)
        starts, ends = cuts[:-1][usable], cuts[1:][usable]
        orders = Ragged.from_lengths(
            ends - starts, order[concatenate_ranges(starts, ends)] - np.repeat(starts, ends - starts)
        )
        sequences = take_spans(classes.values, starts, ends)
        keys = pair_keys(Trie.of(sequences)[1], Trie.of(orders)[1])
        _, examples, counts = np.unique(keys, return_index=True, return_counts=True)
        examples, counts = examples[counts >= _MIN_COUNT], counts[counts >= _MIN_COUNT]
        trie, nodes = Trie.of(sequences.take(examples))
        unmatched = trie.occurrences(classes) - np.bincount(nodes, counts, trie.nodes) + 1
        costs = np.log(unmatched[nodes] / counts).astype(np.float32)
        kept = np.flatnonzero(costs <= beam)
        kept = kept[np.argsort(nodes[kept], kind="stable")]
        first_pattern = lengths_to_offsets(np.bincount(nodes[kept], minlength=trie.nodes))
        return ReorderingPatterns(trie, first_pattern, orders.take(examples[kept]), costs[kept])

    def apply(self, graph: Graph, context: Context) -> tuple[Longs, Records]:
        """Add a reordered path for each match. Returns `first_state` and MOVEs, as `permute_lattices` does."""
        arcs, source = np.arange(len(graph.label)), graph.sources()
        chains = [_make_moves(arcs[:, None], np.zeros((len(arcs), 1), np.int32), 0, source, context)]
        ends = [(source, graph.next_state, np.ones_like(arcs))]
        for paths, nodes in self._find_matches(graph, context):
            low, high = self.first_pattern[nodes], self.first_pattern[nodes + 1]
            patterns, paths = concatenate_ranges(low, high), np.repeat(paths, high - low, axis=0)
            offsets = self.orders.take(patterns).values.reshape(paths.shape)
            chains.append(_make_moves(paths, offsets, self.costs[patterns], source, context))
            ends.append((source[paths[:, 0]], graph.next_state[paths[:, -1]], np.full(len(paths), paths.shape[1])))
        return _connect_chains(graph, np.concatenate(chains), *map(np.concatenate, zip(*ends, strict=True)))

    def _find_matches(self, graph: Graph, context: Context) -> Iterator[tuple[Longs, Longs]]:
        """For each length, the paths that spell a node of the trie, as rows of arcs, and their nodes."""
        paths, source = np.arange(len(graph.label))[:, None], graph.sources()
        nodes = np.full(len(paths), self.trie.nodes - 1)
        while len(paths):
            _advance_nodes(self.trie.edges, nodes, context.classes[paths[:, -1], CENTRE])
            paths, nodes = paths[nodes != NO_NODE], nodes[nodes != NO_NODE]
            start = source[paths[:, 0]]
            ranked = np.lexsort((context.regret[paths].sum(axis=1), start))
            best = ranked[np.arange(len(start)) - np.searchsorted(start, start) < _MAX_MATCHES]
            paths, nodes = paths[best], nodes[best]
            yield paths, nodes
            reached = graph.next_state[paths[:, -1]]
            low, high = graph.first_arc[reached], graph.first_arc[reached + 1]
            paths = np.column_stack([np.repeat(paths, high - low, axis=0), concatenate_ranges(low, high)])
            nodes = np.repeat(nodes, high - low)


@kernel
def _advance_nodes(edges: Longs, nodes: Longs, labels: Ints) -> None:
    """Replace each trie node by its child for the corresponding label, or by NO_NODE."""
    for index in range(len(nodes)):
        nodes[index] = find_child(edges, nodes[index], labels[index])


def _make_moves(paths: Longs, offsets: Ints, costs: Floats | float, source: Ints, context: Context) -> Records:
    """The MOVEs that take each row of `paths` in the order of its row of `offsets`. Their states are not yet set."""
    moves = np.zeros(paths.shape, MOVE)
    moves["arc"], moves["jump"] = np.take_along_axis(paths, offsets, axis=1), np.diff(offsets, prepend=-1)
    moves["last_arc"] = np.column_stack([context.best_in[source[paths[:, 0]]], moves["arc"][:, :-1]])
    moves["cost"][:, 0], moves["orientation"] = costs, orientations_of(moves["jump"])
    return moves.ravel()


def _connect_chains(graph: Graph, moves: Records, starts: Array, ends: Array, lengths: Array) -> tuple[Longs, Records]:
    """Join runs of `lengths` moves into chains from the states `starts` to the states `ends` of `graph`.

    A chain's inner states are numbered right after its start, which keeps the order topological. Returns the new
    `first_state`, and the moves sorted by source.
    """
    by_start, first_move = np.argsort(starts, kind="stable"), lengths_to_offsets(lengths)
    moves = moves[concatenate_ranges(first_move[by_start], first_move[by_start + 1])]
    starts, ends, lengths = starts[by_start], ends[by_start], lengths[by_start]
    first_move, inner_before, old = (
        lengths_to_offsets(lengths),
        lengths_to_offsets(lengths - 1),
        np.arange(graph.states + 1),
    )
    number = old + inner_before[np.searchsorted(starts, old)]
    moves["source"] = concatenate_ranges(starts + inner_before[:-1], starts + inner_before[:-1] + lengths)
    moves["target"] = moves["source"] + 1
    moves["source"][first_move[:-1]], moves["target"][first_move[1:] - 1] = number[starts], number[ends]
    return number[graph.first_state], moves[np.argsort(moves["source"], kind="stable")]
