"""Shared parts of log-linear models with hashed features: feature hashing, softmax and 8-bit weights."""

import numpy as np

from fstmt.core.arrays import Array, Floats, single, unsigned
from fstmt.core.jit import inline

WEIGHT_STEP = 1 / 32  # the value of one unit of a quantised weight


def weight_table_size(examples: int, per_example: float, max_size: int) -> int:
    """The number of slots for hashed features: a power of two above `examples * per_example`, up to `max_size`.

    It grows with the training data, so that small models stay in the processor's cache.
    """
    return min(max_size, 1 << max(8, int(examples * per_example).bit_length()))


@inline
def feature_key(template: int, first: int, second: int, third: int) -> int:
    """Hash a feature, given as a template and three values. The low bits are poor, and the key is never -1."""
    key = template * 0x2545F4914F6CDD1D + first * 0x1B03738712FAD5C9 + second * 0x5851F42D4C957F2D
    return (key + third * 0x369DEA0F31A53F85) & ~1


@inline
def key_to_slot(key: int, size: int) -> int:
    """A key's slot among `size`, which is a power of two up to 2^24."""
    return unsigned(key >> 40 & (size - 1))


@inline
def feature_slot(size: int, template: int, first: int, second: int, third: int) -> int:
    """The slot of a feature among `size`."""
    return key_to_slot(feature_key(template, first, second, third), size)


@inline
def _approximate_exp(power: float) -> float:
    """e to a power of at most 0, as (1 + x/n)^n: close enough for a softmax, and it vectorises."""
    result = max(single(1) + power * single(1 / 1024), single(0.97))
    for _ in range(10):
        result *= result
    return result


@inline
def softmax(scores: Floats, count: int, probabilities: Floats) -> float:
    """Write the softmax of the first `count` scores to `probabilities`. Returns their log-sum-exp."""
    highest, total = scores[0], single(0)
    for index in range(1, count):
        highest = max(highest, scores[index])
    for index in range(count):
        probabilities[index] = _approximate_exp(scores[index] - highest)
        total += probabilities[index]
    share = single(1) / total
    for index in range(count):
        probabilities[index] *= share
    return highest + np.log(total)


@inline
def clip_weight(weight: float) -> float:
    """Clip a weight to the range that can be quantised. Done in training, so that other features can compensate."""
    return min(max(weight, single(-127 * WEIGHT_STEP)), single(127 * WEIGHT_STEP))


def quantise_weights(weights: Floats) -> Array:
    """Round clipped weights to int8 multiples of WEIGHT_STEP, so that more of them fit in the processor's cache."""
    return np.rint(weights / WEIGHT_STEP).astype(np.int8)


def coarsen_weights(weights: Array) -> Array:
    """Round quantised weights to multiples of four steps, which compress to less than half the size."""
    return (np.clip((weights.astype(np.int16) + 1 + (weights < 0)) >> 2, -31, 31) << 2).astype(np.int8)
