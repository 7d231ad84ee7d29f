"""One round of optimising, put in terms that depend on neither the features' scales nor the metric's."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np

from fstmt.core.arrays import Array, Doubles, Floats
from fstmt.core.parallel import Workers
from fstmt.fst.graph import Graph
from fstmt.tune.numerics import dot, norm, unit_vector
from fstmt.tune.pool import Pool

# Rewards, in the score's units, for the cosine of the angle to other weights.
INERTIA = 0.1  # to the last round's, around which the candidates were found
PRIOR = 25.0  # to the original ones; divided by the number of sentences, as a small dev set is easily overfitted
_RESAMPLES = 64
_NUDGE = 0.01  # of a count


class Problem:
    """An optimiser starts from the unit vector `start` and returns a better point, of any length.

    A point has a coordinate for each feature that varies: its weight, times the feature's unit. The score's unit is
    its standard deviation among a sentence's candidates.
    """

    def __init__(
        self, pool: Pool, batches: Sequence[Graph], tried: list[Doubles], random: np.random.Generator, workers: Workers
    ) -> None:
        self.pool, self._batches, self.random, self.workers = pool, batches, random, workers
        weights, units = tried[-1], pool.units()
        self.varying = units > 0
        self.units = units[self.varying]
        self.start = unit_vector(weights[self.varying] * self.units)
        original = unit_vector(tried[0][self.varying] * self.units)
        self.pull = INERTIA * self.start + PRIOR / len(pool.base_statistics) * original
        self.fixed_weights = weights * ~self.varying / (norm(weights * units) or 1)
        chosen = pool.chosen_statistics(weights)
        self.totals = chosen.sum(axis=0)
        signs = random.choice([-1.0, 1.0], (_RESAMPLES, len(chosen)))
        luck = np.einsum("ri,is->rs", signs, chosen - chosen.mean(axis=0))
        self._luck = np.concatenate([luck, -luck])
        self._score_unit = 1.0
        spread = float(np.sqrt(pool.variances(self.gains(self.totals)).mean()))
        self._score_unit = spread or 1.0
        self.hopeless = not (spread and self.varying.any())  # no weights could change the score

    @cached_property
    def lattices(self) -> Graph:
        return Graph.concatenate(self._batches)

    def twin(self) -> "Problem":
        """The same problem with random numbers of its own, for another thread."""
        twin = copy(self)
        (twin.random,) = self.random.spawn(1)
        return twin

    def weights(self, point: Doubles) -> Doubles:
        weights = np.zeros(len(self.varying))
        weights[self.varying] = point / self.units
        return weights

    def per_unit(self, features: Array) -> Doubles:
        """Feature values, along the last axis, as the coordinates of a point see them."""
        return features[..., self.varying] / self.units

    def totals_at(self, point: Doubles) -> Doubles:
        return self.pool.chosen_statistics(self.weights(point)).sum(axis=0)

    def merit(self, totals: Doubles, points: Doubles) -> Doubles:
        """The score for the totals that these points lead to, and their reward for staying near earlier weights."""
        reward = dot(points, self.pull) / np.sqrt(np.maximum(dot(points, points), 1e-30))
        return self.pool.metric.score(totals) / self._score_unit + reward

    def merit_at(self, point: Doubles) -> float:
        return float(self.merit(self.totals_at(point), point))

    def smooth_score(self, totals: Doubles) -> tuple[float, Doubles]:
        """The mean score over test sets that differ from the dev set by chance, and its gradient.

        That rounds off corners such as the brevity penalty's, on whose very edge the dev set's optimum would sit.
        """
        nudges = _NUDGE * np.eye(len(totals))
        trials = totals + np.vstack([np.zeros(len(totals)), nudges, -nudges])
        scores = self.pool.metric.score(np.maximum(trials[:, None] + self._luck, 0)).mean(axis=1) / self._score_unit
        above, below = np.split(scores[1:], 2)
        return float(scores[0]), (above - below) / (2 * _NUDGE)

    def gains(self, totals: Doubles) -> Floats:
        """What choosing each candidate does for the score, to first order."""
        slopes = self.smooth_score(totals)[1] * len(self.pool.base_statistics)
        return np.einsum("sc,s->c", self.pool.statistics, slopes.astype(np.float32))
