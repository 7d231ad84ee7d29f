"""Symmetrisation: combining the alignments of the two directions into one set of links."""

import numpy as np

from fstmt.align.grids import DirectedView, Shard, cell_of, directed_views
from fstmt.align.settings import Heuristic, Symmetrisation
from fstmt.core.arrays import Bools, Floats
from fstmt.core.jit import inline, kernel

# How many of a link's two words must be unlinked for the "final" step to add it. Three disables that step.
_FINAL_MIN_UNLINKED = {"grow-diag-final": 1, "grow-diag-final-and": 2, "grow-diag": 3}


def symmetrise(shard: Shard, forward: Floats, reverse: Floats, method: Symmetrisation, threshold: float) -> Bools:
    """Which cells are links, given both directions' posteriors.

    "posterior" keeps the cells whose geometric mean exceeds `threshold`. The heuristics combine each direction's best
    links.
    """
    if method == "posterior":
        return np.sqrt(forward * reverse) > threshold
    forward_links, reverse_links = map(best_links, directed_views(shard), (forward, reverse))
    return combine_links(shard, forward_links, reverse_links, method)


def combine_links(shard: Shard, forward: Bools, reverse: Bools, method: Heuristic) -> Bools:
    """Which cells are links, given the links of the forward and the reverse direction."""
    if method in _FINAL_MIN_UNLINKED:
        links = forward & reverse
        _grow_diag_final(shard, links, forward, reverse, _FINAL_MIN_UNLINKED[method])
        return links
    return {"forward": forward, "reverse": reverse, "intersection": forward & reverse, "union": forward | reverse}[
        method
    ]


@kernel
def best_links(view: DirectedView, posteriors: Floats) -> Bools:
    """Mark each emitted word's most probable link, unless having none is at least as probable."""
    links = np.zeros(len(posteriors), np.bool_)
    for pair in range(len(view.given)):
        for word in range(1, view.emitted[pair] + 1):
            best = unlinked = cell_of(view, pair, 0, word)
            for place in range(1, view.given[pair] + 1):
                if posteriors[cell_of(view, pair, place, word)] > posteriors[best]:
                    best = cell_of(view, pair, place, word)
            links[best] = best != unlinked
    return links


# While links grow, row 0 and column 0 of the grid mark the words that have one.


@inline
def _link_if_unlinked(grid: Bools, i: int, j: int, min_unlinked: int) -> bool:
    """Add the link (i, j) if at least `min_unlinked` of its two words have none. Returns whether it did."""
    if 2 - int(grid[i, 0]) - int(grid[0, j]) < min_unlinked:
        return False
    grid[i, j] = grid[i, 0] = grid[0, j] = True
    return True


@inline
def _link_candidates(grid: Bools, candidates: Bools, min_unlinked: int) -> None:
    """Try to add each of the `candidates`, in row order."""
    for i in range(1, grid.shape[0]):
        for j in range(1, grid.shape[1]):
            if candidates[i * grid.shape[1] + j]:
                _link_if_unlinked(grid, i, j, min_unlinked)


_NEIGHBOURS = np.array([(-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)])


@inline
def _link_neighbours(grid: Bools, forward: Bools, reverse: Bools) -> bool:
    """One pass of grow-diag: add either direction's links next to present ones. Returns whether any was added."""
    height, width = grid.shape
    grown = False
    for row in range(1, height):
        for column in range(1, width):
            for neighbour in range(len(_NEIGHBOURS) if grid[row, column] else 0):
                i, j = row + _NEIGHBOURS[neighbour, 0], column + _NEIGHBOURS[neighbour, 1]
                if i < height and j < width and (forward[i * width + j] or reverse[i * width + j]):
                    grown |= _link_if_unlinked(grid, i, j, 1)
    return grown


@kernel
def _grow_diag_final(shard: Shard, links: Bools, forward: Bools, reverse: Bools, final_min_unlinked: int) -> None:
    """Extend the intersection `links` in place by the grow-diag(-final(-and)) heuristic (Koehn et al. 2003)."""
    for pair in range(len(shard.starts) - 1):
        start, end = shard.starts[pair], shard.starts[pair + 1]
        grid = links[start:end].reshape(shard.source.offsets[pair + 1] - shard.source.offsets[pair] + 1, -1)
        _link_candidates(grid, links[start:], 0)
        while _link_neighbours(grid, forward[start:], reverse[start:]):
            pass
        _link_candidates(grid, forward[start:], final_min_unlinked)
        _link_candidates(grid, reverse[start:], final_min_unlinked)
        for i in range(grid.shape[0]):
            grid[i, 0] = False
        for j in range(grid.shape[1]):
            grid[0, j] = False
