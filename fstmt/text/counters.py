"""The placeholder that holds the count of a plural message.

`%d files` alone cannot tell a model whether to write `%d pliki` or `%d plików`. So the model learns from `2 files` and
`2 pliki`, and reads the placeholder as a number that selects the form that is wanted.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from fstmt.text.placeholders import Code, Formats, split_placeholders

is_integer_placeholder = re.compile(
    r"#|%[\d$.'lhzj]*(?:[diufg]|<PRI\w+>)|\W*(?:n|num\w*|\w*count)\W*[ds]?", re.IGNORECASE
).fullmatch
_is_placeholder = re.compile(r"%(?!%)\S+|[$#]?\{.*\}").fullmatch
_ONE = re.compile(r"(?<![^\s(])(?:one|an?|1)(?= )", re.IGNORECASE)


class Count(NamedTuple):
    """A placeholder, and the number that it is read as."""

    placeholder: str
    earlier: int  # how many with the same text precede it
    number: int


def find_count(text: str, other: str, formats: Formats, number: int) -> Count | None:
    """The count of a msgid or msgid_plural: the placeholder nearest before a word that the `other` one lacks."""
    found = list(_locate_placeholders(text, formats))
    candidates = [each for each in found if is_integer_placeholder(each[1])] or found
    if not candidates:
        return None
    shared = set(other.split())
    changes = [word.start() for word in re.finditer(r"\S+", text) if word[0] not in shared and word[0][0].isalpha()]
    gaps = [(change - start, start, code) for start, code in candidates for change in changes[:20] if change > start]
    start, code = min(gaps)[1:] if gaps else candidates[0]
    return Count(code, sum(place < start and each == code for place, each in found), number)


def make_countable(singular: str, plural: str, formats: Formats) -> str | None:
    """The singular with all the plural's placeholders: `%d file` for `One file`. None if a count has no place in it."""
    wanted = [code for _, code in _locate_placeholders(plural, formats)]
    held = Counter(code for _, code in _locate_placeholders(singular, formats))
    if held.total() >= len(wanted):
        return singular
    count = next(iter(Counter(wanted) - held))
    attempts = (singular[: one.start()] + count + singular[one.end() :] for one in _ONE.finditer(singular))
    fitting = [text for text in attempts if [code for _, code in _locate_placeholders(text, formats)] == wanted]
    return min(fitting, key=lambda text: abs(text.rindex(count) - plural.rindex(count)), default=None)


def write_count(text: str, count: Count, formats: Formats) -> str | None:
    """The text with the number in the place of the placeholder; None if it has none, or it touches a word."""
    starts = [start for start, code in _locate_placeholders(text, formats) if code == count.placeholder]
    if len(starts) <= count.earlier:
        return None
    before, after = text[: starts[count.earlier]], text[starts[count.earlier] + len(count.placeholder) :]
    return None if (before[-1:] + after[:1]).strip().isalnum() else f"{before}{count.number}{after}"


def _locate_placeholders(text: str, formats: Formats) -> Iterator[tuple[int, str]]:
    start = 0
    for piece in split_placeholders(text, formats):
        if isinstance(piece, Code) and _is_placeholder(piece.text):
            yield start, piece.text
        start += len(piece.text if isinstance(piece, Code) else piece)
