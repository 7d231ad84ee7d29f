"""Hashing, and a presized open-addressing table of 64-bit keys. Values go in arrays indexed by slot."""

import numpy as np

from fstmt.core.arrays import Array, Ints, Longs, long
from fstmt.core.jit import inline, kernel, routine

VACANT = -1  # the one value that a key cannot have
_LOW_HALF = 0xFFFFFFFF
_GOLDEN_RATIO = 0x9E3779B97F4A7C15 - 2**64


@inline
def mix_hash(seed: int, value: int) -> int:
    """Fold `value` into the hash `seed`. The result is never negative, and its low bits are as good as any."""
    product = (long(seed) * 0x2545F491 + long(value) + 1) * _GOLDEN_RATIO
    return (product ^ (product >> 32)) & 0x7FFFFFFFFFFFFFFF


@inline
def pair_key(high: int, low: int) -> int:
    """One key for two non-negative 32-bit numbers."""
    return long(high) << 32 | long(low)


def pair_keys(high: Array, low: Array) -> Longs:
    """`pair_key` for arrays."""
    return high.astype(np.int64) << 32 | low


@routine
def new_table(capacity: int) -> Longs:
    """An empty table with room for `capacity` keys."""
    size = 2
    while size <= capacity + capacity // 2:
        size *= 2
    return np.full(size, VACANT, np.int64)


@inline
def home_slot(table: Longs, key: int) -> int:
    """The slot where linear probing for `key` begins."""
    return mix_hash(0, key) & (len(table) - 1)


@inline
def find_slot(table: Longs, key: int) -> int:
    """The slot that holds `key`, or else the vacant one where it belongs. The table must not be full."""
    mask, slot = len(table) - 1, home_slot(table, key)
    while table[slot] != key and table[slot] != VACANT:
        slot = (slot + 1) & mask
    return slot


@inline
def add_key(table: Longs, key: int) -> bool:
    """Put `key` in the table. Returns whether it is new."""
    slot = find_slot(table, key)
    is_new = table[slot] == VACANT
    table[slot] = key
    return is_new


@kernel
def intern_rows(offsets: Longs, values: Ints) -> tuple[Ints, Longs]:
    """Number the distinct rows of a Ragged in order of appearance. Returns what `intern_keys` does, for rows."""
    rows, distinct = len(offsets) - 1, 0
    table, numbers, firsts = new_table(rows), np.empty(rows, np.int32), np.empty(rows, np.int64)
    for row in range(rows):
        start, end, key = offsets[row], offsets[row + 1], long(0)
        for position in range(start, end):
            key = mix_hash(key, values[position])
        # A slot holds the top of a row's hash, and its number.
        slot, hash_top = key & (len(table) - 1), key >> 32
        while table[slot] != VACANT:
            other = firsts[table[slot] & _LOW_HALF]
            if table[slot] >> 32 == hash_top and _spans_are_equal(
                values, start, end, offsets[other], offsets[other + 1]
            ):
                break
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] == VACANT:
            table[slot], firsts[distinct] = pair_key(hash_top, distinct), row
            distinct += 1
        numbers[row] = table[slot] & _LOW_HALF
    return numbers, firsts[:distinct]


@inline
def _spans_are_equal(values: Ints, start: int, end: int, other_start: int, other_end: int) -> bool:
    same = end - start == other_end - other_start
    for position in range(end - start if same else 0):
        same &= values[start + position] == values[other_start + position]
    return same


@kernel
def intern_keys(keys: Longs) -> tuple[Ints, Longs]:
    """Number the distinct keys in order of appearance. Returns each key's number and each number's first position."""
    table = new_table(len(keys))
    number_in = np.empty(len(table), np.int32)
    numbers = np.empty(len(keys), np.int32)
    firsts = np.empty(len(keys), np.int64)
    distinct = 0
    for position in range(len(keys)):
        slot = find_slot(table, keys[position])
        if table[slot] == VACANT:
            table[slot], number_in[slot], firsts[distinct] = keys[position], distinct, position
            distinct += 1
        numbers[position] = number_in[slot]
    return numbers, firsts[:distinct]
