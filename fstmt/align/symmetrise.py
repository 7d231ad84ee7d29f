"""Making one set of links out of the two directions' posteriors."""

import numpy as np

from fstmt.align.grids import Shard, View, cell_of, views
from fstmt.align.settings import Heuristic, Symmetrisation
from fstmt.core.arrays import Bools, Floats
from fstmt.core.jit import inline, kernel

# How many of a link's two words must still be free for the final step to add it. Three means never.
_FREE_AT_LAST = {"grow-diag-final": 1, "grow-diag-final-and": 2, "grow-diag": 3}


def symmetrise(shard: Shard, forward: Floats, reverse: Floats, method: Symmetrisation, threshold: float) -> Bools:
    """Which cells are links."""
    if method == "posterior":
        return np.sqrt(forward * reverse) > threshold
    ahead, back = map(best_links, views(shard), (forward, reverse))
    return combine(shard, ahead, back, method)


def combine(shard: Shard, ahead: Bools, back: Bools, method: Heuristic) -> Bools:
    """Which cells are links, given the links of the forward and the reverse direction."""
    if method in _FREE_AT_LAST:
        links = ahead & back
        _grow(shard, links, ahead, back, _FREE_AT_LAST[method])
        return links
    return {"forward": ahead, "reverse": back, "intersection": ahead & back, "union": ahead | back}[method]


@kernel
def best_links(view: View, posteriors: Floats) -> Bools:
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
def _link_if_free(grid: Bools, i: int, j: int, free: int) -> bool:
    if 2 - int(grid[i, 0]) - int(grid[0, j]) < free:
        return False
    grid[i, j] = grid[i, 0] = grid[0, j] = True
    return True


@inline
def _link_all(grid: Bools, candidates: Bools, free: int) -> None:
    for i in range(1, grid.shape[0]):
        for j in range(1, grid.shape[1]):
            if candidates[i * grid.shape[1] + j]:
                _link_if_free(grid, i, j, free)


_NEIGHBOURS = np.array([(-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)])


@inline
def _link_neighbours(grid: Bools, forward: Bools, reverse: Bools) -> bool:
    height, width = grid.shape
    grown = False
    for row in range(1, height):
        for column in range(1, width):
            for neighbour in range(len(_NEIGHBOURS) if grid[row, column] else 0):
                i, j = row + _NEIGHBOURS[neighbour, 0], column + _NEIGHBOURS[neighbour, 1]
                if i < height and j < width and (forward[i * width + j] or reverse[i * width + j]):
                    grown |= _link_if_free(grid, i, j, 1)
    return grown


@kernel
def _grow(shard: Shard, links: Bools, forward: Bools, reverse: Bools, free_at_last: int) -> None:
    """Koehn, Och and Marcu's heuristic: extend `links` with those of either direction that touch a free word."""
    for pair in range(len(shard.starts) - 1):
        start, end = shard.starts[pair], shard.starts[pair + 1]
        grid = links[start:end].reshape(shard.source.offsets[pair + 1] - shard.source.offsets[pair] + 1, -1)
        _link_all(grid, links[start:], 0)
        while _link_neighbours(grid, forward[start:], reverse[start:]):
            pass
        _link_all(grid, forward[start:], free_at_last)
        _link_all(grid, reverse[start:], free_at_last)
        for i in range(grid.shape[0]):
            grid[i, 0] = False
        for j in range(grid.shape[1]):
            grid[0, j] = False
