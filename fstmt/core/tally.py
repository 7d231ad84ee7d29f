"""Counts of pairs of ids, added up over shards."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints, Longs
from fstmt.core.jit import kernel, prefetch
from fstmt.core.table import VACANT, home_slot, intern, pair_keys, slot_of

_LOOK_AHEAD = 8


class PairCounts(NamedTuple):
    keys: Longs  # as made by `pair_key`
    counts: Floats

    @staticmethod
    def of(keys: Longs, weights: Array | None = None) -> "PairCounts":
        """The total for each distinct key."""
        numbers, firsts = intern(keys)
        return PairCounts(keys[firsts], np.bincount(numbers, weights).astype(np.float32))

    @property
    def sides(self) -> tuple[Longs, Longs]:
        return self.keys >> 32, self.keys & 0xFFFFFFFF

    def merged(self, first: Ints, second: Ints, above: float) -> "PairCounts":
        """The totals `above` some count, in order of key, when each id is replaced by its entry in these tables."""
        ids = self.sides
        keys, counts = PairCounts.of(pair_keys(first[ids[0]], second[ids[1]]), self.counts).above(above)
        order = np.argsort(keys)
        return PairCounts(keys[order], counts[order])

    def above(self, count: float | Array) -> "PairCounts":
        kept = np.flatnonzero(self.counts > count)
        return PairCounts(self.keys[kept], self.counts[kept])


class Tally:
    """A hash table of counts that grows as needed."""

    slots: PairCounts
    size: int

    def __init__(self, parts: Iterable[PairCounts] = ()) -> None:
        self._clear(1)
        for part in parts:
            self.add(part)

    def add(self, pairs: PairCounts) -> None:
        needed = self.size + len(pairs.keys)
        if 3 * needed >= 2 * len(self.slots.keys):
            present = self.totals()
            self._clear(1 << (3 * needed // 2).bit_length())
            self.size = _visit(*self.slots, *present, True)
        self.size += _visit(*self.slots, *pairs, True)

    def totals(self) -> PairCounts:
        return self.slots.above(0)

    def counts_of(self, keys: Longs) -> Floats:
        counts = np.empty(len(keys), np.float32)
        _visit(*self.slots, keys, counts, False)
        return counts

    def _clear(self, slots: int) -> None:
        self.slots, self.size = PairCounts(np.full(slots, VACANT, np.int64), np.zeros(slots, np.float32)), 0


@kernel
def _visit(table: Longs, totals: Floats, keys: Longs, counts: Floats, adding: bool) -> int:
    """Add the keys' counts to the table, or else read them from it. Returns how many keys it lacked."""
    lacked = 0
    for index in range(len(keys)):
        coming = home_slot(table, keys[min(index + _LOOK_AHEAD, len(keys) - 1)])
        prefetch(table, coming)
        prefetch(totals, coming)
        slot = slot_of(table, keys[index])
        lacked += table[slot] == VACANT
        if adding:
            table[slot] = keys[index]
            totals[slot] += counts[index]
        else:
            counts[index] = totals[slot]
    return lacked
