"""The little linear algebra that tuning needs. It stays off BLAS, whose sums depend on its number of threads."""

from collections.abc import Callable

import numpy as np

from fstmt.core.arrays import Array, Doubles

_SUFFICIENT_RISE = 1e-4
_STEP_SIZES = 0.3 ** np.arange(6)


def dot(first: Array, second: Array) -> Array:
    return (first * second).sum(axis=-1)


def norm(vector: Doubles) -> float:
    return float(np.sqrt(dot(vector, vector)))


def unit_vector(vector: Doubles) -> Doubles:
    return vector / (norm(vector) or 1)


def inverse(matrix: Doubles) -> Doubles:
    """Gauss-Jordan elimination of a positive definite matrix."""
    rows = np.hstack([matrix, np.eye(len(matrix))])
    for pivot in range(len(matrix)):
        row = rows[pivot] / rows[pivot, pivot]
        rows -= np.outer(rows[:, pivot], row)
        rows[pivot] = row
    return rows[:, len(matrix) :]


def ascend(
    function: Callable[[Doubles], tuple[float, Doubles]], point: Doubles, shape: Doubles, steps: int, tolerance: float
) -> Doubles:
    """Climb `function`, which gives its value and gradient, by BFGS. `shape` guesses the inverse of its curvature."""
    value, gradient = function(point)
    for done in range(steps):
        direction = dot(shape, gradient)
        promise = dot(gradient, direction)
        if promise <= (tolerance if done else 0):
            break
        for size in _STEP_SIZES:
            new_value, new_gradient = function(point + size * direction)
            if new_value >= value + _SUFFICIENT_RISE * size * promise:
                break
        else:
            break
        step, change = size * direction, gradient - new_gradient
        point, value, gradient = point + step, new_value, new_gradient
        if (curvature := dot(step, change)) > 0:
            foreseen = dot(shape, change)
            cross = np.outer(step, foreseen)
            stretch = 1 + dot(change, foreseen) / curvature
            shape = shape + (stretch * np.outer(step, step) - cross - cross.T) / curvature
    return point
