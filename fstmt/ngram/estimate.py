"""Interpolated modified Kneser-Ney and Witten-Bell models (Chen and Goodman 1998)."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le

from fstmt.core.arrays import Array, Doubles, Ints
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END
from fstmt.ngram.count import count_ngrams
from fstmt.ngram.model import MAX_ORDER, Level, NgramModel, cost_of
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


def estimate(sentences: Ragged, vocab_size: int, settings: NgramSettings) -> NgramModel:
    """A model of sentences given without START and END. END and every higher id get a probability, seen or not."""
    orders = count_ngrams(sentences, vocab_size, settings.order)
    levels: list[Level] = []
    probability = np.array([1 / (vocab_size - END)])
    for order, (ngrams, count) in enumerate(orders, 1):
        evidence = count
        if settings.smoothing == "kneser-ney" and order < settings.order:
            evidence = _continuation_counts(count, orders[order].ngrams.suffix)
        if order == 1:
            evidence = np.where(ngrams.word >= END, evidence, 0)
        own, demand = _SMOOTHERS[settings.smoothing](evidence)
        own[count <= settings.cutoff(order)] = 0
        probability, left_over = _interpolate(ngrams.context, own, demand, probability, ngrams.suffix)
        if levels:
            levels[-1].backoff[:] = cost_of(left_over)
        levels.append(Level(ngrams, cost_of(probability), np.zeros(ngrams.size, np.float32)))
    levels[0].cost[:END] = np.inf

    model, counts = NgramModel(levels), [count for _, count in orders]
    if settings.cutoff(settings.order):
        keep = [(count > settings.cutoff(order)) | (order == 1) for order, count in enumerate(counts, 1)]
        model, counts = model.filtered(keep), [count[kept] for count, kept in zip(counts, keep, strict=True)]
    return prune(model, counts, settings.entropy_threshold) if settings.entropy_threshold else model


def _continuation_counts(count: Ints, longer_suffixes: Ints) -> Ints:
    """How many different words precede each n-gram. None can precede START, so there the plain count stands."""
    preceding = np.bincount(longer_suffixes, minlength=len(count)).astype(np.int32)
    return np.where(preceding > 0, preceding, count)


def _kneser_ney(count: Ints) -> tuple[Doubles, Ints]:
    return count - _discounts(count)[np.minimum(count, 3)], count


def _witten_bell(count: Ints) -> tuple[Doubles, Ints]:
    return count.astype(np.float64), count + (count > 0)


# Each gives the mass that an n-gram keeps, and the mass that it adds to its context's total.
_SMOOTHERS = {"kneser-ney": _kneser_ney, "witten-bell": _witten_bell}


def _discounts(count: Ints) -> Doubles:
    """What to take from counts of 0, 1, 2, and 3 or more. Small or dense data can leave the estimate undefined."""
    times = np.arange(1, 4)
    seen = np.array([np.count_nonzero(count == value) for value in range(1, 5)])
    if not seen[:3].all():
        return _FALLBACK_DISCOUNTS
    discounts = times - (times + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:3]
    return np.append(0, discounts) if (discounts > 0).all() else _FALLBACK_DISCOUNTS


def _interpolate(context: Ints, own: Doubles, demand: Ints, lower: Doubles, suffix: Ints) -> tuple[Doubles, Doubles]:
    """Each n-gram's probability, and the share that each context leaves to the `lower` order."""
    total = np.maximum(np.bincount(context, demand, len(lower)), 1)
    own /= total[context]
    left_over: Array = 1.0 - np.bincount(context, own, len(lower))
    own += left_over[context] * lower[suffix]
    return own, left_over
