"""Splitting many lines into fields and parsing them in bulk, with no Python string for each field."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fstmt.core.arrays import Array, Bools, Doubles, Ints, Longs, long
from fstmt.core.hash_table import intern_keys, mix_hash
from fstmt.core.jit import kernel

_TAB, _NEWLINE, _RETURN, _SPACE, _MINUS, _POINT, _ZERO = b"\t\n\r -.0"
_EXACT_DIGITS = 15  # a double holds any whole number of this many digits exactly


@dataclass(frozen=True)
class Fields:
    """A sequence of strings held as byte spans: field i is `data[starts[i]:ends[i]]`."""

    data: Array  # UTF-8, ending in a line feed
    starts: Longs
    ends: Longs

    @staticmethod
    def of(lines: Sequence[str]) -> tuple["Fields", Longs]:
        """Split lines at ASCII white space. Line i has the fields `offsets[i]:offsets[i + 1]` of the two results."""
        data = np.frombuffer(bytearray("\n".join(["", *lines, ""]), "utf-8"), np.uint8)
        is_space = (data == _SPACE) | ((data >= _TAB) & (data <= _RETURN))
        boundaries = np.flatnonzero(is_space[1:] != is_space[:-1])
        fields = Fields(data, boundaries[::2] + 1, boundaries[1::2] + 1)
        return fields, np.searchsorted(fields.starts, np.flatnonzero(data == _NEWLINE))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int | np.integer) -> str:
        return self.data[self.starts[index] : self.ends[index]].tobytes().decode()

    def take(self, indices: Array) -> "Fields":
        """The fields picked by an array of indices or a mask."""
        return Fields(self.data, self.starts[indices], self.ends[indices])

    def start_with(self, prefix: str) -> Bools:
        """Which fields start with the ASCII `prefix`."""
        found = self.ends - self.starts >= len(prefix)
        for offset, byte in enumerate(prefix.encode("ascii")):
            found &= self.data.take(self.starts + offset, mode="clip") == byte
        return found

    def count(self, mark: str) -> Longs:
        """How often the ASCII character `mark` occurs in each field."""
        marks = np.flatnonzero(self.data == ord(mark))
        return marks.searchsorted(self.ends) - marks.searchsorted(self.starts)

    def partition(self, mark: str) -> tuple["Fields", "Fields"]:
        """Split each field at its first `mark`, as `str.partition` does: the parts before, and the parts after."""
        cuts = np.empty(len(self), np.int64)
        _find_byte(self.data, self.starts, self.ends, ord(mark), cuts)
        return Fields(self.data, self.starts, cuts), Fields(self.data, np.minimum(cuts + 1, self.ends), self.ends)

    def texts(self) -> list[str]:
        """Each field as a string."""
        joined = np.empty((self.ends - self.starts).sum() + len(self), np.uint8)
        _copy_as_lines(self.data, self.starts, self.ends, joined)
        return joined.tobytes().decode().split("\n")[:-1]

    def distinct(self) -> tuple[list[str], Ints]:
        """The distinct strings in order of appearance, compared by 63-bit hash, and each field's index in them."""
        hashes = np.empty(len(self), np.int64)
        _hash_fields(self.data, self.starts, self.ends, hashes)
        numbers, firsts = intern_keys(hashes)
        return self.take(firsts).texts(), numbers

    def decimals(self, most_points: int = 1) -> Doubles:
        """Parse fields such as -12.5, of up to 15 digits and `most_points` points. Any other field gives NaN."""
        values = np.empty(len(self))
        _parse_decimals(self.data, self.starts, self.ends, most_points, values)
        return values

    def numbers(self) -> Doubles:
        """Parse each field as `float` does, with NaN where that fails."""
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
    """Copy the fields into `joined`, each followed by a line feed."""
    size = 0
    for field in range(len(starts)):
        for position in range(starts[field], ends[field] + 1):
            joined[size] = data[position] if position < ends[field] else _NEWLINE
            size += 1


@kernel
def _find_byte(data: Array, starts: Longs, ends: Longs, mark: int, found: Longs) -> None:
    """Write the position of each field's first `mark`, or else its end, to `found`."""
    for field in range(len(starts)):
        position = starts[field]
        while position < ends[field] and data[position] != mark:
            position += 1
        found[field] = position


@kernel
def _hash_fields(data: Array, starts: Longs, ends: Longs, hashes: Longs) -> None:
    for field in range(len(starts)):
        hashed = 0
        for position in range(starts[field], ends[field]):
            hashed = mix_hash(hashed, data[position])
        hashes[field] = hashed


@kernel
def _parse_decimals(data: Array, starts: Longs, ends: Longs, most_points: int, values: Doubles) -> None:
    """The kernel of `Fields.decimals`. It divides two exact numbers once, so it rounds just as `float` does."""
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
