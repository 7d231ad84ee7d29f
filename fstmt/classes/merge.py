"""Merging the classes that are most alike (Brown et al. 1992)."""

import numpy as np

from fstmt.classes.likelihood import add_rises, n_log_n, n_log_n_table
from fstmt.core.arrays import Array, Doubles, Ints
from fstmt.core.jit import kernel


def merge_classes(pairs: Ints, classes: int, wanted: int) -> Ints:
    """A new number for each row of the class bigram counts, after the first `classes` have been merged to `wanted`."""
    merger, merged = Merger(pairs), np.arange(len(pairs))
    gains = np.full((classes, classes), -np.inf)
    for one in range(classes):
        gains[one, :one] = merger.gains(one, one)
    for _ in range(classes - wanted):
        both = kept, gone = sorted(divmod(int(gains.argmax()), classes))
        merged[merged == gone] = kept
        merger.merge(kept, gone)
        # The gains between other classes change too, but too little to be worth computing again.
        gains[both] = gains[:, both] = -np.inf
        others = np.setdiff1d(merged[:classes], kept)
        gains[kept, others] = merger.gains(kept, classes)[others]
    return np.unique(merged, return_inverse=True)[1].astype(np.int32)


class Merger:
    """Class bigram counts, as classes are merged."""

    def __init__(self, pairs: Ints) -> None:
        self._directions = pairs.copy(), pairs.T.copy()
        self._sizes = pairs.sum(axis=1)
        self._table = n_log_n_table(self._sizes.sum())

    def gains(self, one: int, classes: int) -> Doubles:
        """The change in log likelihood if the class `one` joins each of the first `classes`, other than itself."""
        gains = -2 * _pooling(self._sizes[one], self._sizes[:classes])
        for counts in self._directions:
            _add_column_rises(gains, self._table, counts, one)
            gains -= n_log_n(counts[:, one]).sum()
        # The four counts within the new class become one, where the loop pooled them two at a time.
        pairs = self._directions[0]
        own, out, back, theirs = pairs[one, one], pairs[one, :classes], pairs[:classes, one], pairs.diagonal()[:classes]
        return gains + _pooling(own + out, back + theirs) - _pooling(own, back) - _pooling(out, theirs)

    def merge(self, kept: int, gone: int) -> None:
        for counts in self._sizes, *self._directions, *map(np.transpose, self._directions):
            counts[kept] += counts[gone]
            counts[gone] = 0


@kernel
def _add_column_rises(gains: Doubles, table: Doubles, counts: Ints, column: int) -> None:
    for row in range(len(counts)):
        if counts[row, column]:
            add_rises(gains, table, counts, row, counts[row, column])


def _pooling(first: Array, second: Array) -> Doubles:
    return n_log_n(first + second) - n_log_n(first) - n_log_n(second)
