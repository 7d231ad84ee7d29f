"""Keeping a long input on disk, so that it can be checked first and worked on afterwards, even if it is a pipe."""

import pickle
import weakref
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Spool(Generic[Item]):
    """Items in a private temporary file, which can be read any number of times, by one loop at a time."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._file, self._count = TemporaryFile(), 0  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for item in items:
            pickle.dump(item, self._file)
            self._count += 1

    def __iter__(self) -> Iterator[Item]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))
