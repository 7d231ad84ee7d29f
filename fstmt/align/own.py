"""The links that a shard contributes to one round of EM, and that are left out when it is scored in the next."""

from typing import NamedTuple

import numpy as np

from fstmt.align.grids import Shard
from fstmt.core.arrays import Floats, Ints, Longs
from fstmt.core.jit import kernel
from fstmt.core.table import pair_key
from fstmt.core.tally import PairCounts


class OwnLinks(NamedTuple):
    cells: Ints
    weights: Floats

    @staticmethod
    def above(floor: float, weights: Floats) -> "OwnLinks":
        cells = np.flatnonzero(weights > floor)
        return OwnLinks(cells.astype(np.int32), weights[cells])

    def word_pairs(self, shard: Shard) -> PairCounts:
        return PairCounts.of(_locate(shard, self, np.zeros(0, np.float32)), self.weights)

    def grids(self, shard: Shard) -> Floats:
        """The weights in their cells, with sums in row 0 and column 0."""
        grids = np.zeros(shard.cells, np.float32)
        _locate(shard, self, grids)
        return grids


NO_LINKS = OwnLinks(np.zeros(0, np.int32), np.zeros(0, np.float32))


@kernel
def _locate(shard: Shard, links: OwnLinks, grids: Floats) -> Longs:
    """The word pair of each link. Its weight goes into `grids`, unless that is empty."""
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
