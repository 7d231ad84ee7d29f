"""Words of software menus, in which an underscore marks the key to press: "_Open", "Sa_ve"."""

import re
from collections.abc import Iterable

_MARKED = re.compile(r"[^\W\d_]*_[^\W\d_]+").fullmatch
_LEAST_EVIDENCE = 20  # marked words that also occur unmarked


def is_marked(word: str) -> bool:
    """Whether the word consists of letters, with one underscore before one of them."""
    return "_" in word and bool(_MARKED(word))


def fold_mnemonic(word: str) -> str:
    """The word without its mark, in lower case."""
    return word.replace("_", "").lower()


def has_mnemonics(words: Iterable[str], known: set[str]) -> bool:
    """Whether underscores mostly mark keys in these words, rather than join names. `known` is in lower case."""
    occurs_unmarked = [fold_mnemonic(word) in known for word in words if is_marked(word)]
    return sum(occurs_unmarked) >= max(_LEAST_EVIDENCE, len(occurs_unmarked) / 2)
