"""The errors of reading pairs that a caller may want to handle, and not only print."""

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath


class Unsuitable(InputError):
    """A sound file that has no pairs in the wanted languages. It is skipped if it was only found in a folder."""

    def __init__(self, file: FilePath, line: int | None, problem: str) -> None:
        super().__init__(file, line, problem)
        self.problem = problem


class ChoiceNeeded(InputError):
    """A file that can be read in several ways. The advice names an option, which not every command has."""

    def __init__(self, file: FilePath, line: int | None, problem: str, advice: str) -> None:
        super().__init__(file, line, f"{problem}; {advice}")
        self.without_advice = file, line, problem
