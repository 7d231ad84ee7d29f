"""Words as strings of symbols: letters on the source side, and letters or spaced symbols on the target side."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from fstmt.core.errors import FstmtError

SPACE = "\xa0"  # the token for a space: all white space is read as one kind, so no other token holds this
_OVERRULING_SHARE = 0.9

_to_nfd = partial(unicodedata.normalize, "NFD")
_to_nfc = partial(unicodedata.normalize, "NFC")


def split_letters(line: str) -> list[str]:
    """Split a line into letters. Accents and the parts of a Hangul syllable count as letters, as they recur."""
    return list(_to_nfd(SPACE.join(line.split())))


@dataclass(frozen=True)
class Letters:
    """The tokeniser of a model that works on characters or phones."""

    alphabet: str  # of the source side
    symbols: dict[str, str] | None  # if targets are spaced: how each symbol is usually typed, by its decomposed form
    composed: bool  # otherwise: whether they are typed in NFC

    @staticmethod
    def learn(source_lines: Sequence[str], target_lines: Sequence[str], spaced: bool) -> "Letters":
        """`spaced` says whether targets are symbols with spaces between, unless nearly all of them show otherwise."""
        rows = [line.split() for line in target_lines if len(line.strip()) > 2]
        if spaced:
            spaced = sum(len(row) == 1 for row in rows) <= _OVERRULING_SHARE * len(rows)
        else:
            spaced = sum(max(map(len, row)) == 1 for row in rows) > _OVERRULING_SHARE * len(rows)
        typed = Counter(" ".join(target_lines).split())
        symbols = {_to_nfd(symbol): symbol for symbol, _ in reversed(typed.most_common())} if spaced else None
        composed = sum((word == _to_nfc(word)) - (word == _to_nfd(word)) for word in typed) >= 0
        return Letters(
            "".join(sorted({letter for line in source_lines for letter in split_letters(line)})), symbols, composed
        )

    def knows(self, word: str) -> bool:
        """Whether every letter of the word, in lower case, was seen in training."""
        return self._known.issuperset(split_letters(word.lower()))

    def source_tokens(self, line: str) -> list[str]:
        letters = split_letters(line)
        if self._known.issuperset(letters):
            return letters
        readings = {letter: self._find_known_form(letter) for letter in letters}
        if changed := sorted(letter for letter, reading in readings.items() if reading != letter):
            self._warn_once(changed)
        return list("".join(map(readings.__getitem__, letters)))

    def arc_tokens(self, label: str) -> list[str]:
        """The source tokens for an arc of a lattice."""
        if len(_to_nfc(label)) > 1 and any(not unicodedata.combining(letter) for letter in label[1:]):
            raise FstmtError(
                f"this model reads letters, but a lattice has the word {label!r}; give it a letter on each arc, "
                "or the text from `fstmt lattice best`"
            )
        return [SPACE] if label.isspace() else self.source_tokens(label)

    def target_tokens(self, line: str) -> list[str]:
        if self.symbols is None:
            return split_letters(line)
        return [self.symbols.get(symbol, symbol) for symbol in _to_nfd(line).split()]

    def restore(self, tokens: Sequence[str]) -> str:
        if self.symbols is not None:
            return " ".join(" ".join(tokens).split())
        text = " ".join("".join(tokens).split())
        return _to_nfc(text) if self.composed else text

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.alphabet)

    def _find_known_form(self, letter: str) -> str:
        """The letter in a case that the model knows. An unknown accent has no sound, but in a spelling it is kept."""
        for form in (letter, letter.lower(), letter.upper()):
            if self._known.issuperset(form):
                return form
        return "" if self.symbols is not None and unicodedata.combining(letter) else letter

    def _warn_once(self, letters: list[str]) -> None:
        if self.__dict__.setdefault("_first_unseen", letters) is letters:
            message = "the model has never seen %s; such letters are read in the other case, or without their accents"
            logging.getLogger(__name__).warning(message, " ".join(letters[:40]))
