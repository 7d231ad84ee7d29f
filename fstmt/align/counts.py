"""Expected link counts: what one round of EM hands to the next."""

from typing import NamedTuple

import numpy as np

from fstmt.align.grids import Shard
from fstmt.core.arrays import Floats, Ints, Longs
from fstmt.core.jit import kernel
from fstmt.core.table import VACANT, pair_key, pair_keys, slot_of


class WordPairs(NamedTuple):
    keys: Longs  # as made by `pair_key`
    counts: Floats

    @property
    def words(self) -> tuple[Longs, Longs]:
        return self.keys >> 32, self.keys & 0xFFFFFFFF

    def merged(self, source: Ints, target: Ints) -> "WordPairs":
        """The totals, in order of key, when each word is replaced by its entry in these tables."""
        first, second = self.words
        keys, numbers = np.unique(pair_keys(source[first], target[second]), return_inverse=True)
        return WordPairs(keys, np.bincount(numbers, self.counts).astype(np.float32))

    def above(self, count: float) -> "WordPairs":
        kept = np.flatnonzero(self.counts > count)
        return WordPairs(self.keys[kept], self.counts[kept])


class PairTable:
    """A hash table of counts that grows as needed."""

    slots: WordPairs
    size: int

    def __init__(self) -> None:
        self._clear(1)

    def add(self, pairs: WordPairs) -> None:
        needed = self.size + len(pairs.keys)
        if 3 * needed >= 2 * len(self.slots.keys):
            present = self.totals()
            self._clear(1 << (3 * needed // 2).bit_length())
            self.size = _add(*self.slots, *present)
        self.size += _add(*self.slots, *pairs)

    def totals(self) -> WordPairs:
        return self.slots.above(0)

    def _clear(self, slots: int) -> None:
        self.slots, self.size = WordPairs(np.full(slots, VACANT, np.int64), np.zeros(slots, np.float32)), 0


@kernel
def _add(table: Longs, totals: Floats, keys: Longs, counts: Floats) -> int:
    added = 0
    for index in range(len(keys)):
        slot = slot_of(table, keys[index])
        added += table[slot] == VACANT
        table[slot] = keys[index]
        totals[slot] += counts[index]
    return added


@kernel
def collect(shard: Shard, weights: Floats, cells: Longs) -> tuple[Longs, Floats]:
    """The word pair of each of these cells, and grids of just their weights, with sums in row 0 and column 0."""
    keys, grids = np.empty(len(cells), np.int64), np.zeros(len(weights), np.float32)
    source, target, pair = shard.source, shard.target, 0
    for index in range(len(cells)):
        cell = cells[index]
        while cell >= shard.starts[pair + 1]:
            pair += 1
        start, width = shard.starts[pair], target.offsets[pair + 1] - target.offsets[pair] + 1
        i = (cell - start) // width
        j = cell - start - i * width
        keys[index] = pair_key(source.values[source.offsets[pair] + i - 1], target.values[target.offsets[pair] + j - 1])
        grids[cell] = weights[cell]
        grids[cell - j] += weights[cell]
        grids[start + j] += weights[cell]
    return keys, grids
