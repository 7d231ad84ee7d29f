"""What log-linear models with hashed features have in common."""

import numpy as np

from fstmt.core.arrays import Floats
from fstmt.core.jit import inline


def table_size(examples: int, per_example: float, most: int) -> int:
    """A power of two that grows with the training data, so that small models stay in the processor's cache."""
    return min(most, 1 << max(8, int(examples * per_example).bit_length()))


@inline
def feature_slot(size: int, template: int, first: int, second: int, third: int) -> int:
    """Where a feature lives in a table of `size` slots, a power of two."""
    key = template * 0x2545F4914F6CDD1D + first * 0x1B03738712FAD5C9 + second * 0x5851F42D4C957F2D + third
    return ((key ^ (key >> 29)) * 0x369DEA0F31A53F85 >> 32) & (size - 1)


@inline
def softmax(scores: Floats, count: int) -> None:
    """Turn the first `count` scores into probabilities."""
    highest = scores[0]
    for index in range(1, count):
        highest = max(highest, scores[index])
    total = np.float32(0)
    for index in range(count):
        scores[index] = np.exp(max(scores[index] - highest, np.float32(-30)))
        total += scores[index]
    for index in range(count):
        scores[index] /= total
