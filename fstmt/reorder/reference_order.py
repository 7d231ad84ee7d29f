"""Statistics of the reference order: the training text's source positions in the order of their translation."""

import numpy as np

from fstmt.core.arrays import Array, Bools, Longs
from fstmt.core.ragged import Ragged, concatenate_ranges

_DISTANCES = (3, 4, 5, 6)  # beyond swaps of neighbours, yet common in short sentences
_DISTANT_SWAP_RATE = 0.15  # the share of swapped pairs, at those distances, above which languages count as distant
_OUT_OF_REACH = 0.002  # the share of steps that may fall outside the window
_WINDOW_RANGE = (4, 8)


def select_sentences(sentences: Ragged, order: Longs, rows: Array) -> tuple[Ragged, Longs]:
    """The sentences at `rows`, and their part of `order`, renumbered to match."""
    positions = concatenate_ranges(sentences.offsets[rows], sentences.offsets[rows + 1])
    return sentences.take(rows), order[positions] - positions + np.arange(len(positions))


def needs_long_reordering(sentences: Ragged, order: Longs) -> bool:
    """Whether words that stand a few places apart often change places, as they do when whole phrases move.

    Unlike the lengths of jumps, this hardly grows with the length of the sentences or with stray links.
    """
    owner = sentences.owners()
    swapped = sum(np.count_nonzero(order[distance:] < order[:-distance]) for distance in _DISTANCES)
    pairs = sum(np.count_nonzero(owner[distance:] == owner[:-distance]) for distance in _DISTANCES)
    return bool(swapped > _DISTANT_SWAP_RATE * pairs)


def choose_window(order: Longs) -> int:
    """The narrowest reordering window that allows nearly every step of `order`, clipped to _WINDOW_RANGE."""
    beyond_first_untranslated = order - np.minimum.accumulate(order[::-1])[::-1]
    return int(np.clip(np.quantile(beyond_first_untranslated, 1 - _OUT_OF_REACH) + 1, *_WINDOW_RANGE))


def find_block_ends(order: Longs) -> Bools:
    """For each position, whether no word moves across the gap after it."""
    return np.maximum.accumulate(order) == np.arange(len(order))
