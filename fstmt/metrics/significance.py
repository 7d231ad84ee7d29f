"""The paired bootstrap (Koehn, 2004), for any metric whose statistics add up."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles


class Comparison(NamedTuple):
    """The result of a paired bootstrap test of a system against a baseline."""

    baseline: float
    difference: float  # the system's score less the baseline's
    interval: tuple[float, float]  # the middle 95% of the resampled differences
    p_value: float  # two-sided: how often chance alone would give a difference this large


def paired_bootstrap(
    score: Callable[[Doubles], float], system: Doubles, baseline: Doubles, resamples: int = 1000, seed: int = 0
) -> Comparison:
    """Compare two outputs, given a row of statistics for each of their sentences."""
    random = np.random.default_rng(seed)

    def difference(times_drawn: Doubles) -> float:
        return score(np.einsum("i,is->s", times_drawn, system)) - score(np.einsum("i,is->s", times_drawn, baseline))

    size = len(system)
    draws = (np.bincount(random.integers(size, size=size), minlength=size) for _ in range(resamples))
    observed, differences = difference(np.ones(size)), np.array([difference(draw.astype(float)) for draw in draws])
    as_extreme = np.count_nonzero(np.abs(differences - observed) >= abs(observed))
    low, high = np.percentile(differences, [2.5, 97.5]).tolist()
    return Comparison(score(baseline.sum(axis=0)), observed, (low, high), (int(as_extreme) + 1) / (resamples + 1))
