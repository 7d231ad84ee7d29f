"""Recognisers' tokens that are not words, such as silences and noises, and escaping for words that look like them."""

import re
from functools import lru_cache
from urllib.parse import unquote

NO_WORD = ""

_NON_WORD = re.compile(
    r"""<[^<>]+> | \[[^\[\]]+\] | \+\+.+\+\+ | \{[A-Z_]+\} | %[A-Z]{2,} | %hesitation | \#0 | ⁇
    | \*(?:EPS|DELETE|eps)\* | !(?:NULL|SENT_START|SENT_END|ENTER|EXIT|SIL|sil)""",
    re.VERBOSE,
)
_VARIANT = re.compile(r"(?<=.)\(\d+\)\Z")  # word(2) is a second pronunciation
_NULL_SIGN = "@"
_SPACE = re.compile(r"\s", re.ASCII)
_SPACE_OR_PERCENT = re.compile(r"[\s%]", re.ASCII)


@lru_cache(maxsize=1 << 16)
def token_to_word(token: str) -> str:
    """The word that a token in a recogniser's file stands for, or NO_WORD."""
    if token.startswith("\\") and escape_word(word := unquote(token[1:])) == token:
        return word
    word = _VARIANT.sub("", token)
    return NO_WORD if _NON_WORD.fullmatch(word) else word


def slf_ctm_token_to_word(token: str) -> str:
    """`token_to_word` for SLF and CTM, in which @ is also a non-word."""
    return NO_WORD if token == _NULL_SIGN else token_to_word(token)


@lru_cache(maxsize=1 << 16)
def escape_word(word: str) -> str:
    """The token that `token_to_word` reads as this word. If needed, it gets a backslash, and spaces become %20."""
    bare = unquote(word.lstrip("\\")) if word.startswith("\\") else word
    if _SPACE.search(bare) or _NON_WORD.fullmatch(bare) or _VARIANT.search(bare) or bare == _NULL_SIGN:
        return "\\" + _SPACE_OR_PERCENT.sub(lambda found: f"%{ord(found[0]):02X}", word)
    return word
