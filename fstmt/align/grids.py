"""Sentence pairs as grids of cells, many grids to one flat array.

Cell (i, j) of a grid stands for a link from source word i to target word j, counting from 1. Row 0 and column 0 stand
for no word at all.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Ints, Longs
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, offsets_of

SHARD_CELLS = 1 << 17  # small enough that a shard's grids stay in the processor's cache


class Shard(NamedTuple):
    source: Ragged
    target: Ragged
    starts: Longs  # each pair's first cell, and then the number of cells

    @staticmethod
    def of(source: Ragged, target: Ragged) -> "Shard":
        return Shard(source, target, offsets_of((source.lengths + 1) * (target.lengths + 1)))

    @property
    def cells(self) -> int:
        return int(self.starts[-1])


class View(NamedTuple):
    """A shard as one direction reads it: each emitted word chooses a given word, or none."""

    starts: Longs
    given: Longs  # how many words, for each pair
    emitted: Longs
    given_stride: Longs  # how many cells lie between one word and the next
    emitted_stride: Longs


class Positions(NamedTuple):
    """Where some cells are. The words count from 0."""

    pair: Ints
    source: Ints
    target: Ints


def views(shard: Shard) -> tuple[View, View]:
    """The forward view, in which target words are emitted, and the reverse one."""
    sources, targets = shard.source.lengths, shard.target.lengths
    down, across = targets + 1, np.ones_like(targets)
    return View(shard.starts, sources, targets, down, across), View(shard.starts, targets, sources, across, down)


def cut_into_shards(source: Ragged, target: Ragged) -> list[Shard]:
    starts = Shard.of(source, target).starts
    cuts = np.unique([*np.searchsorted(starts, np.arange(0, starts[-1], SHARD_CELLS)), source.size])
    return [Shard.of(source.slice(*span), target.slice(*span)) for span in pairwise(cuts)]


@inline
def cell_of(view: View, pair: int, given: int, emitted: int) -> int:
    # Unsigned, so that Numba need not allow for an index counted from the end.
    return np.uint64(view.starts[pair] + given * view.given_stride[pair] + emitted * view.emitted_stride[pair])  # type: ignore[return-value]


def locate(shard: Shard, cells: Array) -> Positions:
    """The positions of cells that are in ascending order."""
    pair = np.repeat(np.arange(shard.source.size, dtype=np.int32), np.diff(np.searchsorted(cells, shard.starts)))
    row, column = np.divmod((cells - shard.starts[pair]).astype(np.int32), (shard.target.lengths + 1).astype(np.int32)[pair])
    return Positions(pair, row - 1, column - 1)


def links_in(shard: Shard, linked: Array) -> Ragged:
    """The marked cells, as a row i0, j0, i1, j1, ... for each pair."""
    pair, source, target = locate(shard, np.flatnonzero(linked))
    return Ragged.from_lengths(2 * np.bincount(pair, minlength=shard.source.size), np.stack([source, target], 1).ravel())
