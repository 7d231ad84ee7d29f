"""Reading numbers that were spoken as words, with the spellings of the bundled `numbers` grammar."""

import re

from fstmt.core.vocab import Vocab
from fstmt.grammar.numerals import LANGUAGES, NUMERALS, english

_PARTS = re.compile("[ -]")
_POINTS = {"en": ("point", "."), "es": ("coma", ","), "fr": ("virgule", ","), "de": ("komma", ",")}
# "Eleven thirty" is far more often a time of day, and 2005 is "two thousand and five".
_YEARS = (1100, 1200, *range(1300, 2000), *range(2010, 2100))
_MAX_LETTERS = 200  # more than any number has
_TYPICAL = range(2, 11)  # a vocabulary that has most of these in some language is taken to be in that language


class NumberReader:
    """One language's numbers below a million, with decimals, and English years such as "nineteen eighty four"."""

    def __init__(self, language: str) -> None:
        small, thousands, remainder = NUMERALS[language]
        tables = [
            {small(number): number for number in range(1000)},
            {thousands(number): 1000 * number for number in range(1, 1000)},
            {remainder(number): number for number in range(1000)},
        ]
        if language == "en":
            tables = list(map(_add_english_variants, tables))
            tables[0] |= {_spell_year(year): year for year in _YEARS}
        self._point, self._decimal_mark = _POINTS[language]
        self._words = {self._point, *(word for table in tables for text in table for word in _PARTS.split(text))}
        self._small, self._thousands, self._remainders = (
            {_PARTS.sub("", spelling): number for spelling, number in table.items()} for table in tables
        )

    @staticmethod
    def for_vocabulary(vocab: Vocab) -> "NumberReader | None":
        """The reader for the vocabulary's language, if there is one."""
        known = {name: sum(NUMERALS[name].small(number) in vocab for number in _TYPICAL) for name in LANGUAGES}
        language = max(known, key=known.__getitem__)
        return NumberReader(language) if 2 * known[language] > len(_TYPICAL) else None

    def is_part(self, word: str) -> bool:
        """Whether the word can be in a number."""
        return self._words.issuperset(_PARTS.split(word.lower())) or self.read([word]) is not None

    def read(self, words: list[str]) -> str | None:
        """The digits of the number that all the words spell together, if they do."""
        whole, point, decimals = " ".join(words).lower().partition(f" {self._point} ")
        if (number := self._read_whole(whole)) is None:
            return None
        # Decimals are spoken as one number, or digit by digit.
        parts = [self._read_whole(decimals)] * bool(point)
        parts = list(map(self._read_whole, decimals.split())) if None in parts else parts
        if any(part is None or part >= 1000 for part in parts):  # "two point five thousand" is not 2.5000
            return None
        return f"{number}{self._decimal_mark * bool(point)}{''.join(map(str, parts))}"

    def _read_whole(self, spoken: str) -> int | None:
        text = _PARTS.sub("", spoken)
        if text in self._small:
            return self._small[text]
        for cut in range(1, min(len(text), _MAX_LETTERS) + 1):
            if text[:cut] in self._thousands and text[cut:] in self._remainders:
                return self._thousands[text[:cut]] + self._remainders[text[cut:]]
        return None


def _add_english_variants(table: dict[str, int]) -> dict[str, int]:
    """The table with "a hundred" for "one hundred", and with and without "and"."""
    table = table | {re.sub("^one (?=hundred|thousand)", "a ", text): number for text, number in table.items()}
    return table | {text.replace(" and ", " "): number for text, number in table.items()}


def _spell_year(year: int) -> str:
    century, rest = divmod(year, 100)
    return f"{english(century)} {'hundred' if not rest else 'oh ' * (rest < 10) + english(rest)}"
