"""Errors in reading pairs that callers catch and handle."""

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath


class Unsuitable(InputError):
    """A valid file has no pairs in the wanted languages. A file that was found in a folder is then skipped."""

    def __init__(self, file: FilePath, line: int | None, problem: str) -> None:
        super().__init__(file, line, problem)
        self.problem = problem


class ChoiceNeeded(InputError):
    """A file is ambiguous, and the user must choose its columns or languages.

    The advice names an option of `train`. Commands without that option build their own message from `without_advice`.
    """

    def __init__(self, file: FilePath, line: int | None, problem: str, advice: str) -> None:
        super().__init__(file, line, f"{problem}; {advice}")
        self.without_advice = file, line, problem
