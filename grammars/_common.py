"""Pieces that the bundled grammars share. They work on bytes, so any text passes."""

from collections.abc import Iterable

import pynini
from pynini.lib import byte, pynutil

ANYTHING = byte.BYTE.star.optimize()
LETTERS = pynini.difference(byte.BYTE, " ").optimize().star  # any part of one word
DIGIT = byte.DIGIT
WORD_START, WORD_END = pynini.union("[BOS]", " "), pynini.union("[EOS]", " ")


def one_of(texts: Iterable[str]) -> pynini.Fst:
    return pynini.string_map(map(pynini.escape, texts)).optimize()


def table(pairs: Iterable[tuple[str, str]]) -> pynini.Fst:
    """Reads a whole text before it writes. `string_map` does the same, several times more slowly."""
    rows = (pynutil.delete(pynini.escape(a)).concat(pynutil.insert(pynini.escape(b))) for a, b in pairs)
    return pynini.union(*rows).optimize()


def costing(fst: pynini.Fst, cost: float) -> pynini.Fst:
    return fst + pynini.accep("", weight=cost)


def with_capitals(pairs: Iterable[tuple[str, str]]) -> pynini.Fst:
    return table(each for a, b in pairs for each in ((a, b), (a.capitalize(), b.capitalize())))


def in_any_case(fst: pynini.Fst, *others: tuple[str, str]) -> pynini.Fst:
    """The same machine, which also reads a capital for any small letter, and the first of each pair for the second."""
    capitals = [(letter.upper(), letter) for letter in "abcdefghijklmnopqrstuvwxyzáéíóúûäöü"]
    respellings = pynini.string_map([*capitals, ("SS", "ß"), ("ss", "ß"), ("\u2010", "-"), ("\u2011", "-"), *others])
    return (byte.BYTE | respellings).star.optimize() @ fst


def words(text: str) -> list[str]:
    return text.split()
