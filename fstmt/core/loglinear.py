"""What log-linear models with hashed features have in common."""

import numpy as np

from fstmt.core.arrays import Array, Floats, single, unsigned
from fstmt.core.jit import inline

STEP = 1 / 32


def table_size(examples: int, per_example: float, most: int) -> int:
    """A power of two that grows with the training data, so that small models stay in the processor's cache."""
    return min(most, 1 << max(8, int(examples * per_example).bit_length()))


@inline
def feature_slot(size: int, template: int, first: int, second: int, third: int) -> int:
    """Where a feature lives in a table of `size` slots, a power of two up to 2^24."""
    key = template * 0x2545F4914F6CDD1D + first * 0x1B03738712FAD5C9 + second * 0x5851F42D4C957F2D
    return unsigned((key + third * 0x369DEA0F31A53F85) >> 40 & (size - 1))


@inline
def _exp(power: float) -> float:
    """e to a power of at most 0, as (1 + x/n)^n: close enough for a softmax, and it vectorises."""
    result = max(single(1) + power * single(1 / 1024), single(0.97))
    for _ in range(10):
        result *= result
    return result


@inline
def softmax(scores: Floats, count: int, probabilities: Floats) -> float:
    """Make probabilities of the first `count` scores. Returns the log of the sum of their exponentials."""
    highest, total = scores[0], single(0)
    for index in range(1, count):
        highest = max(highest, scores[index])
    for index in range(count):
        probabilities[index] = _exp(scores[index] - highest)
        total += probabilities[index]
    share = single(1) / total
    for index in range(count):
        probabilities[index] *= share
    return highest + np.log(total)


@inline
def bounded(weight: float) -> float:
    """The nearest weight that can be quantised. Bounding them in training lets the other features make up for it."""
    return min(max(weight, single(-127 * STEP)), single(127 * STEP))


def quantised(weights: Floats) -> Array:
    """Bounded weights as multiples of STEP in a byte each, so that more of them stay in the processor's cache."""
    return np.rint(weights / STEP).astype(np.int8)
