"""Checks that a command's output replaces none of its inputs."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath


def check_not_input(outputs: Iterable[FilePath], inputs: Iterable[FilePath | None]) -> None:
    """Refuse an output that is one of the inputs, or is in one that is a folder, under whatever name or link."""
    existing = {_identity(output): output for output in outputs if is_regular_file(output)}
    for given in filter(None, inputs) if existing else ():
        for identity in _identities(given):
            if identity in existing:
                output = existing[identity]
                raise FstmtError(f"{output} is one of the inputs, and writing would overwrite it; name another place")


def is_regular_file(path: FilePath) -> bool:
    """Whether writing there would replace something, as it would not for a pipe, a device or a new name."""
    return str(path) != "-" and Path(path).is_file()


def has_contents(path: FilePath) -> bool:
    return is_regular_file(path) and Path(path).stat().st_size > 0


def _identities(given: FilePath) -> Iterator[tuple[int, int]]:
    inside = (Path(folder, name) for folder, _, names in os.walk(given) for name in names)
    for path in inside if str(given) != "-" and Path(given).is_dir() else [given]:
        with suppress(OSError):  # its reader will report it
            yield _identity(path)


def _identity(path: FilePath) -> tuple[int, int]:
    status = os.fstat(0) if str(path) == "-" else Path(path).stat()
    return status.st_dev, status.st_ino
