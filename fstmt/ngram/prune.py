"""Relative-entropy pruning (Stolcke 1998).

A context is weighed by how often it was seen, not by the model's own estimate: Kneser-Ney's lower orders say little
about frequency, and mislead the pruner (Chelba et al. 2010).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Bools, Doubles, Floats, Ints
from fstmt.core.vocab import END
from fstmt.ngram.model import Level, NgramModel, cost_of

_RESOLUTION = 1e-7  # of a sum of probabilities whose costs were rounded to float32


class _Masses(NamedTuple):
    """The probability of words after a context, and after that context's suffix."""

    here: Doubles
    below: Doubles


def prune(model: NgramModel, counts: Sequence[Ints], threshold: float) -> NgramModel:
    """Drop each n-gram whose loss alone raises perplexity by less than `threshold`, unless a longer one needs it."""
    tokens = max(counts[0][END:].sum(), 1)
    levels = list(model.levels)
    keep = [np.full(level.ngrams.size, order == 0) for order, level in enumerate(levels)]
    for order in reversed(range(1, model.order)):
        lower, upper = levels[order - 1 : order + 1]
        context, _, suffix = upper.ngrams
        listed = _Masses(np.exp(-upper.cost, dtype=np.float64), np.exp(-lower.cost[suffix], dtype=np.float64))
        below = np.maximum(1.0 - np.bincount(context, listed.below, lower.ngrams.size), _RESOLUTION)
        unlisted = _Masses(below * np.exp(-lower.backoff), below)

        divergence = _divergence(listed, _Masses(unlisted.here[context], unlisted.below[context]))
        kept = keep[order]
        kept |= counts[order - 1][context] / tokens * divergence >= np.log1p(threshold)
        keep[order - 1][context[kept]] = keep[order - 1][suffix[kept]] = True
        levels[order - 1] = Level(lower.ngrams, lower.cost, _backoffs(context, kept, listed, unlisted))
    return NgramModel(levels).filtered(keep)


def _divergence(ngram: _Masses, unlisted: _Masses) -> Doubles:
    """How far its context's distribution moves if an n-gram joins the unlisted words."""
    weight = (unlisted.here + ngram.here) / (unlisted.below + ngram.below)
    return np.add(*(mass.here * np.log(mass.here / (weight * mass.below)) for mass in (ngram, unlisted)))


def _backoffs(context: Ints, kept: Bools, listed: _Masses, unlisted: _Masses) -> Floats:
    """The back-off costs that make each context sum to one again."""
    contexts, dropped = len(unlisted.here), ~kept
    here = unlisted.here + np.bincount(context[dropped], listed.here[dropped], contexts)
    below = unlisted.below + np.bincount(context[dropped], listed.below[dropped], contexts)
    return cost_of(np.where(np.bincount(context[kept], minlength=contexts), here / below, 1))
