"""The downhill simplex (Nelder and Mead, 1965), which needs nothing of a metric but its value."""

import numpy as np

from fstmt.core.arrays import Doubles
from fstmt.tune.problem import Problem

_INITIAL_EDGE = 0.2
_STEPS_PER_WEIGHT = 8


def optimise_simplex(problem: Problem) -> Doubles:
    """Maximise the objective by a fixed number of Nelder-Mead steps, from a simplex at `problem.start`."""
    size = len(problem.start)
    edges = np.diag(problem.random.choice([-_INITIAL_EDGE, _INITIAL_EDGE], size))
    vertices = np.vstack([problem.start, problem.start + edges])
    values = np.array(list(map(problem.objective_at, vertices)))
    for _ in range(_STEPS_PER_WEIGHT * size):
        ranking = np.argsort(-values, kind="stable")
        vertices, values = vertices[ranking], values[ranking]
        vertex, value = _propose_vertex(problem, vertices, values)
        if value > values[-1]:
            vertices[-1], values[-1] = vertex, value
        else:
            vertices += (vertices[0] - vertices) / max(size, 2)
            values = np.array(list(map(problem.objective_at, vertices)))
    return vertices[values.argmax()]


def _propose_vertex(problem: Problem, vertices: Doubles, values: Doubles) -> tuple[Doubles, float]:
    """Reflect, expand or contract the last and worst vertex. Returns the new point and its objective.

    The factors adapt to the number of dimensions (Gao and Han, 2012).
    """
    centre, size = vertices[:-1].mean(axis=0), len(vertices) - 1

    def try_factor(factor: float) -> tuple[Doubles, float]:
        point = centre + factor * (centre - vertices[-1])
        return point, problem.objective_at(point)

    reflected, contraction = try_factor(1), 0.75 - 0.5 / size
    if reflected[1] > values[0]:
        return max(reflected, try_factor(1 + 2 / size), key=lambda trial: trial[1])
    if reflected[1] > values[-2]:
        return reflected
    return try_factor(contraction if reflected[1] > values[-1] else -contraction)
