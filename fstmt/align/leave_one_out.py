"""Leave-one-out counts: the links that a shard adds in one EM iteration are subtracted when it is next scored."""

from typing import NamedTuple

import numpy as np

from fstmt.align.grids import Shard
from fstmt.core.arrays import Floats, Ints, Longs
from fstmt.core.hash_table import pair_key
from fstmt.core.jit import kernel
from fstmt.core.tally import PairCounts


class OwnLinks(NamedTuple):
    """The expected links that one shard contributed to the counts: a sparse array of cells and their weights."""

    cells: Ints
    weights: Floats

    @staticmethod
    def above(min_weight: float, weights: Floats) -> "OwnLinks":
        """The links of the cells whose weight exceeds `min_weight`."""
        cells = np.flatnonzero(weights > min_weight)
        return OwnLinks(cells.astype(np.int32), weights[cells])

    def count_word_pairs(self, shard: Shard) -> PairCounts:
        """The links' weights as counts of (source word, target word) pairs."""
        return PairCounts.of(_locate_links(shard, self, np.zeros(0, np.float32)), self.weights)

    def to_grids(self, shard: Shard) -> Floats:
        """The weights in their cells, with each word's total in its cell of row 0 or column 0."""
        grids = np.zeros(shard.cells, np.float32)
        _locate_links(shard, self, grids)
        return grids


NO_LINKS = OwnLinks(np.zeros(0, np.int32), np.zeros(0, np.float32))


@kernel
def _locate_links(shard: Shard, links: OwnLinks, grids: Floats) -> Longs:
    """The key of each link's word pair. Also writes the weights and their totals into `grids`, unless that is empty."""
    keys = np.empty(len(links.cells), np.int64)
    source, target, pair = shard.source, shard.target, 0
    for index in range(len(keys)):
        cell, weight = links.cells[index], links.weights[index]
        while cell >= shard.starts[pair + 1]:
            pair += 1
        start, width = shard.starts[pair], target.offsets[pair + 1] - target.offsets[pair] + 1
        i = np.uint32(cell - start) // np.uint32(width)
        j = cell - start - i * width
        keys[index] = pair_key(source.values[source.offsets[pair] + i - 1], target.values[target.offsets[pair] + j - 1])
        if len(grids):
            grids[cell] = weight
            grids[cell - j] += weight
            grids[start + j] += weight
    return keys
