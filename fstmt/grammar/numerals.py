"""The whole numbers below a million, spelled in English, Spanish, French and German."""

from collections.abc import Callable
from typing import NamedTuple

_EN_SMALL = str.split("""
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen
""")
_EN_TENS = str.split("twenty thirty forty fifty sixty seventy eighty ninety")
_ES_SMALL = str.split("""
    cero uno dos tres cuatro cinco seis siete ocho nueve diez once doce trece catorce quince dieciséis diecisiete
    dieciocho diecinueve veinte veintiuno veintidós veintitrés veinticuatro veinticinco veintiséis veintisiete
    veintiocho veintinueve
""")
_ES_TENS = str.split("treinta cuarenta cincuenta sesenta setenta ochenta noventa")
_ES_HUNDREDS = str.split("""
    ciento doscientos trescientos cuatrocientos quinientos seiscientos setecientos ochocientos novecientos
""")
_FR_SMALL = str.split("""
    zéro un deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze seize dix-sept dix-huit
    dix-neuf
""")
_FR_TENS = ["vingt", "trente", "quarante", "cinquante", "soixante"]
_DE_SMALL = str.split("""
    null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn fünfzehn sechzehn siebzehn
    achtzehn neunzehn
""")
_DE_TENS = str.split("zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig")


def english(number: int) -> str:
    hundreds, rest = divmod(number, 100)
    if hundreds:
        return f"{english(hundreds)} hundred" + f" and {english(rest)}" * bool(rest)
    tens, units = divmod(number, 10)
    return _EN_SMALL[number] if number < 20 else _EN_TENS[tens - 2] + f"-{_EN_SMALL[units]}" * bool(units)


def spanish(number: int) -> str:
    hundreds, rest = divmod(number, 100)
    if hundreds:
        return "cien" if number == 100 else _ES_HUNDREDS[hundreds - 1] + f" {spanish(rest)}" * bool(rest)
    tens, units = divmod(number, 10)
    return _ES_SMALL[number] if number < 30 else _ES_TENS[tens - 3] + f" y {_ES_SMALL[units]}" * bool(units)


def french(number: int) -> str:
    hundreds, rest = divmod(number, 100)
    if hundreds:
        head = "cent" if hundreds == 1 else f"{french(hundreds)} cent" + "s" * (not rest)
        return head + f" {french(rest)}" * bool(rest)
    if number < 20:
        return _FR_SMALL[number]
    if number >= 80:
        return "quatre-vingts" if number == 80 else f"quatre-vingt-{french(number - 80)}"
    tens = min(number // 10, 6)
    rest = number - 10 * tens
    return _FR_TENS[tens - 2] + ((" et " if rest in (1, 11) else "-") + french(rest)) * bool(rest)


def german(number: int) -> str:
    hundreds, rest = divmod(number, 100)
    if hundreds:
        return f"{_german_count(hundreds)}hundert" + german(rest) * bool(rest)
    tens, units = divmod(number, 10)
    return _DE_SMALL[number] if number < 20 else f"{_german_count(units)}und" * bool(units) + _DE_TENS[tens - 2]


def _german_count(number: int) -> str:
    return german(number).removesuffix("s") if number % 100 == 1 else german(number)


def _spanish_thousands(number: int) -> str:
    count = spanish(number).replace("veintiuno", "veintiún").replace("uno", "un")
    return "mil" if number == 1 else f"{count} mil"


def _french_thousands(number: int) -> str:
    return "mille" if number == 1 else french(number).replace("cents", "cent").replace("vingts", "vingt") + " mille"


class Numerals(NamedTuple):
    small: Callable[[int], str]  # below a thousand
    thousands: Callable[[int], str]  # so many thousand
    remainder: Callable[[int], str]  # what follows the thousands: 0 to 999


def _unless_zero(spell: Callable[[int], str]) -> Callable[[int], str]:
    return lambda number: spell(number) * bool(number)


NUMERALS = {
    "en": Numerals(
        english, lambda n: f"{english(n)} thousand", _unless_zero(lambda n: " and" * (n < 100) + f" {english(n)}")
    ),
    "es": Numerals(spanish, _spanish_thousands, _unless_zero(lambda n: f" {spanish(n)}")),
    "fr": Numerals(french, _french_thousands, _unless_zero(lambda n: f" {french(n)}")),
    "de": Numerals(german, lambda n: f"{_german_count(n)}tausend", _unless_zero(german)),
    "digits": Numerals(str, str, "{:03}".format),
}
LANGUAGES = ["en", "es", "fr", "de"]
PAIRS = [pair for other in LANGUAGES[1:] for pair in (("en", other), (other, "en"))]
