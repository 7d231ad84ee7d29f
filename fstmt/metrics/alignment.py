"""Alignment error rate (Och and Ney, 2003)."""

import numpy as np

from fstmt.core.ragged import Ragged


def alignment_error_rate(links: Ragged, sure: Ragged, possible: Ragged) -> float:
    """The error in percent. Each row holds a sentence pair's links as i0, j0, i1, j1, ..."""
    found, needed = _link_set(links), _link_set(sure)
    allowed = needed | _link_set(possible)
    chances = len(found) + len(needed)
    return 100 * (1 - (len(found & needed) + len(found & allowed)) / chances) if chances else 0.0


def _link_set(links: Ragged) -> set[tuple[int, ...]]:
    return set(map(tuple, np.column_stack([links.owners()[::2], links.values.reshape(-1, 2)]).tolist()))
