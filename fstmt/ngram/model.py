"""A back-off n-gram model as a trie of arrays: the form in which it is estimated, pruned, read and written."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Floats, Ints, Longs, unsigned
from fstmt.core.hash_table import pair_keys
from fstmt.core.jit import kernel, prefetch
from fstmt.core.ragged import lengths_to_offsets
from fstmt.core.shards import count_ids

MAX_ORDER = 32
_PREFETCH_DISTANCE = 8


class Ngrams(NamedTuple):
    """The n-grams of one order, sorted by context, then word. Unigram i is word i."""

    context: Ints  # the n-gram less its last word, as an index into the order below; 0 for unigrams
    word: Ints
    suffix: Ints  # the n-gram less its first word, likewise

    @staticmethod
    def unigrams(vocab_size: int) -> "Ngrams":
        """One unigram for each word id."""
        empty = np.zeros(vocab_size, np.int32)
        return Ngrams(empty, np.arange(vocab_size, dtype=np.int32), empty)

    @property
    def size(self) -> int:
        return len(self.word)

    def find(self, context: Array, word: Array) -> Ints:
        """The index of each (context, word). All of them must be present."""
        first = lengths_to_offsets(
            count_ids(self.context, int(max(self.context.max(initial=0), context.max(initial=0))) + 1)
        )
        return _search_ngrams(first, *(np.require(ids, np.int32, ("C", "W")) for ids in (self.word, context, word)))

    def build_next_order(self, context: Ints, word: Ints) -> "Ngrams":
        """The n-grams of the next order, given their sorted contexts and words. Their suffixes must be in this one."""
        return Ngrams(context, word, self.find(self.suffix[context], word))


@kernel
def _search_ngrams(first: Longs, words: Ints, context: Ints, word: Ints) -> Ints:
    """A binary search for each word among those of its context."""
    found, last = np.empty(len(word), np.int32), len(word) - 1
    for index in range(len(word)):
        prefetch(first, context[min(index + 2 * _PREFETCH_DISTANCE, last)])
        prefetch(words, first[context[min(index + _PREFETCH_DISTANCE, last)]])
        low, size = first[context[index]], first[context[index] + 1] - first[context[index]]
        while size > 1:
            half = size >> 1
            low += half * (words[unsigned(low + half)] <= word[index])
            size -= half
        found[index] = low
    return found


class Level(NamedTuple):
    """The n-grams of one order with their weights, as -ln."""

    ngrams: Ngrams
    cost: Floats  # infinite for EPSILON and START, which are never predicted
    backoff: Floats  # paid on leaving the n-gram, as a context, for its suffix; 0 in the highest order


class NgramModel(NamedTuple):
    """A back-off model: a Level for each order from unigrams up.

    An n-gram's context and suffix are in the one below.
    """

    levels: list[Level]

    @property
    def order(self) -> int:
        return len(self.levels)

    @property
    def vocab_size(self) -> int:
        return self.levels[0].ngrams.size

    def words(self, order: int, indices: Array) -> Ints:
        """The n-grams of one order at the given indices, a row of words for each."""
        words = np.empty((len(indices), order), np.int32)
        for place in reversed(range(order)):
            ngrams = self.levels[place].ngrams
            words[:, place], indices = ngrams.word[indices], ngrams.context[indices]
        return words

    def keep_ngrams(self, keep: Sequence[Bools]) -> "NgramModel":
        """Keep the marked n-grams, with their weights unchanged. Their contexts and suffixes must be marked too."""
        levels, new_index = [], np.zeros(1, np.int32)
        for ((context, word, suffix), cost, backoff), kept in zip(self.levels, keep, strict=True):
            ngrams = Ngrams(new_index[context[kept]], word[kept], new_index[suffix[kept]])
            levels.append(Level(ngrams, cost[kept], backoff[kept]))
            new_index = np.cumsum(kept, dtype=np.int32) - 1
        return NgramModel(levels)


def ngram_keys(context: Array, word: Array) -> Longs:
    """One integer for each n-gram, which sorts by context, then word."""
    return pair_keys(context, word)


def probability_to_cost(probability: Array) -> Floats:
    """-ln of each probability; infinite for 0."""
    with np.errstate(divide="ignore"):
        return (0 - np.log(probability)).astype(np.float32, copy=False)
