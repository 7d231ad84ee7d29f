"""The bigrams of a text, listed by word."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Ints, Longs
from fstmt.core.jit import kernel
from fstmt.core.ragged import Ragged
from fstmt.core.table import pair_keys

BEFORE, AFTER = range(2)
_SHARD_SENTENCES = 1 << 12


class Neighbours(NamedTuple):
    """What stands beside each word, and how often."""

    offsets: Longs
    context: Ints  # twice the other word, plus the side that it stands on
    frequency: Ints


def find_neighbours(sentences: Ragged, word_of: Ints, boundary: int) -> Neighbours:
    """`word_of` maps the text's ids to words. The word `boundary` is the last, and stands around each sentence."""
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
    _fill_backwards(bigrams, neighbours)
    return neighbours


@kernel
def _count_distinct(bigrams: Longs, counts: Longs) -> None:
    for index in range(len(bigrams)):
        if index == 0 or bigrams[index] != bigrams[index - 1]:
            counts[bigrams[index] >> 32] += 1
            counts[bigrams[index] & 0xFFFFFFFF] += 1


@kernel
def _fill_backwards(bigrams: Longs, neighbours: Neighbours) -> None:
    """Each offset comes in as the end of its row, and leaves as the start."""
    offsets, first = neighbours.offsets, 0
    for end in range(1, len(bigrams) + 1):
        if end == len(bigrams) or bigrams[end] != bigrams[first]:
            left, right = bigrams[first] >> 32, bigrams[first] & 0xFFFFFFFF
            for word, context in (right, 2 * left + BEFORE), (left, 2 * right + AFTER):
                offsets[word] -= 1
                neighbours.context[offsets[word]], neighbours.frequency[offsets[word]] = context, end - first
            first = end
