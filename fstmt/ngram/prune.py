"""Relative-entropy pruning (Stolcke 1998).

A context is weighted by its observed frequency, not by the model's own estimate: Kneser-Ney's lower orders say little
about frequency, and mislead the pruning (Chelba et al. 2010).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Bools, Doubles, Floats, Ints
from fstmt.core.vocab import END
from fstmt.ngram.model import Level, NgramModel, probability_to_cost

_RESOLUTION = 1e-7  # of a sum of probabilities whose costs were rounded to float32


class _Masses(NamedTuple):
    """The probability of words after a context, and after that context's suffix."""

    in_context: Doubles
    in_suffix: Doubles


def prune_by_entropy(model: NgramModel, counts: Sequence[Ints], threshold: float) -> NgramModel:
    """Drop each n-gram whose removal alone raises perplexity by less than `threshold`, unless a longer one needs it.

    `counts` has each n-gram's count, by order. Back-off weights are recomputed.
    """
    tokens = max(counts[0][END:].sum(), 1)
    levels = list(model.levels)
    keep = [np.full(level.ngrams.size, order == 0) for order, level in enumerate(levels)]
    for order in reversed(range(1, model.order)):
        lower, upper = levels[order - 1 : order + 1]
        context, _, suffix = upper.ngrams
        listed = _Masses(np.exp(-upper.cost, dtype=np.float64), np.exp(-lower.cost[suffix], dtype=np.float64))
        in_suffix = np.maximum(1.0 - np.bincount(context, listed.in_suffix, lower.ngrams.size), _RESOLUTION)
        unlisted = _Masses(in_suffix * np.exp(-lower.backoff), in_suffix)

        divergence = _compute_divergence(listed, _Masses(unlisted.in_context[context], unlisted.in_suffix[context]))
        kept = keep[order]
        kept |= counts[order - 1][context] / tokens * divergence >= np.log1p(threshold)
        keep[order - 1][context[kept]] = keep[order - 1][suffix[kept]] = True
        levels[order - 1] = Level(lower.ngrams, lower.cost, _recompute_backoffs(context, kept, listed, unlisted))
    return NgramModel(levels).keep_ngrams(keep)


def _compute_divergence(ngram: _Masses, unlisted: _Masses) -> Doubles:
    """The KL divergence of each n-gram's context distribution from the one that it would have without the n-gram."""
    weight = (unlisted.in_context + ngram.in_context) / (unlisted.in_suffix + ngram.in_suffix)
    return np.add(
        *(mass.in_context * np.log(mass.in_context / (weight * mass.in_suffix)) for mass in (ngram, unlisted))
    )


def _recompute_backoffs(context: Ints, kept: Bools, listed: _Masses, unlisted: _Masses) -> Floats:
    """The back-off costs that make each context sum to one again."""
    contexts, dropped = len(unlisted.in_context), ~kept
    in_context = unlisted.in_context + np.bincount(context[dropped], listed.in_context[dropped], contexts)
    in_suffix = unlisted.in_suffix + np.bincount(context[dropped], listed.in_suffix[dropped], contexts)
    return probability_to_cost(np.where(np.bincount(context[kept], minlength=contexts), in_context / in_suffix, 1))
