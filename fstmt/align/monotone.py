"""Aligning strings of symbols, piece by piece from left to right, by expectation maximisation.

A piece is one source symbol with any few target symbols, or none; or several source symbols with one target symbol
(Ristad and Yianilos 1998; Jiampojamarn et al. 2007).
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Le

from fstmt.core.arrays import Doubles, Ints, Longs
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, ranges, row_of
from fstmt.core.table import mix

_UNEVEN = 0.1  # the odds, before any evidence, for each symbol by which a piece's sides differ in length
_FLOOR = 1e-9
_TINY = 1e-300


@dataclass(frozen=True)
class PieceSettings:
    max_source: Annotated[int, Ge(1), Le(4)] = 1
    max_target: Annotated[int, Ge(1), Le(8)] = 2  # more where a pair's lengths call for it
    iterations: Annotated[int, Ge(1)] = 8


class Alignment(NamedTuple):
    links: Ragged  # a row i0, j0, i1, j1, ... for each pair
    costs: Doubles  # for each pair, -ln of the probability of its target, given its source


class _Pieces(NamedTuple):
    """Indexed by a piece's hash. The table is sparse enough for a clash to be rare, and it only blurs two counts."""

    odds: Doubles
    counts: Doubles


class _Grid(NamedTuple):
    """Room for one pair. A cell is a number of source and of target symbols read; a step leads to a later cell."""

    start: Ints
    end: Ints
    piece: Ints
    odds: Doubles
    forward: Doubles
    backward: Doubles
    best_step: Ints


def align_strings(source: Ragged, target: Ragged, settings: PieceSettings) -> Alignment:
    """Every pair must have symbols on both sides."""
    reach = np.maximum(settings.max_target, -(-target.lengths // source.lengths) + 1)
    cells = (source.lengths + 1) * (target.lengths + 1)
    steps = cells * (reach + settings.max_source)
    size = 1 << min(22, max(16, int(steps.sum()).bit_length() + 2))
    pieces, grid = _Pieces(np.ones(size), np.zeros(size)), _new_grid(int(steps.max()), int(cells.max()))
    # Dividing by the source's own probability favours no alignment, and keeps long products within range.
    rarity = len(source.values) / np.maximum(np.bincount(source.values), 1)
    spans, costs = np.zeros((len(source.values), 2), np.int32), np.zeros(source.size)
    for done in range(settings.iterations + 1):
        scale, last = rarity if done else np.ones(len(rarity)), done == settings.iterations
        _sweep(source, target, reach, settings.max_source, scale, pieces, grid, last, spans, costs)
        pieces = _Pieces((pieces.counts + _FLOOR) / max(pieces.counts.sum(), 1), np.zeros(size))
    fertility = spans[:, 1] - spans[:, 0]
    position = np.arange(len(spans)) - source.offsets[source.owners()]
    links = np.column_stack([np.repeat(position, fertility), ranges(spans[:, 0], spans[:, 1])])
    return Alignment(Ragged.from_lengths(2 * np.add.reduceat(fertility, source.offsets[:-1]), links.ravel()), costs)


def string_links(source: Ragged, target: Ragged, settings: PieceSettings) -> Ragged:
    return align_strings(source, target, settings).links


def _new_grid(steps: int, cells: int) -> _Grid:
    start, end, piece = np.empty((3, steps), np.int32)
    return _Grid(start, end, piece, np.empty(steps), np.empty(cells), np.empty(cells), np.empty(cells, np.int32))


@kernel
def _sweep(
    sources: Ragged,
    targets: Ragged,
    reach: Longs,
    max_source: int,
    scale: Doubles,
    pieces: _Pieces,
    grid: _Grid,
    decide: bool,
    spans: Ints,
    costs: Doubles,
) -> None:
    """Count the pieces expected in each pair or, if `decide`, give each source symbol its span of the target."""
    for pair in range(len(costs)):
        source, target = row_of(sources, pair), row_of(targets, pair)
        steps = _list_steps(source, target, reach[pair], max_source, scale, pieces.odds, grid)
        width = len(target) + 1
        goal = (len(source) + 1) * width - 1
        if decide:
            costs[pair] = _find_best(grid, steps, goal)
            _trace(grid, goal, width, sources.offsets[pair], spans)
        else:
            _count(grid, steps, goal, pieces.counts)


@inline
def _list_steps(
    source: Ints, target: Ints, reach: int, max_source: int, scale: Doubles, odds: Doubles, grid: _Grid
) -> int:
    steps, width = 0, len(target) + 1
    for here in range(len(source)):
        for there in range(max(0, len(target) - reach * (len(source) - here)), min(width, reach * here + 1)):
            letters, prior = mix(0, 0), 1 / _UNEVEN
            for read in range(1, min(max_source, len(source) - here) + 1):
                letters, prior = (
                    mix(letters, -source[here + read - 1]),
                    prior * _UNEVEN * scale[source[here + read - 1]],
                )
                piece, weight = letters, prior * _UNEVEN
                for written in range(min(reach if read == 1 else 1, len(target) - there) + 1):
                    if written:
                        piece = mix(piece, target[there + written - 1])
                        weight = prior if written == 1 else weight * _UNEVEN
                    if written or read == 1:
                        grid.start[steps], grid.end[steps] = (
                            here * width + there,
                            (here + read) * width + there + written,
                        )
                        grid.piece[steps] = piece & (len(odds) - 1)
                        grid.odds[steps] = weight * odds[grid.piece[steps]]
                        steps += 1
    return steps


@inline
def _count(grid: _Grid, steps: int, goal: int, counts: Doubles) -> None:
    for cell in range(goal + 1):
        grid.forward[cell] = grid.backward[cell] = 0
    grid.forward[0] = 1
    for step in range(steps):
        grid.forward[grid.end[step]] += grid.forward[grid.start[step]] * grid.odds[step]
    if not _TINY < grid.forward[goal] < 1 / _TINY:
        return
    grid.backward[goal] = 1 / grid.forward[goal]
    for step in range(steps - 1, -1, -1):
        onward = grid.odds[step] * grid.backward[grid.end[step]]
        grid.backward[grid.start[step]] += onward
        share = grid.forward[grid.start[step]] * onward
        if share < 2:  # not so where a product has overflowed
            counts[grid.piece[step]] += share


@inline
def _find_best(grid: _Grid, steps: int, goal: int) -> float:
    for cell in range(goal + 1):
        grid.forward[cell] = np.inf
    grid.forward[0] = 0
    for step in range(steps):
        # The margin settles ties, as between the halves of a double letter, the same way in every word.
        cost = grid.forward[grid.start[step]] - np.log(grid.odds[step])
        if cost < grid.forward[grid.end[step]] + 1e-9:
            grid.forward[grid.end[step]], grid.best_step[grid.end[step]] = cost, step
    return grid.forward[goal]


@inline
def _trace(grid: _Grid, cell: int, width: int, first: int, spans: Ints) -> None:
    while cell:
        before = grid.start[grid.best_step[cell]]
        for position in range(first + before // width, first + cell // width):
            spans[position, 0], spans[position, 1] = before % width, cell % width
        cell = before
