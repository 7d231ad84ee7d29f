"""The fields of many lines at once, as spans of their bytes. A Python string for each would take most of the time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fstmt.core.arrays import Array, Bools, Doubles, Ints, Longs, long
from fstmt.core.jit import kernel
from fstmt.core.table import intern, mix

_TAB, _NEWLINE, _RETURN, _SPACE, _MINUS, _POINT, _ZERO = b"\t\n\r -.0"
_EXACT_DIGITS = 15  # so many make a whole number that a double holds exactly


@dataclass(frozen=True)
class Fields:
    data: Array  # UTF-8, ending in a line feed
    starts: Longs
    ends: Longs

    @staticmethod
    def of(lines: Sequence[str]) -> tuple["Fields", Longs]:
        """What ASCII white space parts, and offsets: line i has the fields `offsets[i]:offsets[i + 1]`."""
        data = np.frombuffer(bytearray("\n".join(["", *lines, ""]), "utf-8"), np.uint8)
        is_space = (data == _SPACE) | ((data >= _TAB) & (data <= _RETURN))
        edges = np.flatnonzero(is_space[1:] != is_space[:-1])
        fields = Fields(data, edges[::2] + 1, edges[1::2] + 1)
        return fields, np.searchsorted(fields.starts, np.flatnonzero(data == _NEWLINE))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int | np.integer) -> str:
        return self.data[self.starts[index] : self.ends[index]].tobytes().decode()

    def take(self, indices: Array) -> "Fields":
        return Fields(self.data, self.starts[indices], self.ends[indices])

    def start_with(self, prefix: str) -> Bools:
        found = self.ends - self.starts >= len(prefix)
        for offset, byte in enumerate(prefix.encode("ascii")):
            found &= self.data.take(self.starts + offset, mode="clip") == byte
        return found

    def count(self, mark: str) -> Longs:
        marks = np.flatnonzero(self.data == ord(mark))
        return marks.searchsorted(self.ends) - marks.searchsorted(self.starts)

    def partition(self, mark: str) -> tuple["Fields", "Fields"]:
        """What stands before each field's first `mark`, and after it."""
        cuts = np.empty(len(self), np.int64)
        _find(self.data, self.starts, self.ends, ord(mark), cuts)
        return Fields(self.data, self.starts, cuts), Fields(self.data, np.minimum(cuts + 1, self.ends), self.ends)

    def texts(self) -> list[str]:
        joined = np.empty((self.ends - self.starts).sum() + len(self), np.uint8)
        _copy_as_lines(self.data, self.starts, self.ends, joined)
        return joined.tobytes().decode().split("\n")[:-1]

    def distinct(self) -> tuple[list[str], Ints]:
        """The different texts in order of appearance, as told by a 63-bit hash, and each field's place among them."""
        hashes = np.empty(len(self), np.int64)
        _hash(self.data, self.starts, self.ends, hashes)
        places, firsts = intern(hashes)
        return self.take(firsts).texts(), places

    def decimals(self, most_points: int = 1) -> Doubles:
        """Numbers as plain as -12.5, and NaN for all else."""
        values = np.empty(len(self))
        _read_decimals(self.data, self.starts, self.ends, most_points, values)
        return values

    def numbers(self) -> Doubles:
        """What `float` makes of each field, or NaN."""
        values = self.decimals()
        if (others := np.isnan(values)).any():
            values[others] = list(map(float_or_nan, self.take(others).texts()))
        return values


def float_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


@kernel
def _copy_as_lines(data: Array, starts: Longs, ends: Longs, joined: Array) -> None:
    size = 0
    for field in range(len(starts)):
        for position in range(starts[field], ends[field] + 1):
            joined[size] = data[position] if position < ends[field] else _NEWLINE
            size += 1


@kernel
def _find(data: Array, starts: Longs, ends: Longs, mark: int, found: Longs) -> None:
    for field in range(len(starts)):
        position = starts[field]
        while position < ends[field] and data[position] != mark:
            position += 1
        found[field] = position


@kernel
def _hash(data: Array, starts: Longs, ends: Longs, hashes: Longs) -> None:
    for field in range(len(starts)):
        hashed = 0
        for position in range(starts[field], ends[field]):
            hashed = mix(hashed, data[position])
        hashes[field] = hashed


@kernel
def _read_decimals(data: Array, starts: Longs, ends: Longs, most_points: int, values: Doubles) -> None:
    """One division of two exact numbers rounds as `float` does."""
    for field in range(len(starts)):
        is_negative, is_plain = data[starts[field]] == _MINUS, True
        whole, digits, points, scale = 0, 0, 0, 1.0
        for position in range(starts[field] + is_negative, ends[field]):
            digit = long(data[position]) - _ZERO
            if 0 <= digit <= 9:
                whole, digits, scale = 10 * whole + digit, digits + 1, scale * (10 if points else 1)
            else:
                is_plain, points = is_plain and data[position] == _POINT, points + 1
        is_plain = is_plain and points <= most_points and 0 < digits <= _EXACT_DIGITS
        values[field] = (-whole if is_negative else whole) / scale if is_plain else np.nan
