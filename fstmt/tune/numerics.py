"""Linear algebra and BFGS for tuning. They avoid BLAS, whose sums depend on its number of threads."""

from collections.abc import Callable

import numpy as np

from fstmt.core.arrays import Array, Doubles

_ARMIJO_FRACTION = 1e-4
_STEP_SIZES = 0.3 ** np.arange(6)


def dot(first: Array, second: Array) -> Array:
    return (first * second).sum(axis=-1)


def norm(vector: Doubles) -> float:
    return float(np.sqrt(dot(vector, vector)))


def unit_vector(vector: Doubles) -> Doubles:
    return vector / (norm(vector) or 1)


def invert_matrix(matrix: Doubles) -> Doubles:
    """Invert a positive definite matrix by Gauss-Jordan elimination."""
    rows = np.hstack([matrix, np.eye(len(matrix))])
    for pivot in range(len(matrix)):
        row = rows[pivot] / rows[pivot, pivot]
        rows -= np.outer(rows[:, pivot], row)
        rows[pivot] = row
    return rows[:, len(matrix) :]


def bfgs(
    function: Callable[[Doubles], tuple[float, Doubles]],
    point: Doubles,
    inverse_hessian: Doubles,
    max_steps: int,
    tolerance: float,
) -> Doubles:
    """Maximise `function`, which returns its value and gradient, by BFGS with a backtracking line search.

    `inverse_hessian` is a first estimate for the negated function, so it is positive definite. The search stops early
    when the slope along the next step is at most `tolerance`, or when no step size gains enough.
    """
    value, gradient = function(point)
    for iteration in range(max_steps):
        direction = dot(inverse_hessian, gradient)
        slope = dot(gradient, direction)
        if slope <= (tolerance if iteration else 0):
            break
        for size in _STEP_SIZES:
            new_value, new_gradient = function(point + size * direction)
            if new_value >= value + _ARMIJO_FRACTION * size * slope:
                break
        else:
            break
        step, change = size * direction, gradient - new_gradient
        point, value, gradient = point + step, new_value, new_gradient
        if (curvature := dot(step, change)) > 0:
            predicted_step = dot(inverse_hessian, change)
            cross = np.outer(step, predicted_step)
            stretch = 1 + dot(change, predicted_step) / curvature
            inverse_hessian = inverse_hessian + (stretch * np.outer(step, step) - cross - cross.T) / curvature
    return point
