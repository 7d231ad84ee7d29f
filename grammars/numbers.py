"""Numbers. en-fr and the like translate words into words, and digits into digits with the other language's marks.

en-digits and digits-en, and the same for the other languages, go between words and digits.
"""

from functools import partial

import pynini
from _common import DIGIT, costing, in_any_case, table

from fstmt.grammar.numerals import LANGUAGES, NUMERALS, PAIRS

PLACE, PHRASES = "units", True
NUMBERS = True

# Between thousands, and before decimals. The French gap is a no-break space, which keeps the number one word.
MARKS = {"en": (",", "."), "es": (".", ","), "fr": ("\u202f", ","), "de": (".", ",")}
# How else a language's numbers are typed.
RESPELLINGS = {"en": [(" and ", " "), ("one hundred", "a hundred")]}
HYPHENS = [("-", " "), ("\u2010", " "), ("\u2011", " "), (" ", "-")]  # as in vingt-et-un and twenty one


def in_words(source: str, target: str) -> pynini.Fst:
    def each(part: int, first: int) -> pynini.Fst:
        spell, respell = NUMERALS[source][part], NUMERALS[target][part]
        pairs = {spell(number): respell(number) for number in range(first, 1000)}
        for old, new in RESPELLINGS.get(source, []):
            pairs = {text.replace(old, new): other for text, other in pairs.items()} | pairs
        return table(pairs.items())

    return each(0, 0) | each(1, 1) + each(2, 0)


def in_digits(source: str, target: str) -> pynini.Fst:
    (group, point), (new_group, new_point) = MARKS[source], MARKS[target]
    groups = pynini.cross(pynini.union(group, " ", "\xa0") if source == "fr" else group, new_group) + DIGIT**3
    whole = DIGIT.plus | pynini.difference(DIGIT, "0") + DIGIT ** (0, 2) + groups.plus
    return whole + (pynini.cross(point, new_point) + DIGIT.plus).ques


def translated(source: str, target: str) -> pynini.Fst:
    # "One" is more often an article or a pronoun, and agrees with its noun: the model knows better.
    ones = pynini.union(*(NUMERALS[language].small(1) for language in LANGUAGES))
    words = in_words(source, target).optimize()
    others = pynini.difference(pynini.project(words, "input").optimize(), ones.optimize()) @ words
    return in_any_case((others | costing(ones @ words, 3)).optimize(), *HYPHENS) | in_digits(source, target).optimize()


def to_digits(language: str) -> pynini.Fst:
    return in_any_case(in_words(language, "digits").optimize(), *HYPHENS)


grammar = {f"{source}-{target}": partial(translated, source, target) for source, target in PAIRS}
for language in LANGUAGES:
    grammar[f"{language}-digits"] = partial(to_digits, language)
    grammar[f"digits-{language}"] = partial(in_words, "digits", language)
