"""Minimum risk training: maximise the corpus metric of the statistics expected under a softmax over candidates.

An entropy bonus keeps each sentence's softmax from peaking (Smith and Eisner, 2006), so that the optimum rests on many
candidates and not on a few outliers.
"""

import numpy as np

from fstmt.core.arrays import Array, Doubles
from fstmt.tune.numerics import bfgs, dot, invert_matrix, norm, unit_vector
from fstmt.tune.problem import Problem

TEMPERATURE = 0.3  # the reward for entropy, in the score's units
_SCALES = 2.0 ** np.arange(-1, 7)
_MAX_STEPS = 25
_TOLERANCE = 1e-4


def optimise_expected(problem: Problem) -> Doubles:
    """Maximise the expected score by BFGS, from the best multiple of `problem.start`."""
    objective = _ExpectedScore(problem)
    start = objective.choose_scale(problem.start)
    objective.calibrate_totals(start)
    return bfgs(objective, start, invert_matrix(objective.approximate_hessian(start)), _MAX_STEPS, _TOLERANCE)


class _ExpectedScore:
    """The objective: expected score, plus the entropy bonus, plus the reward for staying near earlier weights."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.pool = problem, problem.pool
        self.sentences = len(self.pool.base_statistics)
        self.gains = problem.gains(problem.totals)
        self.base_totals = self.pool.base_statistics.sum(axis=0)

    def softmax(self, point: Doubles) -> tuple[Array, Array]:
        """Each candidate's probability and its logarithm."""
        costs = self.pool.costs(self.problem.weights(point))
        margins = np.maximum(self.pool.reduce_by_sentence(np.minimum, costs) - costs, -50)
        odds = np.exp(margins)
        total = self.pool.reduce_by_sentence(np.add, odds)
        return odds / total, margins - np.log(total)

    def choose_scale(self, direction: Doubles) -> Doubles:
        """The multiple of the unit vector `direction`, by a power of two, at which the linearised objective peaks."""
        best, best_value = direction, -np.inf
        for scale in _SCALES:
            probabilities, logarithms = self.softmax(scale * direction)
            value = (probabilities * (self.gains - TEMPERATURE * logarithms)).sum()
            if value < best_value:
                break
            best, best_value = scale * direction, value
        return best

    def calibrate_totals(self, point: Doubles) -> None:
        """Offset the expected statistics at `point` to equal the 1-best totals, so that lengths are the real ones."""
        self.base_totals = self.problem.totals - np.einsum("sc,c->s", self.pool.statistics, self.softmax(point)[0])

    def approximate_hessian(self, point: Doubles) -> Doubles:
        """Approximate the negated Hessian by the features' covariance under the softmax, from sampled pairs."""
        cumulative = np.cumsum(self.softmax(point)[0], dtype=np.float64)
        draws = self.problem.random.random((2, 4 * self.sentences)) + np.repeat(np.arange(self.sentences), 4)
        first, second = np.minimum(np.searchsorted(cumulative, draws), self.pool.size - 1)
        differences = self.problem.normalise_features((self.pool.features[:, first] - self.pool.features[:, second]).T)
        covariance = np.einsum("cf,cg->fg", differences, differences) / (2 * len(first))
        return TEMPERATURE * covariance + np.eye(len(point)) * norm(self.problem.regulariser) / max(norm(point) ** 2, 1)

    def __call__(self, point: Doubles) -> tuple[float, Doubles]:
        """The objective's value and gradient at `point`."""
        pool, problem = self.pool, self.problem
        probabilities, logarithms = self.softmax(point)
        score, slopes = problem.smooth_score(self.base_totals + np.einsum("sc,c->s", pool.statistics, probabilities))
        entropy = -(probabilities * logarithms).sum(dtype=np.float64) / self.sentences
        gains = np.einsum("sc,s->c", pool.statistics, (slopes * self.sentences).astype(np.float32))
        gains -= TEMPERATURE * logarithms
        advantages = probabilities * (gains - pool.reduce_by_sentence(np.add, probabilities * gains))
        gradient = -problem.normalise_features(np.einsum("fc,c->f", pool.features, advantages)) / self.sentences
        direction = unit_vector(point)
        reward = dot(direction, problem.regulariser)
        gradient += (problem.regulariser - reward * direction) / (norm(point) or 1)
        return float(score + TEMPERATURE * entropy + reward), gradient
