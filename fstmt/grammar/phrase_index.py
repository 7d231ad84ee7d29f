"""Finding the paths of lattices that spell one of many phrases."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from fstmt.core.ragged import concatenate_ranges
from fstmt.core.trie import NO_NODE, Trie
from fstmt.core.vocab import FIRST_WORD, UNKNOWN, Vocab
from fstmt.fst.lattice import LatticeBatch
from fstmt.grammar.spans import ArcPath

Phrase = tuple[str, ...]


class PhraseIndex:
    """Distinct phrases as a trie of words."""

    def __init__(self, phrases: Sequence[Phrase]) -> None:
        self._alphabet = Vocab(word for phrase in phrases for word in phrase)
        self._trie, nodes = Trie.of(self._alphabet.encode(phrases))
        self._phrase_at = dict(zip(nodes.tolist(), phrases, strict=True))
        self._ends_phrase = np.bincount(nodes, minlength=self._trie.nodes) > 0

    def find(self, batch: LatticeBatch, fold: Callable[[str], str] = str) -> Iterator[tuple[Phrase, ArcPath]]:
        """Each path whose words, after `fold`, are a phrase. All paths grow together, an arc at a time."""
        graph, words = batch.graph, self._alphabet.lookup(map(fold, batch.vocab.words))
        labels = np.append(np.full(FIRST_WORD, UNKNOWN, np.int32), words)[graph.label]
        paths = np.flatnonzero(labels != UNKNOWN)[:, None]
        nodes = np.full(len(paths), self._trie.root)
        while len(paths):
            nodes = self._trie.children(nodes, labels[paths[:, -1]])
            paths, nodes = paths[nodes != NO_NODE], nodes[nodes != NO_NODE]
            ends = self._ends_phrase[nodes]
            for node, path in zip(nodes[ends].tolist(), paths[ends].tolist(), strict=True):
                yield self._phrase_at[node], tuple(path)
            first, end = (graph.first_arc[graph.next_state[paths[:, -1]] + side] for side in (0, 1))
            paths = np.column_stack([np.repeat(paths, end - first, axis=0), concatenate_ranges(first, end)])
            nodes = np.repeat(nodes, end - first)
