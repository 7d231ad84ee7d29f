"""Splitting a corpus into shards, by sentence or by word id. Shards depend on the text alone, not on the workers."""

from itertools import pairwise

import numpy as np

from fstmt.core.arrays import Ints, Longs
from fstmt.core.ragged import lengths_to_offsets

MIN_SHARD_TOKENS = 1 << 16
_MAX_SHARDS = 64
_BLOCK_TOKENS = 1 << 20


def shard_rows(offsets: Longs, smallest: int | None = None, most: int = _MAX_SHARDS) -> list[range]:
    """Split the rows of a Ragged into 1 to `most` ranges of about equal size, aiming at `smallest` values or more."""
    rows, size = len(offsets) - 1, max(smallest or MIN_SHARD_TOKENS, offsets[-1] // most + 1)
    cuts = np.unique(np.searchsorted(offsets, np.arange(size, offsets[-1], size)))
    return [range(*ends) for ends in pairwise([0, *cuts[cuts < rows].tolist(), rows])]


def shard_vocabulary(text: Ints, vocab_size: int) -> list[range]:
    """Split the word ids into ranges that each cover about as many tokens of `text`."""
    return shard_rows(lengths_to_offsets(count_ids(text, vocab_size)))


def find_word_positions(text: Ints, words: range) -> Longs:
    """The positions in `text` of the ids in the range `words`, in order."""
    blocks = range(0, max(len(text), 1), _BLOCK_TOKENS)
    inside = ((text[start : start + _BLOCK_TOKENS] - words.start).view(np.uint32) < len(words) for start in blocks)
    return np.concatenate([start + np.flatnonzero(found) for start, found in zip(blocks, inside, strict=True)])


def count_ids(text: Ints, vocab_size: int) -> Longs:
    """How often each id occurs. Works in blocks, as `np.bincount` would first copy the whole text to 64 bits."""
    counts, step = np.zeros(vocab_size, np.int64), max(_BLOCK_TOKENS, vocab_size)
    for start in range(0, len(text), step):
        counts += np.bincount(text[start : start + step], minlength=vocab_size)
    return counts
