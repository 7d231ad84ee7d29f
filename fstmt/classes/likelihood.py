"""The log likelihood of a text under a class bigram model.

Up to a constant, it is the sum of n ln n over class bigram counts, less twice the same over class counts.
"""

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, long, unsigned
from fstmt.core.jit import inline

_MAX_TABLE_SIZE = 1 << 20


def n_log_n(counts: Array) -> Doubles:
    return counts * np.log(np.maximum(counts, 1))


def tabulate_n_log_n(highest: int) -> Doubles:
    """n ln n for each n up to `highest`, or up to the size limit."""
    return n_log_n(np.arange(min(_MAX_TABLE_SIZE, highest + 1)))


@inline
def n_log_n_delta(table: Doubles, count: int, extra: int) -> float:
    """How much n ln n grows as n goes from `count` to `count + extra`."""
    total = long(count) + extra
    if total < len(table):
        return table[unsigned(total)] - table[unsigned(count)]
    return total * np.log(total) - count * np.log(max(count, 1))


@inline
def add_deltas(gains: Array, table: Doubles, counts: Ints, row: int, extra: int) -> None:
    """Add to `gains[c]` the growth in n ln n when `extra` is added to `counts[row, c]`."""
    for column in range(len(gains)):
        gains[column] += n_log_n_delta(table, counts[unsigned(row), column], extra)
