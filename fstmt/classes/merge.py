"""Merging the classes that are most alike (Brown et al. 1992)."""

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, Longs


def n_log_n(counts: Array) -> Doubles:
    return counts * np.log(np.maximum(counts, 1))


def merge_classes(pairs: Longs, classes: int, wanted: int) -> Ints:
    """A new number for each row of the class bigram counts, after the first `classes` have been merged to `wanted`."""
    pairs, merged = pairs.copy(), np.arange(len(pairs))
    gains = np.full((classes, classes), -np.inf)
    for one in range(classes):
        gains[one, :one] = merge_gains(pairs, one, np.arange(one))
    for _ in range(classes - wanted):
        both = kept, gone = sorted(divmod(int(gains.argmax()), classes))
        merged[merged == gone] = kept
        for counts in pairs, pairs.T:
            counts[kept] += counts[gone]
            counts[gone] = 0
        # The gains between other classes change too, but too little to be worth computing again.
        gains[both] = gains[:, both] = -np.inf
        others = np.setdiff1d(merged[:classes], kept)
        gains[kept, others] = merge_gains(pairs, kept, others)
    return np.unique(merged, return_inverse=True)[1].astype(np.int32)


def merge_gains(pairs: Longs, one: int, others: Longs) -> Doubles:
    """The change in log likelihood if the class `one` joins each of the others."""
    gains = -2 * _pooling(pairs[one].sum(), pairs[others].sum(axis=1))
    for counts in pairs, pairs.T:
        seen = np.flatnonzero(counts[one])
        gains += _pooling(counts[one, seen], counts[np.ix_(others, seen)]).sum(axis=1)
    # The four counts within the new class become one, where the loop pooled them two at a time.
    own, out, back, theirs = pairs[one, one], pairs[one, others], pairs[others, one], pairs[others, others]
    return gains + _pooling(own + out, back + theirs) - _pooling(own, back) - _pooling(out, theirs)


def _pooling(first: Array, second: Array) -> Doubles:
    return n_log_n(first + second) - n_log_n(first) - n_log_n(second)
