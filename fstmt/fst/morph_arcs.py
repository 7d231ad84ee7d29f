"""Lattices of morphs as lattices of whole words."""

from dataclasses import replace

import numpy as np

from fstmt.core.arrays import Ints, Longs
from fstmt.core.hash_table import pair_keys
from fstmt.core.ragged import concatenate_ranges
from fstmt.core.vocab import EPSILON, FIRST_WORD, Vocab
from fstmt.fst.build import UnsortedGraph, untangle
from fstmt.fst.lattice import LatticeBatch


def join_morph_arcs(lattices: LatticeBatch, join: str) -> tuple[LatticeBatch, Longs]:
    """An arc for each path that spells one word, with the sum of its features; and the first arc of each such path.

    A morph that ends in the character `join` is continued by the next one.
    """
    graph, pieces = lattices.graph, Vocab(lattices.vocab.words)
    origin, reached, label, features = np.arange(len(graph.label)), graph.next_state, graph.label, graph.features
    finished = []
    while True:
        is_open = np.array([piece.endswith(join) for piece in pieces.spellings])[label]
        is_open &= graph.first_arc[reached + 1] > graph.first_arc[reached]
        finished.append((origin[~is_open], reached[~is_open], label[~is_open], features[~is_open]))
        if not is_open.any():
            break
        first, end = graph.first_arc[reached[is_open]], graph.first_arc[reached[is_open] + 1]
        before, after = np.repeat(np.flatnonzero(is_open), end - first), concatenate_ranges(first, end)
        origin, reached, features = origin[before], graph.next_state[after], features[before] + graph.features[after]
        label = _glue_morphs(label[before], graph.label[after], pieces)
    origin, reached, label, features = map(np.concatenate, zip(*finished, strict=True))
    ends = graph.first_state[:-1], graph.first_state[1:] - 1
    graph, kept = untangle(UnsortedGraph(graph.states, *ends, graph.sources()[origin], reached, label, features))
    vocab, renamed = Vocab(), np.arange(len(pieces), dtype=np.int32)
    used = np.unique(graph.label[graph.label >= FIRST_WORD])
    renamed[used] = [vocab.add(pieces.spellings[piece].removesuffix(join)) for piece in used.tolist()]
    return replace(lattices, graph=graph._replace(label=renamed[graph.label]), vocab=vocab), origin[kept]


def _glue_morphs(heads: Ints, tails: Ints, pieces: Vocab) -> Ints:
    """The id in `pieces` of each head joined to its tail. New strings are added to it."""

    def glue(head: int, tail: int) -> int:
        return head if tail == EPSILON else pieces.add(pieces.spellings[head][:-1] + pieces.spellings[tail])

    keys, which = np.unique(pair_keys(heads, tails), return_inverse=True)
    return np.array([glue(key >> 32, key & 0xFFFFFFFF) for key in keys.tolist()], np.int32)[which]
