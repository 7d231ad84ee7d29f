"""The settings of minimum Bayes risk (MBR) decoding, as a recipe gives them and a model stores them."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Gt, Le


@dataclass(frozen=True)
class MbrSettings:
    """The linear gain of lattice MBR, and the scale of its posteriors.

    A sentence gains `ngrams[n - 1]` times the posterior of each n-gram in it, less `length` for each word and `model`
    times its cost. A path's probability is proportional to exp(-scale * cost).
    """

    tune: bool = False
    scale: Annotated[float, Gt(0), Le(1000)] = 3.0
    ngrams: tuple[float, float, float, float] = (0.1, 0.3, 0.3, 0.3)
    length: float = 0.4
    model: float = 0.7
    widening: Annotated[int, Ge(1), Le(1000)] = 7  # multiplies the search's expansions when it makes lattices for MBR
