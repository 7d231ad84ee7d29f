"""What a translation must keep of a number: its digits, and the signs and neighbours that give it its value."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import regex

MOST_SPELLED = 12  # a larger number is never written in words
BRACKETS = dict.fromkeys("([（［", 1) | dict.fromkeys(")]）］", -1)  # with what each adds to the depth

has_digit = re.compile(r"\d").search
_is_syntax = re.compile(r"[%{}<>\\|]|^[$@#&]\w").search
_is_address = re.compile(r"\w@\w|://|^www\.|^mailto:").search
_THOUSANDS_MARK = re.compile(r"(?<=\d)[,.](?=\d{3}(?!\d))")
_CURRENCY_WORD = r"(?i:d[oó]l+ar|euro|pound|pence|penn[yi]|(?:cent|franc|buck)s?\b|yen|yuan|peso|rupee)"


class Quantity(NamedTuple):
    """A number in a sentence, with its sign, its currency, and the numbers that it is grouped with."""

    start: int
    end: int
    counts_things: bool  # whether it is a bare number before an ordinary word, as in "3 dogs"


def compute_signature(token: str) -> str:
    """What a token's translation must have too: all of a placeholder or an address, the digits of a number, or "".

    A bracket counts too, in either width, or a translation could lose one of a pair.
    """
    if token.isalpha():
        return ""
    if token in BRACKETS:
        return unicodedata.normalize("NFKC", token)
    if _is_syntax(token) or _is_currency(token) or _is_address(token):
        return token
    runs = re.findall(r"\d+", _THOUSANDS_MARK.sub("", token))
    return " ".join(run if run.isascii() else "".join(str(int(digit)) for digit in run) for run in runs)


def is_quantity(signature: str) -> bool:
    """Whether a signature is that of something which a word may mean too: a number, a currency, or per cent."""
    return signature == "%" or signature[:1].isdigit() or _is_currency(signature)


def _is_currency(token: str) -> bool:
    return len(token) == 1 and unicodedata.category(token) == "Sc"


def find_quantities(sentence: str) -> Iterator[Quantity]:
    """Find such spans as `3`, `£3`, `-5 °C`, `3 100 250` and `20 x 30`."""
    for found in _compile_quantity().finditer(sentence):
        yield Quantity(found.start(), found.end(), found["counted"] is not None and found[0].isdecimal())


@cache
def _compile_quantity() -> regex.Pattern[str]:
    # A percentage with decimals is left to the model, which may know the target language's decimal mark.
    return regex.compile(
        rf"""
        (?P<label> (?<= \S \s \p{{Lu}} \w* \.? \s | \A \p{{Lu}}{{3}} \s ) )?
        (?: (?<![\w)]) [-+−±~\#§] )?
        (?: (?: \b [A-Z]{{1,2}} (?=\$) )? \p{{Sc}} \s? -? | \( (?= \d++ \) \s? \d ) | (?<! [A-Za-z\d] [-.,:/]? ) )
        \d++ (?: (?: [.,'’\s] | \s? [x×*/+=:–−-] \s? | \s? \( (?= \d++ \) ) | \) \s? ) \d++ )*+
        (?: \s? (?: \p{{Sc}} (?!\s?\d) | ° [CF]?\b | ° | (?<! [.,] \d+ \s? ) [%‰] ) )?
        (?(label) | (?P<counted> (?= \s (?! {_CURRENCY_WORD} ) [\p{{Ll}}\p{{Lo}}] \p{{L}}{{2}} ) )? )
        """,
        regex.VERBOSE,
    )
