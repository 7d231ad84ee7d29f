"""Rows of different lengths in two flat arrays: corpora, alignments, phrases."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Ints, Longs
from fstmt.core.jit import kernel, viewer
from fstmt.core.table import intern, intern_rows, pair_keys


class Ragged(NamedTuple):
    """Row i is `values[offsets[i]:offsets[i + 1]]`. Being a tuple, it has `size` in place of `len`."""

    offsets: Longs
    values: Ints

    @staticmethod
    def from_lengths(lengths: Array | Sequence[int], values: Array) -> "Ragged":
        return Ragged(offsets_of(lengths), np.ascontiguousarray(values, np.int32))

    @staticmethod
    def from_rows(rows: Sequence[Sequence[int]]) -> "Ragged":
        return Ragged.from_lengths([len(row) for row in rows], np.fromiter(chain.from_iterable(rows), np.int32))

    @staticmethod
    def concatenate(parts: Iterable["Ragged"]) -> "Ragged":
        parts = [Ragged.from_rows([]), *parts]
        lengths = np.concatenate([part.lengths for part in parts])
        return Ragged.from_lengths(lengths, np.concatenate([part.values for part in parts]))

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Longs:
        return np.diff(self.offsets)

    def row(self, index: int) -> Ints:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def to_lists(self) -> list[list[int]]:
        values = self.values.tolist()
        return [values[start:end] for start, end in pairwise(self.offsets.tolist())]

    def owners(self) -> Ints:
        """The row that each value is in."""
        return np.repeat(np.arange(self.size, dtype=np.int32), self.lengths)

    def slice(self, start: int, stop: int) -> "Ragged":
        offsets = self.offsets[start : stop + 1]
        return Ragged(offsets - offsets[0], self.values[offsets[0] : offsets[-1]])

    def take(self, rows: Array) -> "Ragged":
        """The rows picked by an array of indices or a mask."""
        return spans_of(self.values, self.offsets[:-1][rows], self.offsets[1:][rows])

    def mapped(self, table: Ints) -> "Ragged":
        return Ragged(self.offsets, table[self.values])

    def expanded(self, table: "Ragged") -> "Ragged":
        """The same rows, with each value replaced by all of that row of `table`."""
        pieces = table.take(self.values)
        return Ragged(pieces.offsets[self.offsets], pieces.values)

    def framed(self, before: Sequence[int], after: Sequence[int]) -> "Ragged":
        """The same rows, each with these values added at its two ends."""
        offsets = self.offsets + (len(before) + len(after)) * np.arange(self.size + 1)
        values, is_own = np.empty(offsets[-1], np.int32), np.ones(offsets[-1], np.bool_)
        for edges, added, first in (offsets[:-1], before, 0), (offsets[1:], after, -len(after)):
            for distance, value in enumerate(added, first):
                values[edges + distance], is_own[edges + distance] = value, False
        values[is_own] = self.values
        return Ragged(offsets, values)

    def filtered(self, keep: Array) -> "Ragged":
        """The same rows with only the values marked in `keep`."""
        return Ragged(offsets_of(keep)[self.offsets], self.values[keep])


def offsets_of(lengths: Array | Sequence[int]) -> Longs:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: Array, ends: Array) -> Longs:
    """`range(start, end)` for each pair, one after another."""
    offsets = offsets_of(ends - starts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], ends - starts)


def spans_of(values: Ints, starts: Array, ends: Array) -> Ragged:
    offsets = offsets_of(ends - starts)
    return Ragged(
        offsets,
        _copy_spans(np.require(values, np.int32, ("C", "W")), np.require(starts, np.int64, ("C", "W")), offsets),
    )


@kernel
def _copy_spans(values: Ints, starts: Longs, offsets: Longs) -> Ints:
    copied = np.empty(offsets[-1], np.int32)
    for span in range(len(starts)):
        for place in range(offsets[span], offsets[span + 1]):
            copied[place] = values[starts[span] + place - offsets[span]]
    return copied


def order_by(ids: Array) -> Longs:
    """A stable `argsort` of non-negative 32-bit numbers. Sorting them with their places attached is far quicker."""
    keys = ids.astype(np.int64) << 32
    keys |= np.arange(len(ids), dtype=np.uint32)
    keys.sort()
    keys &= 0xFFFFFFFF
    return keys


def distinct_rows(*sides: Ragged) -> tuple[Ints, Longs]:
    """A number for each row, shared by the rows that are equal on every side; and each number's first row."""
    numbers, firsts = intern_rows(*sides[0])
    for side in sides[1:]:
        numbers, firsts = intern(pair_keys(numbers, intern_rows(*side)[0]))
    return numbers, firsts


def ranks_within(groups: Array, costs: Array) -> Longs:
    """Each item's rank by cost among those of its group, from 0."""
    order = np.lexsort((costs, groups))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


@viewer
def row_of(ragged: Ragged, index: int) -> Ints:
    """`Ragged.row` for compiled code."""
    return ragged.values[ragged.offsets[index] : ragged.offsets[index + 1]]
