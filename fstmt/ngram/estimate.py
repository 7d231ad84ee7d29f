"""Interpolated modified Kneser-Ney and Witten-Bell models (Chen and Goodman 1998)."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le

from fstmt.core.arrays import Array, Doubles, Ints, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END
from fstmt.ngram.count import Counting, count_ngrams
from fstmt.ngram.model import MAX_ORDER, Level, NgramModel, Ngrams, cost_of
from fstmt.ngram.prune import prune

_FALLBACK_DISCOUNTS = np.array([0, 0.5, 1, 1.5])


@dataclass(frozen=True)
class NgramSettings:
    order: Annotated[int, Ge(1), Le(MAX_ORDER)] = 5
    smoothing: Literal["kneser-ney", "witten-bell"] = "kneser-ney"
    # For each order, drop the n-grams seen this many times or fewer. The last value holds for all higher orders.
    cutoffs: tuple[Annotated[int, Ge(0)], ...] = ()
    # Drop the n-grams whose loss raises perplexity by less than this fraction.
    entropy_threshold: Annotated[float, Ge(0)] = 0.0

    def __post_init__(self) -> None:
        if not 1 <= self.order <= MAX_ORDER:
            raise FstmtError(f"an n-gram order must be from 1 to {MAX_ORDER}, not {self.order}")
        if not self.entropy_threshold >= 0:
            raise FstmtError(f"an entropy threshold must be 0 or more, not {self.entropy_threshold}")
        if list(self.cutoffs) != sorted(self.cutoffs):
            raise FstmtError(f"cut-offs may not fall from one order to the next, as {list(self.cutoffs)} do")

    def cutoff(self, order: int) -> int:
        return max(self.cutoffs[:order], default=0)


def estimate(sentences: Ragged, vocab_size: int, settings: NgramSettings, workers: Workers = ONE_THREAD) -> NgramModel:
    """A model of sentences given without START and END. END and every higher id get a probability, seen or not."""
    is_kneser_ney = settings.smoothing == "kneser-ney"
    cutoffs = np.array([settings.cutoff(order) for order in range(settings.order + 1)])
    counted = count_ngrams(sentences, vocab_size, Counting(cutoffs, is_kneser_ney), workers)
    levels: list[Level] = []
    counts: list[Ints] = []
    probability, demand = np.array([1 / (vocab_size - END)]), np.array([counted.demand])
    for order in range(1, settings.order + 1):
        found = counted.orders.pop(0)  # so that its memory is free for the next
        context, word = found["context"].copy(), found["word"].copy()
        if order > 2:
            ngrams = levels[-1].ngrams.extended(context, word)
        else:
            ngrams = Ngrams(context, word, word if levels else context)
        own = found["evidence"].astype(np.float64)
        if is_kneser_ney:
            own -= _discounts(counted.spectra[order])[np.minimum(found["evidence"], 3)]
        own[found["count"] <= cutoffs[order]] = 0
        probability, left_over = _interpolate(ngrams, own, demand, probability)
        if levels:
            levels[-1].backoff[:] = cost_of(left_over)
        levels.append(Level(ngrams, cost_of(probability), np.zeros(ngrams.size, np.float32)))
        demand = found["demand"].copy()
        if settings.entropy_threshold:
            counts.append(found["count"].copy())
    levels[0].cost[:END] = np.inf
    model = NgramModel(levels)
    return prune(model, counts, settings.entropy_threshold) if settings.entropy_threshold else model


def _discounts(spectrum: Longs) -> Doubles:
    """What to take from counts of 0, 1, 2, and 3 or more. Small or dense data can leave the estimate undefined."""
    times, seen = np.arange(1, 4), spectrum[1:5]
    if not seen[:3].all():
        return _FALLBACK_DISCOUNTS
    discounts = times - (times + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:3]
    return np.append(0, discounts) if (discounts > 0).all() else _FALLBACK_DISCOUNTS


def _interpolate(ngrams: Ngrams, own: Doubles, demand: Array, lower: Doubles) -> tuple[Doubles, Doubles]:
    """Each n-gram's probability, and the share that each context leaves to the `lower` order."""
    own /= np.maximum(demand, 1)[ngrams.context]
    left_over: Array = 1.0 - np.bincount(ngrams.context, own, len(lower))
    own += left_over[ngrams.context] * lower[ngrams.suffix]
    return own, left_over
