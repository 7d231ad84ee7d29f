"""What the training text's `order`, its source positions in the order of their translation, says of a language pair."""

import numpy as np

from fstmt.core.arrays import Array, Bools, Longs
from fstmt.core.ragged import Ragged, ranges

_DISTANCES = (3, 4, 5, 6)  # beyond swaps of neighbours, yet common in short sentences
_DISTANT = 0.15
_OUT_OF_REACH = 0.002
_WINDOWS = (4, 8)


def sentences_in_order(sentences: Ragged, order: Longs, rows: Array) -> tuple[Ragged, Longs]:
    """Some of the sentences, and the order of their words."""
    positions = ranges(sentences.offsets[rows], sentences.offsets[rows + 1])
    return sentences.take(rows), order[positions] - positions + np.arange(len(positions))


def is_distant(sentences: Ragged, order: Longs) -> bool:
    """Whether words that stand a few places apart often change places, as they do when whole phrases move.

    Unlike the lengths of jumps, this hardly grows with the length of the sentences or with stray links.
    """
    owner = sentences.owners()
    swapped = sum(np.count_nonzero(order[distance:] < order[:-distance]) for distance in _DISTANCES)
    pairs = sum(np.count_nonzero(owner[distance:] == owner[:-distance]) for distance in _DISTANCES)
    return bool(swapped > _DISTANT * pairs)


def window_for(order: Longs) -> int:
    """The narrowest window that reaches nearly every step, within the range that pays."""
    beyond_first_untranslated = order - np.minimum.accumulate(order[::-1])[::-1]
    return int(np.clip(np.quantile(beyond_first_untranslated, 1 - _OUT_OF_REACH) + 1, *_WINDOWS))


def ends_block(order: Longs) -> Bools:
    """For each position, whether no word moves across the gap after it."""
    return np.maximum.accumulate(order) == np.arange(len(order))
