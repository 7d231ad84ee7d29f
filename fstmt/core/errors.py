"""Errors that the user can put right. The command line prints them without a traceback."""

from os import PathLike
from typing import Any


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
