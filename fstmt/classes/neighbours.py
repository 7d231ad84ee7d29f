"""The bigrams of a text, listed by word."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Ints, Longs
from fstmt.core.hash_table import pair_keys
from fstmt.core.jit import kernel
from fstmt.core.ragged import Ragged

BEFORE, AFTER = range(2)
_SHARD_SENTENCES = 1 << 12


class Neighbours(NamedTuple):
    """The distinct left and right neighbours of each word, with counts. Word w has `offsets[w]:offsets[w + 1]`."""

    offsets: Longs
    context: Ints  # twice the other word, plus the side that it stands on
    frequency: Ints


def find_neighbours(sentences: Ragged, word_of: Ints, boundary: int) -> Neighbours:
    """List each word's neighbours, by sorting the text's bigrams.

    `word_of` maps the text's ids to words. `boundary` is the highest word, and is put around each sentence.
    """
    bigrams = np.empty(len(sentences.values) + sentences.size, np.int64)
    for start in range(0, sentences.size, _SHARD_SENTENCES):
        shard = sentences.slice(start, start + _SHARD_SENTENCES)
        words = np.insert(word_of[shard.values], shard.offsets, boundary)
        bigrams[sentences.offsets[start] + start :][: len(words) - 1] = pair_keys(words[:-1], words[1:])
    bigrams.sort()
    offsets = np.zeros(boundary + 2, np.int64)
    _count_distinct(bigrams, offsets)
    np.cumsum(offsets, out=offsets)
    neighbours = Neighbours(offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int32))
    _fill_neighbours(bigrams, neighbours)
    return neighbours


@kernel
def _count_distinct(bigrams: Longs, counts: Longs) -> None:
    """Add to `counts` the number of distinct bigrams that each word is in, on either side. `bigrams` is sorted."""
    for index in range(len(bigrams)):
        if index == 0 or bigrams[index] != bigrams[index - 1]:
            counts[bigrams[index] >> 32] += 1
            counts[bigrams[index] & 0xFFFFFFFF] += 1


@kernel
def _fill_neighbours(bigrams: Longs, neighbours: Neighbours) -> None:
    """Fill each word's row from its end. On entry each offset is the end of its row, and on return the start."""
    offsets, first = neighbours.offsets, 0
    for end in range(1, len(bigrams) + 1):
        if end == len(bigrams) or bigrams[end] != bigrams[first]:
            left, right = bigrams[first] >> 32, bigrams[first] & 0xFFFFFFFF
            for word, context in (right, 2 * left + BEFORE), (left, 2 * right + AFTER):
                offsets[word] -= 1
                neighbours.context[offsets[word]], neighbours.frequency[offsets[word]] = context, end - first
            first = end
