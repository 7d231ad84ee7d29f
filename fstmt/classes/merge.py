"""Greedy merging of the classes whose union loses the least likelihood (Brown et al. 1992)."""

import numpy as np

from fstmt.classes.likelihood import add_deltas, n_log_n, tabulate_n_log_n
from fstmt.core.arrays import Array, Doubles, Ints
from fstmt.core.jit import kernel


def merge_classes(bigrams: Ints, classes: int, wanted: int) -> Ints:
    """Merge the first `classes` classes down to `wanted`. Returns the new class of each row of the bigram counts."""
    merger, merged = ClassMerger(bigrams), np.arange(len(bigrams))
    gains = np.full((classes, classes), -np.inf)
    for one in range(classes):
        gains[one, :one] = merger.gains(one, one)
    for _ in range(classes - wanted):
        both = kept, absorbed = sorted(divmod(int(gains.argmax()), classes))
        merged[merged == absorbed] = kept
        merger.merge(kept, absorbed)
        # The gains between other classes change too, but too little to be worth computing again.
        gains[both] = gains[:, both] = -np.inf
        others = np.setdiff1d(merged[:classes], kept)
        gains[kept, others] = merger.gains(kept, classes)[others]
    return np.unique(merged, return_inverse=True)[1].astype(np.int32)


class ClassMerger:
    """Class bigram counts that are kept up to date as classes are merged."""

    def __init__(self, bigrams: Ints) -> None:
        self._directions = bigrams.copy(), bigrams.T.copy()
        self._sizes = bigrams.sum(axis=1)
        self._table = tabulate_n_log_n(self._sizes.sum())

    def gains(self, one: int, classes: int) -> Doubles:
        """The change in log likelihood if the class `one` joins each of the first `classes`, other than itself."""
        gains = -2 * _compute_merge_delta(self._sizes[one], self._sizes[:classes])
        for counts in self._directions:
            _add_column_deltas(gains, self._table, counts, one)
            gains -= n_log_n(counts[:, one]).sum()
        # The four bigram counts within the new class become one, but the loop above merged them two at a time.
        bigrams = self._directions[0]
        own, out, back, theirs = (
            bigrams[one, one],
            bigrams[one, :classes],
            bigrams[:classes, one],
            bigrams.diagonal()[:classes],
        )
        return (
            gains
            + _compute_merge_delta(own + out, back + theirs)
            - _compute_merge_delta(own, back)
            - _compute_merge_delta(out, theirs)
        )

    def merge(self, kept: int, absorbed: int) -> None:
        """Add the counts of the class `absorbed` to those of `kept`, and zero them."""
        for counts in self._sizes, *self._directions, *map(np.transpose, self._directions):
            counts[kept] += counts[absorbed]
            counts[absorbed] = 0


@kernel
def _add_column_deltas(gains: Doubles, table: Doubles, counts: Ints, column: int) -> None:
    """Add to `gains[c]` the growth in n ln n when `column` of the counts is added to column c."""
    for row in range(len(counts)):
        if counts[row, column]:
            add_deltas(gains, table, counts, row, counts[row, column])


def _compute_merge_delta(first: Array, second: Array) -> Doubles:
    """The growth in the sum of n ln n when two counts become one."""
    return n_log_n(first + second) - n_log_n(first) - n_log_n(second)
