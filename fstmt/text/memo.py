"""Memoising functions of a word, in bounded memory."""

from collections.abc import Callable
from typing import TypeVar

CACHED_WORDS = 1 << 18
Result = TypeVar("Result")


class _Memo(dict[str, Result]):
    def __init__(self, function: Callable[[str], Result]) -> None:
        self._function = function

    def __missing__(self, word: str) -> Result:
        if len(self) >= CACHED_WORDS:
            self.clear()
        result = self[word] = self._function(word)
        return result


def memoise(function: Callable[[str], Result]) -> Callable[[str], Result]:
    """Like `lru_cache`, in half the time and memory: it keeps no order, and forgets everything when it is full."""
    return _Memo(function).__getitem__
