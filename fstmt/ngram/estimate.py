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
from fstmt.ngram.count import CountSettings, count_ngrams
from fstmt.ngram.model import MAX_ORDER, Level, NgramModel, Ngrams, probability_to_cost
from fstmt.ngram.prune import prune_by_entropy

_FALLBACK_DISCOUNTS = np.array([0, 0.5, 1, 1.5])


@dataclass(frozen=True)
class NgramSettings:
    """The order, smoothing and pruning of an n-gram model."""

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
        """The count at or below which n-grams of this order are dropped."""
        return max(self.cutoffs[:order], default=0)


def estimate(sentences: Ragged, vocab_size: int, settings: NgramSettings, workers: Workers = ONE_THREAD) -> NgramModel:
    """Estimate a model from sentences without START and END. END and every higher id get a probability, seen or not."""
    is_kneser_ney = settings.smoothing == "kneser-ney"
    cutoffs = np.array([settings.cutoff(order) for order in range(settings.order + 1)])
    ngram_counts = count_ngrams(sentences, vocab_size, CountSettings(cutoffs, is_kneser_ney), workers)
    levels: list[Level] = []
    counts: list[Ints] = []
    probability, denominator = np.array([1 / (vocab_size - END)]), np.array([ngram_counts.denominator])
    for order in range(1, settings.order + 1):
        records = ngram_counts.orders.pop(0)  # so that its memory is free for the next
        context, word = records["context"].copy(), records["word"].copy()
        if order > 2:
            ngrams = levels[-1].ngrams.build_next_order(context, word)
        else:
            ngrams = Ngrams(context, word, word if levels else context)
        discounted = records["adjusted_count"].astype(np.float64)
        if is_kneser_ney:
            discounted -= _estimate_discounts(ngram_counts.counts_of_counts[order])[
                np.minimum(records["adjusted_count"], 3)
            ]
        discounted[records["count"] <= cutoffs[order]] = 0
        probability, backoff_weight = _interpolate(ngrams, discounted, denominator, probability)
        if levels:
            levels[-1].backoff[:] = probability_to_cost(backoff_weight)
        levels.append(Level(ngrams, probability_to_cost(probability), np.zeros(ngrams.size, np.float32)))
        denominator = records["denominator"].copy()
        if settings.entropy_threshold:
            counts.append(records["count"].copy())
    levels[0].cost[:END] = np.inf
    model = NgramModel(levels)
    return prune_by_entropy(model, counts, settings.entropy_threshold) if settings.entropy_threshold else model


def _estimate_discounts(counts_of_counts: Longs) -> Doubles:
    """Modified Kneser-Ney's discounts for counts of 0, 1, 2, and 3 or more.

    Small or dense data can leave the estimate undefined, and then gets fixed discounts.
    """
    times, seen = np.arange(1, 4), counts_of_counts[1:5]
    if not seen[:3].all():
        return _FALLBACK_DISCOUNTS
    discounts = times - (times + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:3]
    return np.append(0, discounts) if (discounts > 0).all() else _FALLBACK_DISCOUNTS


def _interpolate(ngrams: Ngrams, discounted: Doubles, denominator: Array, lower: Doubles) -> tuple[Doubles, Doubles]:
    """Each n-gram's probability, and each context's weight for the `lower` order. Overwrites `discounted`."""
    discounted /= np.maximum(denominator, 1)[ngrams.context]
    backoff_weight: Array = 1.0 - np.bincount(ngrams.context, discounted, len(lower))
    discounted += backoff_weight[ngrams.context] * lower[ngrams.suffix]
    return discounted, backoff_weight
