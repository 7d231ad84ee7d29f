"""What each of a recogniser's symbols spells, be it a letter, a word piece, a delimiter or the blank."""

import unicodedata
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import regex

from fstmt.core.arrays import Ints
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged

BLANK = 0

_BLANK_NAME = regex.compile(r"[<\[](?:pad|blk|blank|ctc_blank|eps|epsilon|b)[>\]]|ε?", regex.IGNORECASE)
_BARE_BLANKS = ("-", "_")  # torchaudio's and others', in the first or the last place
_SPECIAL = regex.compile(r"<(?!space>).+>|\[.+\]", regex.IGNORECASE)
_WORD_START = ("▁", "Ġ", " ")
_CONTINUATION = "##"
_NOT_LETTER = regex.compile(r"[^\p{L}\p{M}\p{N}']+")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")

# How a symbol stands to the word before it. One of a script that has no spaces may equally go on with it or not.
CONTINUES, STARTS, EITHER = range(3)


def fold_spelling(text: str) -> str:
    """The text in lower case and with plain apostrophes, as symbols and words are compared."""
    return unicodedata.normalize("NFC", text).replace("İ", "i").replace("’", "'").lower()


def encode_letters(texts: Sequence[str]) -> Ragged:
    """Each text's code points."""
    return Ragged.from_lengths(list(map(len, texts)), np.frombuffer("".join(texts).encode("utf-32-le"), "<u4"))


class Symbols(NamedTuple):
    """A recogniser's symbols, which the search numbers anew from BLANK.

    Every special symbol, such as `<unk>`, counts as the blank. A delimiter or a mark starts a word and has no letters.
    """

    names: tuple[str, ...]  # in the order of a matrix's columns
    numbers: Ints  # the search's, for each name
    names_blank: bool  # if not, a matrix may have a further column for the blank
    is_wordpiece: bool
    spellings: list[str]  # for each of the search's symbols
    boundaries: list[int]

    @staticmethod
    def from_names(names: Sequence[str]) -> "Symbols":
        blanks = {column for column, name in enumerate(names) if _BLANK_NAME.fullmatch(name)}
        silent = blanks | {column for column, name in enumerate(names) if _SPECIAL.fullmatch(name)}
        if names and not silent:
            silent = {column for column in (0, len(names) - 1) if names[column] in _BARE_BLANKS}
        is_spoken = np.array([column not in silent for column in range(len(names))])
        is_wordpiece = any(name.startswith(_CONTINUATION) and name.strip("#") for name in names)
        pieces = [("", CONTINUES), *(_parse_symbol(name, is_wordpiece) for name in compress(names, is_spoken))]
        spellings, boundaries = [letters for letters, _ in pieces], [boundary for _, boundary in pieces]
        if not any(spellings):
            raise FstmtError("none of the symbols is a letter or a word piece")
        numbers = np.where(is_spoken, np.cumsum(is_spoken), BLANK).astype(np.int32)
        return Symbols(tuple(names), numbers, bool(blanks), is_wordpiece, spellings, boundaries)


def _parse_symbol(name: str, is_wordpiece: bool) -> tuple[str, int]:
    """A symbol's letters, and how it stands to the word before it."""
    letters = "" if name.lower() == "<space>" else _NOT_LETTER.sub("", fold_spelling(name.removeprefix("Ġ")))
    if not letters or name.startswith(_WORD_START):
        return letters, STARTS
    if _UNSPACED.match(letters):
        return letters, EITHER
    return letters, STARTS if is_wordpiece and not name.startswith((_CONTINUATION, "'")) else CONTINUES
