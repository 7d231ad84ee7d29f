"""The optimisation problem of one tuning round, normalised so that features' and metrics' scales do not matter."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np

from fstmt.core.arrays import Array, Bools, Doubles, Floats
from fstmt.core.parallel import Workers
from fstmt.fst.graph import Graph
from fstmt.tune.numerics import dot, norm, unit_vector
from fstmt.tune.pool import Pool

# Regularisation: rewards, in the score's units, for the cosine of the angle to earlier weights.
INERTIA = 0.1  # to the last round's, around which the candidates were found
PRIOR = 25.0  # to the original ones; divided by the number of sentences, as a small dev set is easily overfitted
TRUST = 0.5  # to the original values of trusted weights, as fitting those afresh would mostly add noise
_RESAMPLES = 64
_DIFFERENCE_STEP = 0.01  # the step, in counts, of the finite differences


class Problem:
    """What an optimiser is given. It starts from the unit vector `start` and returns a better point, of any length.

    A point has a coordinate for each feature that varies: its weight times its scale (`Pool.feature_scales`). Scores
    are in units of their standard deviation among a sentence's candidates. `tried` has each round's weights so far,
    and `trusted` marks the first round's weights that an earlier tuning has set.
    """

    def __init__(
        self,
        pool: Pool,
        batches: Sequence[Graph],
        tried: list[Doubles],
        random: np.random.Generator,
        workers: Workers,
        trusted: Bools | None,
    ) -> None:
        self.pool, self._batches, self.random, self.workers = pool, batches, random, workers
        weights, scales = tried[-1], pool.feature_scales()
        self.varying = scales > 0
        self.feature_scales = scales[self.varying]
        self.start = unit_vector(weights[self.varying] * self.feature_scales)
        original = unit_vector(tried[0][self.varying] * self.feature_scales)
        self.regulariser = INERTIA * self.start + PRIOR / len(pool.base_statistics) * original
        if trusted is not None:
            anchor = unit_vector(np.where(trusted, tried[0], weights)[self.varying] * self.feature_scales)
            self.regulariser += TRUST * trusted[self.varying].sum() / max(len(anchor), 1) * anchor
        self.fixed_weights = weights * ~self.varying / (norm(weights * scales) or 1)
        chosen = pool.chosen_statistics(weights)
        self.totals = chosen.sum(axis=0)
        signs = random.choice([-1.0, 1.0], (_RESAMPLES, len(chosen)))
        noise = np.einsum("ri,is->rs", signs, chosen - chosen.mean(axis=0))
        self._sampling_noise = np.concatenate([noise, -noise])
        self._score_unit = 1.0
        spread = float(np.sqrt(pool.variances(self.gains(self.totals)).mean()))
        self._score_unit = spread or 1.0
        self.is_constant = not (spread and self.varying.any())  # no weights could change the score

    @cached_property
    def lattices(self) -> Graph:
        """The dev set's lattices from the latest decoding, as one batch."""
        return Graph.concatenate(self._batches)

    def fork(self) -> "Problem":
        """A copy with its own random generator, for use on another thread."""
        forked = copy(self)
        (forked.random,) = self.random.spawn(1)
        return forked

    def weights(self, point: Doubles) -> Doubles:
        """The feature weights that `point` stands for. Features that do not vary get zero."""
        weights = np.zeros(len(self.varying))
        weights[self.varying] = point / self.feature_scales
        return weights

    def normalise_features(self, features: Array) -> Doubles:
        """Convert feature values, along the last axis, to a point's coordinates: drop constant ones and rescale."""
        return features[..., self.varying] / self.feature_scales

    def totals_at(self, point: Doubles) -> Doubles:
        """The summed metric statistics of the candidates that are cheapest at `point`."""
        return self.pool.chosen_statistics(self.weights(point)).sum(axis=0)

    def objective(self, totals: Doubles, points: Doubles) -> Doubles:
        """The score of `totals`, plus the reward that the corresponding `points` get for being near earlier weights."""
        reward = dot(points, self.regulariser) / np.sqrt(np.maximum(dot(points, points), 1e-30))
        return self.pool.metric.score(totals) / self._score_unit + reward

    def objective_at(self, point: Doubles) -> float:
        """The objective of the candidates that are cheapest at `point`."""
        return float(self.objective(self.totals_at(point), point))

    def smooth_score(self, totals: Doubles) -> tuple[float, Doubles]:
        """The mean score over resampled dev sets (a wild bootstrap), and its gradient with respect to `totals`.

        Averaging rounds off corners such as the brevity penalty's, where the dev set's own optimum would otherwise sit.
        """
        deltas = _DIFFERENCE_STEP * np.eye(len(totals))
        trials = totals + np.vstack([np.zeros(len(totals)), deltas, -deltas])
        scores = (
            self.pool.metric.score(np.maximum(trials[:, None] + self._sampling_noise, 0)).mean(axis=1)
            / self._score_unit
        )
        above, below = np.split(scores[1:], 2)
        return float(scores[0]), (above - below) / (2 * _DIFFERENCE_STEP)

    def gains(self, totals: Doubles) -> Floats:
        """Each candidate's first-order effect on the smoothed score at `totals`, times the number of sentences."""
        slopes = self.smooth_score(totals)[1] * len(self.pool.base_statistics)
        return np.einsum("sc,s->c", self.pool.statistics, slopes.astype(np.float32))
