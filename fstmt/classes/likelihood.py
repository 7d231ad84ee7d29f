"""The log likelihood of a text under a class bigram model.

Up to a constant, it is the sum of n ln n over class bigram counts, less twice the same over class counts.
"""

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, long, unsigned
from fstmt.core.jit import inline

_TABULATED = 1 << 20


def n_log_n(counts: Array) -> Doubles:
    return counts * np.log(np.maximum(counts, 1))


def n_log_n_table(highest: int) -> Doubles:
    return n_log_n(np.arange(min(_TABULATED, highest + 1)))


@inline
def rise(table: Doubles, count: int, extra: int) -> float:
    """How much n ln n grows as n goes from `count` to `count + extra`."""
    total = long(count) + extra
    if total < len(table):
        return table[unsigned(total)] - table[unsigned(count)]
    return total * np.log(total) - count * np.log(max(count, 1))


@inline
def add_rises(gains: Array, table: Doubles, counts: Ints, row: int, extra: int) -> None:
    """Add to each gain the rise from the count in its column of the row."""
    for column in range(len(gains)):
        gains[column] += rise(table, counts[unsigned(row), column], extra)
