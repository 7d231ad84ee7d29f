"""Errors that the user can put right. The command line prints them without a traceback."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any

_ENCODING_ADVICE = "name the file's encoding with --encoding"
# How the system says that it has no room for a mapped file, a thread's stack or a shared library.
_NO_MEMORY = (os.strerror(errno.ENOMEM), "can't start new thread", "failed to map segment")


class FstmtError(Exception):
    """Something is wrong with what the user asked for."""


class InputError(FstmtError):
    """Something is wrong inside one of the user's files. The message names the file and, if given, the line."""

    def __init__(self, file: str | PathLike[str], line: int | None, problem: str) -> None:
        name = "standard input" if str(file) == "-" else str(file)
        super().__init__(f"{name}: {problem}" if line is None else f"{name}, line {line}: {problem}")
        self._parts = file, line, problem

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self._parts


class EncodingError(InputError):
    """A file is not in the encoding that it is being read in. `advice` says how the user can name the right one."""

    def __init__(self, file: str | PathLike[str], line: int | None, encoding: str, advice: str = "") -> None:
        super().__init__(file, line, f"this is not {encoding} text; {advice or _ENCODING_ADVICE}")
        self.file, self.line, self.encoding = file, line, encoding


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether an error, or one that led to it, came from a lack of memory."""
    while error is not None and not isinstance(error, FstmtError):
        if isinstance(error, MemoryError) or any(sign in str(error) for sign in _NO_MEMORY):
            return True
        error = error.__cause__ or error.__context__
    return False


@contextmanager
def advise_on_encoding(advice: str) -> Iterator[None]:
    """Give other advice for the files read inside the block, as `--encoding` does not apply to them."""
    try:
        yield
    except EncodingError as error:
        raise EncodingError(error.file, error.line, error.encoding, advice) from None
