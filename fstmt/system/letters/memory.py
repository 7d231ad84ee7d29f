"""The answers that whole words had in training, which a character model repeats rather than guessing again."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xxhash

from fstmt.core.arrays import Array, Floats, Longs
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.ragged import Ragged
from fstmt.core.trie import Trie
from fstmt.core.vocab import Vocab

MEMORY_WEIGHTS = {"remembered": 1.0}
_TIE_BREAK = 1e-3


class Memory(NamedTuple):
    """A row for each distinct pair of a word and an answer."""

    keys: Array  # the words' 64-bit hashes, in rising order
    answers: Ragged
    costs: Floats  # -ln of the answer's share of the word's count

    def rows_for(self, words: Sequence[Sequence[str]]) -> tuple[Longs, Longs]:
        """The first row of each word, which is given as letters, and the end of its rows."""
        keys = _keys_of(words)
        return np.searchsorted(self.keys, keys), np.searchsorted(self.keys, keys, "right")


def memorise(source: Ragged, target: Ragged, counts: Array, source_vocab: Vocab, spellings: bool) -> Memory:
    """A tie goes to the answer that is listed first or, among `spellings`, to the one that is commoner overall."""
    answer, counts = Trie.of(target)[1], np.maximum(counts, _TIE_BREAK)
    pairs, firsts = intern_keys(pair_keys(Trie.of(source)[1], answer))
    keys, totals = _keys_of(source_vocab.decode(source.take(firsts))), np.bincount(pairs, counts)
    order = np.lexsort((-np.bincount(answer, counts)[answer[firsts]] * spellings, -totals, keys))
    keys, totals = keys[order], totals[order]
    word = np.searchsorted(keys, keys)
    costs = np.log(np.bincount(word, totals)[word] / totals) + _TIE_BREAK * (np.arange(len(word)) > word)
    return Memory(keys, target.take(firsts[order]), costs.astype(np.float32))


def _keys_of(words: Sequence[Sequence[str]]) -> Array:
    return np.fromiter((xxhash.xxh3_64_intdigest("".join(word).encode()) for word in words), np.uint64, len(words))
