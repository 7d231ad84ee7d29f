"""The context of a letter. One neighbour says little about a letter, so the choice model is shown runs of them."""

import numpy as np

from fstmt.core.arrays import Ints
from fstmt.fst.arc_context import CENTRE, Context

# For each neighbour, the distances of the first and the last letter of the run that takes its place.
_LETTER_RUNS = {-1: (-1, 0), 1: (0, 1), -2: (-2, 0), 2: (0, 2), -3: (-1, 1), 3: (0, 3)}
_CLASS_RUNS = {-1: (-1, 0), 1: (0, 1), -2: (-2, 0), 2: (0, 3), -3: (-3, 3), 3: (-1, 2)}


def with_windows(context: Context) -> Context:
    return context._replace(words=_hashed(context.words, _LETTER_RUNS), classes=_hashed(context.classes, _CLASS_RUNS))


def _hashed(neighbours: Ints, runs: dict[int, tuple[int, int]]) -> Ints:
    hashes = neighbours.copy()
    for place, (first, last) in runs.items():
        run = np.zeros(len(neighbours), np.int32)
        for distance in range(first, last + 1):
            run = run * np.int32(1_000_003) + neighbours[:, CENTRE + distance]
        hashes[:, CENTRE + place] = run
    return hashes
