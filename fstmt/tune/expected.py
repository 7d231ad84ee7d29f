"""Maximum expected score: the corpus metric of the statistics expected under a softmax over each sentence's candidates.

An entropy bonus keeps the softmax soft (Smith and Eisner, 2006), so the optimum rests on many candidates and not on
a few lucky ones.
"""

import numpy as np

from fstmt.core.arrays import Array, Doubles
from fstmt.tune.numerics import ascend, dot, inverse, norm, unit_vector
from fstmt.tune.problem import Problem

TEMPERATURE = 0.3  # the reward for entropy, in the score's units
_SHARPNESS = 2.0 ** np.arange(-1, 7)
_STEPS = 25
_TOLERANCE = 1e-4


def optimise_expected(problem: Problem) -> Doubles:
    objective = _Objective(problem)
    start = objective.sharpened(problem.start)
    objective.anchor(start)
    return ascend(objective, start, inverse(objective.curvature(start)), _STEPS, _TOLERANCE)


class _Objective:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.pool = problem, problem.pool
        self.sentences = len(self.pool.base_statistics)
        self.gains = problem.gains(problem.totals)
        self.origin = self.pool.base_statistics.sum(axis=0)

    def softmax(self, point: Doubles) -> tuple[Array, Array]:
        """Each candidate's probability and its logarithm."""
        costs = self.pool.costs(self.problem.weights(point))
        margins = np.maximum(self.pool.each(np.minimum, costs) - costs, -50)
        odds = np.exp(margins)
        total = self.pool.each(np.add, odds)
        return odds / total, margins - np.log(total)

    def sharpened(self, direction: Doubles) -> Doubles:
        """The best multiple of a unit vector, roughly."""
        best, best_value = direction, -np.inf
        for sharpness in _SHARPNESS:
            probabilities, logarithms = self.softmax(sharpness * direction)
            value = (probabilities * (self.gains - TEMPERATURE * logarithms)).sum()
            if value < best_value:
                break
            best, best_value = sharpness * direction, value
        return best

    def anchor(self, point: Doubles) -> None:
        """Shift the expected statistics onto those of the decoder's choices, whose length is the one that counts."""
        self.origin = self.problem.totals - np.einsum("sc,c->s", self.pool.statistics, self.softmax(point)[0])

    def curvature(self, point: Doubles) -> Doubles:
        """The features' covariance under the softmax, which the Hessian resembles, from a sample of pairs."""
        cumulative = np.cumsum(self.softmax(point)[0], dtype=np.float64)
        draws = self.problem.random.random((2, 4 * self.sentences)) + np.repeat(np.arange(self.sentences), 4)
        first, second = np.minimum(np.searchsorted(cumulative, draws), self.pool.size - 1)
        differences = self.problem.per_unit((self.pool.features[:, first] - self.pool.features[:, second]).T)
        covariance = np.einsum("cf,cg->fg", differences, differences) / (2 * len(first))
        return TEMPERATURE * covariance + np.eye(len(point)) * norm(self.problem.pull) / max(norm(point) ** 2, 1)

    def __call__(self, point: Doubles) -> tuple[float, Doubles]:
        pool, problem = self.pool, self.problem
        probabilities, logarithms = self.softmax(point)
        score, slopes = problem.smooth_score(self.origin + np.einsum("sc,c->s", pool.statistics, probabilities))
        entropy = -(probabilities * logarithms).sum(dtype=np.float64) / self.sentences
        gains = np.einsum("sc,s->c", pool.statistics, (slopes * self.sentences).astype(np.float32))
        gains -= TEMPERATURE * logarithms
        advantages = probabilities * (gains - pool.each(np.add, probabilities * gains))
        gradient = -problem.per_unit(np.einsum("fc,c->f", pool.features, advantages)) / self.sentences
        direction = unit_vector(point)
        reward = dot(direction, problem.pull)
        gradient += (problem.pull - reward * direction) / (norm(point) or 1)
        return float(score + TEMPERATURE * entropy + reward), gradient
