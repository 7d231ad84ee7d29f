"""Batch k-best MIRA (Cherry and Foster, 2012), with each candidate's gain taken from the corpus metric's gradient."""

import numpy as np

from fstmt.core.arrays import Doubles, Floats, Longs
from fstmt.core.jit import inline, kernel
from fstmt.tune.problem import Problem

_EPOCHS = 12
_MAX_STEP = 0.005


def optimise_mira(problem: Problem) -> Doubles:
    """Run MIRA over the pool, and return the start or the epoch's averaged weights with the best objective."""
    pool = problem.pool
    features = np.ascontiguousarray(problem.normalise_features(pool.features.T), np.float32)
    # Scale the costs to the spread of the gains, or one of the two alone would decide hope and fear.
    spread = np.sqrt(pool.variances(pool.costs(problem.weights(problem.start))).mean())
    point, total = problem.start / (spread or 1), np.zeros(len(problem.start))
    averages = [problem.start]
    for _ in range(_EPOCHS):
        gains = problem.gains(problem.totals_at(averages[-1]))
        _run_epoch(features, gains, pool.offsets, problem.random.permutation(len(pool.offsets) - 1), point, total)
        averages.append(total.copy())
    return max(averages, key=problem.objective_at)


@inline
def _find_hope_and_fear(
    features: Floats, gains: Floats, start: int, end: int, point: Doubles
) -> tuple[int, int, float]:
    """A sentence's hope (highest gain - cost) and fear (highest -gain - cost) candidates, and their hinge loss."""
    hope, fear, best_hope, best_fear, hope_cost, fear_cost = start, start, -np.inf, -np.inf, 0.0, 0.0
    for candidate in range(start, end):
        cost = 0.0
        for feature in range(len(point)):
            cost += point[feature] * features[candidate, feature]
        if gains[candidate] - cost > best_hope:
            hope, best_hope, hope_cost = candidate, gains[candidate] - cost, cost
        if -gains[candidate] - cost > best_fear:
            fear, best_fear, fear_cost = candidate, -gains[candidate] - cost, cost
    return hope, fear, (gains[hope] - gains[fear]) - (fear_cost - hope_cost)


@kernel
def _run_epoch(features: Floats, gains: Floats, offsets: Longs, order: Longs, point: Doubles, total: Doubles) -> None:
    """Make a MIRA update to `point` for each sentence in `order`, and add each new point to `total` for averaging."""
    for sentence in order:
        hope, fear, loss = _find_hope_and_fear(features, gains, offsets[sentence], offsets[sentence + 1], point)
        distance = 0.0
        for feature in range(len(point)):
            distance += (features[fear, feature] - features[hope, feature]) ** 2
        step = min(_MAX_STEP, loss / distance) if loss > 0 and distance > 0 else 0.0
        for feature in range(len(point)):
            point[feature] += step * (features[fear, feature] - features[hope, feature])
            total[feature] += point[feature]
