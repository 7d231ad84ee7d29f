"""Unpacking compressed files, and refusing those that unpack to far more than real data does."""

import bz2
import gzip
import io
import lzma
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from fstmt.core.errors import InputError

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
MAX_EXPANSION = 100  # text and lattices unpack to 3 to 10 times their size, and XML to about 30
FREE_BYTES, FREE_LINES = 500_000, 100_000  # any file may unpack to this much
FREE_MARKUP_BYTES, FREE_ARRAY_BYTES = 4_000_000, 16_000_000  # likewise in ZIP files, whose bytes are less work
_TMX_LINES = 4  # for each packed byte, and not one, as a unit may have a dozen lines that are the same in all
_BLOCK_BYTES = 1 << 16
_PACKED_BLOCK_BYTES = 1 << 12


class ExpansionError(InputError):
    """A compressed file unpacks to too much."""


def open_compressed(name: str | Path, open_packed: Callable[[], Any]) -> io.BufferedReader:
    """A file's contents, unpacked as its suffix says. Reading raises InputError if they are too large."""
    return io.BufferedReader(_Unpacker(name, open_packed), _BLOCK_BYTES)


def measure_archive(name: str | Path, archive: ZipFile, free_bytes: int = FREE_MARKUP_BYTES) -> int:
    """A ZIP file's unpacked size, which is refused if it is too large. No member gives more than it says it has."""
    assert archive.fp
    packed_bytes = archive.fp.seek(0, os.SEEK_END)
    if (unpacked := sum(member.file_size for member in archive.infolist())) > max(
        MAX_EXPANSION * packed_bytes, free_bytes
    ):
        advice = "split it, or save it without compression"
        raise ExpansionError(
            name, None, f"it unpacks to more than the limit of {MAX_EXPANSION} times its size; {advice}"
        )
    return unpacked


class _SmallReads(io.BufferedReader):
    """Counts the bytes taken, and gives few at a time, so that the count keeps in step with what they unpack to."""

    taken = 0

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(min(size, _PACKED_BLOCK_BYTES) if size else size)
        self.taken += len(data)
        return data


class _Unpacker(io.RawIOBase):
    """Unpacks a file. Once it grows faster than the limits allow, the whole is measured before any more is given out.

    So a real file is unpacked only once, and one that is too large is refused before its rows fill the memory.
    """

    _packed: _SmallReads | None = None

    def __init__(self, name: str | Path, open_packed: Callable[[], Any]) -> None:
        self._name, self._open_packed, self._unpack = name, open_packed, OPENERS[Path(name).suffix.lower()]
        self._packed = _SmallReads(open_packed())
        self._stream = self._unpack(self._packed)
        self._bytes = self._lines = 0
        self._is_watched = self._packed.seekable()  # a pipe has no size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def close(self) -> None:
        if self._packed:
            self._packed.close()
        super().close()

    def readinto(self, buffer: Any) -> int:
        assert self._packed
        data = self._stream.read1(len(buffer))
        self._bytes, self._lines = self._bytes + len(data), self._lines + data.count(b"\n")
        if self._is_watched and (self._bytes > MAX_EXPANSION * self._packed.taken or self._lines > self._packed.taken):
            self._check_whole_file()
            self._is_watched = False
        buffer[: len(data)] = data
        return len(data)

    def _check_whole_file(self) -> None:
        with self._open_packed() as packed:
            size, unpacked, lines = packed.seek(0, os.SEEK_END), 0, 0
            max_lines = max(size * (_TMX_LINES if Path(self._name).stem.lower().endswith(".tmx") else 1), FREE_LINES)
            packed.seek(0)
            with self._unpack(packed) as stream:
                while block := stream.read(_BLOCK_BYTES):
                    unpacked, lines = unpacked + len(block), lines + block.count(b"\n")
                    if unpacked > max(MAX_EXPANSION * size, FREE_BYTES):
                        raise self._refuse(f"{MAX_EXPANSION} times its size")
                    if lines > max_lines:
                        raise self._refuse(f"{max_lines:,} lines for a file of its size")

    def _refuse(self, limit: str) -> InputError:
        return ExpansionError(
            self._name, None, f"it unpacks to more than the limit of {limit}; unpack it first to use it"
        )
