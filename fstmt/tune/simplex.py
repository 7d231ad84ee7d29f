"""The downhill simplex (Nelder and Mead, 1965), which needs nothing of a metric but its value."""

import numpy as np

from fstmt.core.arrays import Doubles
from fstmt.tune.problem import Problem

_SIZE = 0.2
_STEPS_PER_WEIGHT = 8


def optimise_simplex(problem: Problem) -> Doubles:
    size = len(problem.start)
    edges = np.diag(problem.random.choice([-_SIZE, _SIZE], size))
    corners = np.vstack([problem.start, problem.start + edges])
    merits = np.array(list(map(problem.merit_at, corners)))
    for _ in range(_STEPS_PER_WEIGHT * size):
        ranking = np.argsort(-merits, kind="stable")
        corners, merits = corners[ranking], merits[ranking]
        corner, merit = _replacement(problem, corners, merits)
        if merit > merits[-1]:
            corners[-1], merits[-1] = corner, merit
        else:
            corners += (corners[0] - corners) / max(size, 2)
            merits = np.array(list(map(problem.merit_at, corners)))
    return corners[merits.argmax()]


def _replacement(problem: Problem, corners: Doubles, merits: Doubles) -> tuple[Doubles, float]:
    """A point to put in place of the last and worst corner. The factors suit many dimensions (Gao and Han, 2012)."""
    centre, size = corners[:-1].mean(axis=0), len(corners) - 1

    def beyond(factor: float) -> tuple[Doubles, float]:
        point = centre + factor * (centre - corners[-1])
        return point, problem.merit_at(point)

    reflected, contraction = beyond(1), 0.75 - 0.5 / size
    if reflected[1] > merits[0]:
        return max(reflected, beyond(1 + 2 / size), key=lambda trial: trial[1])
    if reflected[1] > merits[-2]:
        return reflected
    return beyond(contraction if reflected[1] > merits[-1] else -contraction)
