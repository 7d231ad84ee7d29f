"""Rows of different lengths in two flat arrays: corpora, alignments, phrases."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Ints, Longs
from fstmt.core.hash_table import intern_keys, intern_rows, pair_keys
from fstmt.core.invariants import check_indices, check_offsets, require
from fstmt.core.jit import inline_view, kernel


class Ragged(NamedTuple):
    """Row i is `values[offsets[i]:offsets[i + 1]]`. Being a tuple, it has `size` in place of `len`."""

    offsets: Longs
    values: Ints

    def check_invariants(self) -> None:
        check_offsets(len(self.values), offsets=self.offsets)

    @staticmethod
    def from_lengths(lengths: Array | Sequence[int], values: Array) -> "Ragged":
        """Cut `values` into consecutive rows of these lengths."""
        return Ragged(lengths_to_offsets(lengths), np.ascontiguousarray(values, np.int32))

    @staticmethod
    def from_rows(rows: Sequence[Sequence[int]]) -> "Ragged":
        return Ragged.from_lengths([len(row) for row in rows], np.fromiter(chain.from_iterable(rows), np.int32))

    @staticmethod
    def concatenate(parts: Iterable["Ragged"]) -> "Ragged":
        """The rows of all the parts, one part after another."""
        parts = [Ragged.from_rows([]), *parts]
        lengths = np.concatenate([part.lengths for part in parts])
        return Ragged.from_lengths(lengths, np.concatenate([part.values for part in parts]))

    @property
    def size(self) -> int:
        """The number of rows."""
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
        """For each value, the index of its row."""
        return np.repeat(np.arange(self.size, dtype=np.int32), self.lengths)

    def slice(self, start: int, stop: int) -> "Ragged":
        """Rows `start:stop`, sharing this array's values."""
        offsets = self.offsets[start : stop + 1]
        return Ragged(offsets - offsets[0], self.values[offsets[0] : offsets[-1]])

    def take(self, rows: Array) -> "Ragged":
        """The rows picked by an array of indices or a mask."""
        return take_spans(self.values, self.offsets[:-1][rows], self.offsets[1:][rows])

    def mapped(self, table: Ints) -> "Ragged":
        """The same rows, with each value v replaced by `table[v]`."""
        return Ragged(self.offsets, table[self.values])

    def expanded(self, table: "Ragged") -> "Ragged":
        """The same rows, with each value v replaced by all the values of `table.row(v)`."""
        pieces = table.take(self.values)
        return Ragged(pieces.offsets[self.offsets], pieces.values)

    def framed(self, before: Sequence[int], after: Sequence[int]) -> "Ragged":
        """The same rows, each with `before` prepended and `after` appended."""
        offsets = self.offsets + (len(before) + len(after)) * np.arange(self.size + 1)
        values, is_own = np.empty(offsets[-1], np.int32), np.ones(offsets[-1], np.bool_)
        for edges, added, first in (offsets[:-1], before, 0), (offsets[1:], after, -len(after)):
            for distance, value in enumerate(added, first):
                values[edges + distance], is_own[edges + distance] = value, False
        values[is_own] = self.values
        return Ragged(offsets, values)

    def filtered(self, keep: Array) -> "Ragged":
        """The same rows with only the values marked in `keep`."""
        return Ragged(lengths_to_offsets(keep)[self.offsets], self.values[keep])


def check_rows(size: int, end: int, first: int = 0, **parts: Ragged) -> None:
    """Each stored part must have `size` rows, of values in `range(first, end)`."""
    for name, rows in parts.items():
        require(rows.size == size, name, f"has {rows.size:,} rows and not {size:,}")
        check_indices(end, first, **{name: rows.values})


def lengths_to_offsets(lengths: Array | Sequence[int]) -> Longs:
    """The running totals of `lengths`, starting with 0: one more than there are lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def concatenate_ranges(starts: Array, ends: Array) -> Longs:
    """`range(start, end)` for each pair, one after another."""
    offsets = lengths_to_offsets(ends - starts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], ends - starts)


def take_spans(values: Ints, starts: Array, ends: Array) -> Ragged:
    """A Ragged whose row i is a copy of `values[starts[i]:ends[i]]`."""
    offsets = lengths_to_offsets(ends - starts)
    return Ragged(
        offsets,
        _copy_spans(np.require(values, np.int32, ("C", "W")), np.require(starts, np.int64, ("C", "W")), offsets),
    )


@kernel
def _copy_spans(values: Ints, starts: Longs, offsets: Longs) -> Ints:
    copied = np.empty(offsets[-1], np.int32)
    for span in range(len(starts)):
        for position in range(offsets[span], offsets[span + 1]):
            copied[position] = values[starts[span] + position - offsets[span]]
    return copied


def stable_argsort(ids: Array) -> Longs:
    """A stable `argsort` of non-negative 32-bit numbers, done faster by sorting keys that include the index."""
    keys = ids.astype(np.int64) << 32
    keys |= np.arange(len(ids), dtype=np.uint32)
    keys.sort()
    keys &= 0xFFFFFFFF
    return keys


def find_sorted(table: Longs, keys: Longs) -> Longs:
    """Each key's index in a sorted table, or -1."""
    order, found = np.argsort(keys), np.full(len(keys), -1)  # sorted keys reach the table's memory in order
    if len(table):
        places = np.minimum(np.searchsorted(table, keys[order]), len(table) - 1)
        found[order] = np.where(table[places] == keys[order], places, -1)
    return found


def intern_parallel_rows(*sides: Ragged) -> tuple[Ints, Longs]:
    """Number the distinct rows in order of appearance, where rows are equal only if they are so on every side.

    Returns each row's number and each number's first row.
    """
    numbers, firsts = intern_rows(*sides[0])
    for side in sides[1:]:
        numbers, firsts = intern_keys(pair_keys(numbers, intern_rows(*side)[0]))
    return numbers, firsts


def rank_within_groups(groups: Array, costs: Array) -> Longs:
    """Each item's rank by cost among those of its group, from 0."""
    order = np.lexsort((costs, groups))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


@inline_view
def get_row(ragged: Ragged, index: int) -> Ints:
    """`Ragged.row` for compiled code."""
    return ragged.values[ragged.offsets[index] : ragged.offsets[index + 1]]
