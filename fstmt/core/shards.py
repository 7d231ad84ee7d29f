"""Cutting a text into shards, by sentence or by word. The cuts depend on the text alone."""

from itertools import pairwise

import numpy as np

from fstmt.core.arrays import Ints, Longs
from fstmt.core.ragged import offsets_of

SMALLEST = 1 << 16  # tokens
_MOST = 64
_AT_ONCE = 1 << 20


def shards_of(offsets: Longs, smallest: int | None = None, most: int = _MOST) -> list[range]:
    """Ranges of rows of about equal size: at least one, and together all the rows."""
    rows, size = len(offsets) - 1, max(smallest or SMALLEST, offsets[-1] // most + 1)
    cuts = np.unique(np.searchsorted(offsets, np.arange(size, offsets[-1], size)))
    return [range(*ends) for ends in pairwise([0, *cuts[cuts < rows].tolist(), rows])]


def word_shards(text: Ints, vocab_size: int) -> list[range]:
    """Ranges of ids that occur about equally often."""
    return shards_of(offsets_of(frequencies(text, vocab_size)))


def positions_of(text: Ints, words: range) -> Longs:
    pieces = range(0, max(len(text), 1), _AT_ONCE)
    inside = ((text[start : start + _AT_ONCE] - words.start).view(np.uint32) < len(words) for start in pieces)
    return np.concatenate([start + np.flatnonzero(found) for start, found in zip(pieces, inside, strict=True)])


def frequencies(text: Ints, vocab_size: int) -> Longs:
    """`np.bincount`, which on a whole text would first copy it to 64 bits."""
    counts, step = np.zeros(vocab_size, np.int64), max(_AT_ONCE, vocab_size)
    for start in range(0, len(text), step):
        counts += np.bincount(text[start : start + step], minlength=vocab_size)
    return counts
