"""IBM alignment models 1 and 2 (Brown et al. 1993): link posteriors from lexical scores."""

import numpy as np

from fstmt.align.grids import DirectedView, cell_of
from fstmt.core.arrays import Floats
from fstmt.core.jit import kernel


@kernel
def ibm_posteriors(view: DirectedView, scores: Floats, tension: float) -> Floats:
    """Each cell's posterior under IBM model 2 with a diagonal prior (Dyer et al. 2013), given its lexical score.

    The prior falls by exp(-tension) from the diagonal to a far corner. A tension of 0 gives model 1.
    """
    posteriors = np.zeros(len(scores), np.float32)
    for pair in range(len(view.given)):
        given, emitted = view.given[pair], view.emitted[pair]
        step = np.exp(tension / given)
        for word in range(1, emitted + 1):
            rising = np.exp(tension * (0.5 / given - (word - 0.5) / emitted))
            falling, priors, total = 1 / rising, 0.0, 0.0
            for place in range(1, given + 1):
                cell, prior = cell_of(view, pair, place, word), min(rising, falling)
                posteriors[cell] = prior * scores[cell]
                priors, total = priors + prior, total + posteriors[cell]
                rising, falling = rising * step, falling * (1 / step)
            unlinked = cell_of(view, pair, 0, word)
            posteriors[unlinked] = priors * scores[unlinked]
            scale = 1 / (total + posteriors[unlinked])
            for place in range(given + 1):
                posteriors[cell_of(view, pair, place, word)] *= scale
    return posteriors
