"""What recognisers write that is not a word, and how to write a word that looks like that."""

import re
from functools import lru_cache
from urllib.parse import unquote

NO_WORD = ""

_NON_WORD = re.compile(
    r"""<[^<>]+> | \[[^\[\]]+\] | \+\+.+\+\+ | \{[A-Z_]+\} | %[A-Z]{2,} | %hesitation | \#0
    | \*(?:EPS|DELETE|eps)\* | !(?:NULL|SENT_START|SENT_END|ENTER|EXIT|SIL|sil)""",
    re.VERBOSE,
)
_VARIANT = re.compile(r"(?<=.)\(\d+\)\Z")  # word(2) is a second pronunciation
_NULL_SIGN = "@"
_SPACE = re.compile(r"\s", re.ASCII)
_SPACE_OR_PERCENT = re.compile(r"[\s%]", re.ASCII)


@lru_cache(maxsize=1 << 16)
def plain_word(token: str) -> str:
    """The word that a token in a recogniser's file stands for, or NO_WORD."""
    if token.startswith("\\") and protected(word := unquote(token[1:])) == token:
        return word
    word = _VARIANT.sub("", token)
    return NO_WORD if _NON_WORD.fullmatch(word) else word


def timed_word(token: str) -> str:
    """`plain_word` for SLF and CTM, in which @ is no word either."""
    return NO_WORD if token == _NULL_SIGN else plain_word(token)


@lru_cache(maxsize=1 << 16)
def protected(word: str) -> str:
    """A token that `plain_word` reads as this word. Where it must, it gets a backslash, and spaces become %20."""
    bare = unquote(word.lstrip("\\")) if word.startswith("\\") else word
    if _SPACE.search(bare) or _NON_WORD.fullmatch(bare) or _VARIANT.search(bare) or bare == _NULL_SIGN:
        return "\\" + _SPACE_OR_PERCENT.sub(lambda found: f"%{ord(found[0]):02X}", word)
    return word
