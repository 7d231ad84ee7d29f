"""Dates, with the month as a word or in digits. In digits, en puts the month first and gb the day."""

from functools import partial
from itertools import product

import pynini
from _common import DIGIT, in_any_case, table, words

from fstmt.grammar.numerals import NUMERALS, PAIRS, english

PLACE, PHRASES = "units", True

MONTHS = {
    "en": words("January February March April May June July August September October November December"),
    "es": words("enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre"),
    "fr": words("janvier février mars avril mai juin juillet août septembre octobre novembre décembre"),
    "de": words("Januar Februar März April Mai Juni Juli August September Oktober November Dezember"),
}
LENGTHS = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
DAYS = [(month, day) for month, length in enumerate(LENGTHS, 1) for day in range(1, length + 1)]
BEFORE_YEAR = {"en": [" , ", " "], "gb": [" ", " , "], "es": [" de ", " del "], "fr": [" "], "de": [" "]}
IRREGULAR = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth", "nine": "ninth"}


def ordinal(day: int) -> str:
    tens, hyphen, last = english(day).rpartition("-")
    return tens + hyphen + IRREGULAR.get(last, last.replace("ty", "tie").replace("lve", "lf") + "th")


def with_month_name(language: str, month: int, day: int) -> list[str]:
    """The ways to write a day, with the usual one first."""
    name = MONTHS.get(language, MONTHS["en"])[month - 1]
    if language == "es":
        return [f"{d} de {name}" for d in (day, "primero" if day == 1 else NUMERALS["es"].small(day))]
    if language == "fr":
        return [f"{d} {name}" for d in (["1er", "premier", 1] if day == 1 else [day, NUMERALS["fr"].small(day)])]
    if language == "de":
        return [f"{day}. {name}", f"{day} . {name}", f"{day} . {name.lower()}"]
    days = [day, f"{day}{ordinal(day)[-2:]}", ordinal(day)]
    forms = ["{name} {day}", "{day} {name}", "{day} of {name}"]
    forms[:2] = forms[1::-1] if language == "gb" else forms[:2]
    # In lower case, may and march are more often verbs.
    names = [name] if name in ("May", "March") else [name, name.lower()]
    return [form.format(name=name, day=day) for form, name, day in product(forms, names, days)]


def in_digits(language: str, month: int, day: int) -> list[str]:
    first, second, mark = (month, day, "/") if language == "en" else (day, month, "." if language == "de" else "/")
    return [f"{first:{a}}{mark}{second:{b}}{mark}" for a, b in product(["02", ""], repeat=2)]


def translated(source: str, target: str) -> pynini.Fst:
    def each(write) -> pynini.Fst:
        return table((text, write(target, *day)[0]) for day in DAYS for text in write(source, *day))

    year = pynini.cross(pynini.union(*BEFORE_YEAR[source]), BEFORE_YEAR[target][0]) + DIGIT**4
    return in_any_case((each(with_month_name) + year.ques | each(in_digits) + (DIGIT**4 | DIGIT**2)).optimize())


BRITISH = [tuple(language.replace("en", "gb") for language in pair) for pair in PAIRS]
grammar = {f"{source}-{target}": partial(translated, source, target) for source, target in PAIRS + BRITISH}
