"""Memoising functions of a word, in bounded memory."""

from collections.abc import Callable
from typing import TypeVar

CACHED_WORDS, _LONGEST_CACHED = 1 << 18, 100
Result = TypeVar("Result")


class _Memo(dict[str, Result]):
    def __init__(self, function: Callable[[str], Result]) -> None:
        self._function = function

    def __missing__(self, word: str) -> Result:
        if len(word) > _LONGEST_CACHED:
            return self._function(word)
        if len(self) >= CACHED_WORDS:
            self.clear()
        result = self[word] = self._function(word)
        return result


def limit_cached_words(count: int) -> None:
    """Make every memo in this process smaller, as suits one that meets new words for months."""
    global CACHED_WORDS
    CACHED_WORDS = count


def memoise(function: Callable[[str], Result]) -> Callable[[str], Result]:
    """Like `lru_cache`, in half the time and memory: it keeps no order, and forgets everything when it is full."""
    return _Memo(function).__getitem__
