"""Counts of pairs of ids, added up over shards."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints, Longs
from fstmt.core.hash_table import VACANT, find_slot, home_slot, intern_keys, pair_keys
from fstmt.core.jit import kernel, prefetch

_LOOK_AHEAD = 8


class PairCounts(NamedTuple):
    """Counts of pairs of ids, as parallel arrays of keys and counts."""

    keys: Longs  # as made by `pair_key`
    counts: Floats

    @staticmethod
    def of(keys: Longs, weights: Array | None = None) -> "PairCounts":
        """Count each distinct key, in order of appearance. With `weights`, each occurrence counts for its weight."""
        numbers, firsts = intern_keys(keys)
        return PairCounts(keys[firsts], np.bincount(numbers, weights).astype(np.float32))

    @property
    def sides(self) -> tuple[Longs, Longs]:
        """The first ids and the second ids of the pairs."""
        return self.keys >> 32, self.keys & 0xFFFFFFFF

    def merged(self, first: Ints, second: Ints, above: float) -> "PairCounts":
        """Map the two ids through the tables `first` and `second`, and total. Keeps totals over `above`, by key."""
        ids = self.sides
        keys, counts = PairCounts.of(pair_keys(first[ids[0]], second[ids[1]]), self.counts).above(above)
        order = np.argsort(keys)
        return PairCounts(keys[order], counts[order])

    def above(self, count: float | Array) -> "PairCounts":
        """The pairs whose counts exceed `count`."""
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
        """Add these counts to the totals."""
        needed = self.size + len(pairs.keys)
        if 3 * needed >= 2 * len(self.slots.keys):
            present = self.totals()
            self._clear(1 << (3 * needed // 2).bit_length())
            self.size = _add_or_look_up(*self.slots, *present, True)
        self.size += _add_or_look_up(*self.slots, *pairs, True)

    def totals(self) -> PairCounts:
        """The pairs that have a positive total, in no particular order."""
        return self.slots.above(0)

    def counts_of(self, keys: Longs) -> Floats:
        """The total of each key, or 0 if it is absent."""
        counts = np.empty(len(keys), np.float32)
        _add_or_look_up(*self.slots, keys, counts, False)
        return counts

    def _clear(self, slots: int) -> None:
        self.slots, self.size = PairCounts(np.full(slots, VACANT, np.int64), np.zeros(slots, np.float32)), 0


@kernel
def _add_or_look_up(table: Longs, totals: Floats, keys: Longs, counts: Floats, adding: bool) -> int:
    """Add the keys' counts to the table, or else read them from it. Returns how many keys it lacked."""
    missing = 0
    for index in range(len(keys)):
        upcoming = home_slot(table, keys[min(index + _LOOK_AHEAD, len(keys) - 1)])
        prefetch(table, upcoming)
        prefetch(totals, upcoming)
        slot = find_slot(table, keys[index])
        missing += table[slot] == VACANT
        if adding:
            table[slot] = keys[index]
            totals[slot] += counts[index]
        else:
            counts[index] = totals[slot]
    return missing
