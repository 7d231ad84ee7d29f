"""Checks that a command's output replaces none of its inputs."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath


def check_not_input(outputs: Iterable[FilePath], inputs: Iterable[FilePath | None]) -> None:
    """Refuse an output that is one of the inputs, or is in one that is a folder, under whatever name or link."""
    existing = {_get_file_id(output): output for output in outputs if is_regular_file(output)}
    for input_path in filter(None, inputs) if existing else ():
        for identity in _list_file_ids(input_path):
            if identity in existing:
                output = existing[identity]
                raise FstmtError(f"{output} is one of the inputs, and writing would overwrite it; name another place")


def is_regular_file(path: FilePath) -> bool:
    """Whether the path is an existing file, which writing would replace: not a pipe, a device or "-"."""
    return str(path) != "-" and Path(path).is_file()


def is_nonempty_file(path: FilePath) -> bool:
    return is_regular_file(path) and Path(path).stat().st_size > 0


def _list_file_ids(input_path: FilePath) -> Iterator[tuple[int, int]]:
    """The id of a file, or those of all the files under a folder."""
    inside = (Path(folder, name) for folder, _, names in os.walk(input_path) for name in names)
    for path in inside if str(input_path) != "-" and Path(input_path).is_dir() else [input_path]:
        with suppress(OSError):  # its reader will report it
            yield _get_file_id(path)


def _get_file_id(path: FilePath) -> tuple[int, int]:
    """The device and inode, which are the same for every name of a file."""
    status = os.fstat(0) if str(path) == "-" else Path(path).stat()
    return status.st_dev, status.st_ino
