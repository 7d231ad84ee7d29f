"""Alignment error rate (Och and Ney, 2003). Each row holds a sentence pair's links as i0, j0, i1, j1, ..."""

import numpy as np

from fstmt.core.arrays import Doubles
from fstmt.core.ragged import Ragged
from fstmt.metrics.rates import error_rate


def alignment_error_rate(links: Ragged, sure: Ragged, possible: Ragged) -> float:
    """The alignment error rate of `links` against the sure and the possible reference links, in percent."""
    return float(error_rate(alignment_statistics(links, sure, possible).sum(axis=0)))


def alignment_statistics(links: Ragged, sure: Ragged, possible: Ragged) -> Doubles:
    """For each pair, the rate's numerator and denominator.

    They are the sure links missed plus the links made that are not even possible, and the sure links plus those made.
    """
    rows = zip(_link_sets(links), _link_sets(sure), _link_sets(possible), strict=True)
    counts = [
        (len(needed - made) + len(made - needed - allowed), len(needed) + len(made)) for made, needed, allowed in rows
    ]
    return np.array(counts, np.float64).reshape(-1, 2)


def _link_sets(links: Ragged) -> list[set[tuple[int, int]]]:
    return [set(zip(row[::2], row[1::2], strict=True)) for row in links.to_lists()]
