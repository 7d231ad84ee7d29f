"""A linear estimate of a translation's chrF from its features, fitted by ridge regression."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles
from fstmt.core.invariants import MAX_NUMBER, check_lengths, require

BREVITY = "brevity"  # one over the source's length
_RIDGE = 60.0
_MOST_DEVIATIONS = 3.0  # a feature's influence stops here, so that unusual text is not extrapolated to


class QualityEstimator(NamedTuple):
    """A label of one word is right or wrong, and a sentence is partly both. So each weight varies with BREVITY."""

    names: list[str]
    means: Doubles
    deviations: Doubles
    weights: Doubles  # of a constant, of each feature, and of each times BREVITY

    def check_invariants(self) -> None:
        require(BREVITY in self.names, "names", f"lack {BREVITY}")
        check_lengths(len(self.names), means=self.means, deviations=self.deviations)
        check_lengths(1 + 2 * len(self.names), weights=self.weights)
        require(self.deviations.min() > 1 / MAX_NUMBER, "deviations", "are not all above 0")

    @staticmethod
    def fit(features: dict[str, Doubles], scores: Doubles) -> "QualityEstimator":
        """The estimator for translations with these features, and these true scores."""
        table = np.array(list(features.values()))
        unfitted = QualityEstimator(list(features), table.mean(axis=1), table.std(axis=1) + 1e-6, np.zeros(0))
        design = unfitted._expand(features)
        penalty = np.diag([0] + [_RIDGE] * (len(design) - 1))
        weights = np.linalg.solve(
            np.einsum("in,jn->ij", design, design) + penalty, np.einsum("in,n->i", design, scores)
        )
        # Rounding hides the last bits, which differ between machines, as models must not.
        return unfitted._replace(weights=weights.round(4))

    def predict(self, features: dict[str, Doubles]) -> Doubles:
        """A score from 0 to 99 for each translation. A feature that the model no longer has counts as average."""
        return np.clip(np.einsum("in,i->n", self._expand(features), self.weights), 0, 99)

    def _expand(self, features: dict[str, Doubles]) -> Doubles:
        ones = np.ones_like(features[BREVITY])
        table = np.array([features.get(name, mean * ones) for name, mean in zip(self.names, self.means, strict=True)])
        table = np.clip((table - self.means[:, None]) / self.deviations[:, None], -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        return np.vstack([ones, table, table * table[self.names.index(BREVITY)] / 2])
