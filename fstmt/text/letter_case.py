"""Changing the case of tokens, by the rules of the alphabet that a corpus shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from fstmt.text.apostrophes import GLOTTAL_STOP
from fstmt.text.memo import memoise
from fstmt.text.tokens import CASED_KINDS, classify_token

_DOTLESS_SHARE = 0.02  # of distinct words; a few Turkish names in another language stay far below this


@dataclass(frozen=True)
class LetterCase:
    """Unicode's case mappings, with the two tailorings below. Addresses and placeholders never change."""

    dotted_i: bool = False  # whether the pairs are İ i and I ı, as in Turkish and Azerbaijani
    caseless_initials: str = ""  # letters that pass a word's capital on to the next letter, as in ʻOhana

    @staticmethod
    def learn(words: Sequence[str]) -> "LetterCase":
        """`words` are a corpus's distinct tokens."""
        return LetterCase(sum("ı" in word or "İ" in word for word in words) > _DOTLESS_SHARE * len(words), GLOTTAL_STOP)

    def fold(self, token: str) -> str:
        """Write the token in lower case."""
        if token.islower() or classify_token(token) not in CASED_KINDS:
            return token
        return (token.replace("I", "ı") if self.dotted_i else token).replace("İ", "i").lower()

    def uppercase(self, word: str) -> str:
        return (word.replace("i", "İ") if self.dotted_i else word).upper()

    @cached_property
    def capitalise(self) -> Callable[[str], str]:
        """A function that writes a token as the first word of a sentence. `iPhone` stays as it is."""

        def capitalise(token: str) -> str:
            if not token.islower() or classify_token(token) not in CASED_KINDS:
                return token
            first = self._find_first_letter(token)
            capital = "İ" if self.dotted_i and token[first] == "i" else token[first].title()
            return token[:first] + capital + token[first + 1 :]

        return memoise(capitalise)

    @cached_property
    def is_capitalised(self) -> Callable[[str], bool | None]:
        """A test that gives None if a token begins with no cased letter, or never takes a capital, like `iPhone`."""

        def is_capitalised(token: str) -> bool | None:
            if token[self._find_first_letter(token)].isupper():
                return True
            return False if self.capitalise(token) != token else None

        return memoise(is_capitalised)

    def is_plain(self, token: str) -> bool:
        """Whether the token has no capital, except perhaps at the start of its hyphenated parts."""
        if token.islower():
            return True
        tails = "".join(part[1:] for part in token.lstrip(self.caseless_initials).split("-"))
        return tails == tails.lower()

    def _find_first_letter(self, token: str) -> int:
        return int(len(token) > 1 and token[0] in self.caseless_initials)
