"""Sentence pairs as grids of cells, many grids to one flat array.

Cell (i, j) of a grid stands for a link from source word i to target word j, counting from 1. Row 0 and column 0 stand
for no word at all.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Bools, Longs
from fstmt.core.jit import inline
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.core.shards import shard_rows

# A shard's grids should fit in the processor's cache. But each shard reads much of the lexical model, so the number
# of shards is capped, and they grow with a large corpus.
SHARD_CELLS = 1 << 18
MAX_SHARDS = 4096
ZERO, ONE = np.float32(0), np.float32(1)  # a plain literal would turn a kernel's arithmetic into float64


class Shard(NamedTuple):
    """Some sentence pairs, and where each one's grid lies in a flat array of cells."""

    source: Ragged
    target: Ragged
    starts: Longs  # each pair's first cell, and then the number of cells

    @staticmethod
    def of(source: Ragged, target: Ragged) -> "Shard":
        return Shard(source, target, lengths_to_offsets((source.lengths + 1) * (target.lengths + 1)))

    @property
    def cells(self) -> int:
        return int(self.starts[-1])


class DirectedView(NamedTuple):
    """A shard's grids as one direction indexes them: each emitted word is linked to one given word, or to none."""

    starts: Longs
    given: Longs  # how many words, for each pair
    emitted: Longs
    given_stride: Longs  # how many cells lie between one word and the next
    emitted_stride: Longs


def directed_views(shard: Shard) -> tuple[DirectedView, DirectedView]:
    """The forward view, in which target words are emitted, and the reverse one."""
    sources, targets = shard.source.lengths, shard.target.lengths
    down, across = targets + 1, np.ones_like(targets)
    return DirectedView(shard.starts, sources, targets, down, across), DirectedView(
        shard.starts, targets, sources, across, down
    )


def cut_into_shards(source: Ragged, target: Ragged) -> list[Shard]:
    """Split a text into runs of consecutive pairs, of about SHARD_CELLS cells each unless that exceeds MAX_SHARDS."""
    shards = shard_rows(Shard.of(source, target).starts, SHARD_CELLS, MAX_SHARDS)
    return [Shard.of(source.slice(rows.start, rows.stop), target.slice(rows.start, rows.stop)) for rows in shards]


@inline
def cell_of(view: DirectedView, pair: int, given: int, emitted: int) -> int:
    """The flat index of the link between a given and an emitted position of `pair`."""
    cell = view.starts[pair] + given * view.given_stride[pair] + emitted * view.emitted_stride[pair]
    # Unsigned, so that Numba need not allow for an index counted from the end.
    return np.uint64(cell)  # type: ignore[return-value]


def cells_to_links(shard: Shard, linked: Bools) -> Ragged:
    """The marked cells, as a row i0, j0, i1, j1, ... for each pair, counting from 0."""
    cells = np.flatnonzero(linked)
    counts = np.diff(np.searchsorted(cells, shard.starts))
    places = np.divmod(cells - np.repeat(shard.starts[:-1], counts), np.repeat(shard.target.lengths + 1, counts))
    return Ragged.from_lengths(2 * counts, np.column_stack(places).ravel() - 1)
