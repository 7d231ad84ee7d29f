"""What a user demands of a printed line."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from fstmt.core.errors import FstmtError

MAX_REQUIRED, MAX_PHRASE_CHARACTERS = 50, 1000
_LARGEST_LIMIT = 2**60  # the search adds to limits in 64 bits, which sys.maxsize would overflow
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Constraints:
    """Conditions that the search meets for a whole line. If it cannot, the line is blank and has a warning.

    Phrases match whole words. Case does not matter, but a required phrase is printed with the capitals that it has.
    """

    require: Sequence[str] = ()  # phrases that must all occur; one string is one phrase
    forbid: Sequence[str] = ()  # phrases that must not
    max_chars: int | None = None
    max_words: int | None = None  # white space parts words
    vocabulary: Collection[str] | None = None  # the only words allowed, besides numbers, marks and fixed terms
    regex: str | None = None  # must match the whole line

    def __post_init__(self) -> None:
        for name in ("require", "forbid"):
            if getattr(self, name) != ():
                object.__setattr__(self, name, _check_phrases(getattr(self, name), name))
        if len(self.require) > MAX_REQUIRED:
            raise FstmtError(f"a line may require up to {MAX_REQUIRED} phrases, not {len(self.require):,}")
        for name in ("max_chars", "max_words"):
            limit = getattr(self, name)
            if limit is not None and (isinstance(limit, bool) or not isinstance(limit, Integral) or int(limit) < 1):
                raise FstmtError(f"{name} must be a whole number above 0, not {limit!r}")
            if limit is not None:
                object.__setattr__(self, name, min(int(limit), _LARGEST_LIMIT))
        if self.vocabulary is not None and not isinstance(self.vocabulary, frozenset):
            object.__setattr__(self, "vocabulary", frozenset(_check_strings(self.vocabulary, "vocabulary")))
        if self.regex is not None:
            from fstmt.grammar.patterns import compile_pattern

            if not isinstance(self.regex, str):
                raise FstmtError(f"regex must be a string, not {self.regex!r}")
            compile_pattern(self.regex)

    def __bool__(self) -> bool:
        """Whether anything is demanded."""
        return bool(self.require) or self.restricts_words

    @property
    def count(self) -> int:
        """How many separate conditions there are."""
        others = self.forbid or None, self.max_chars, self.max_words, self.vocabulary, self.regex
        return len(self.require) + sum(each is not None for each in others)

    @property
    def restricts_words(self) -> bool:
        """Whether leaving a word out might help to meet them."""
        return bool(self.forbid) or self.has_length_limit or self.vocabulary is not None or self.regex is not None

    @property
    def only_bans_words(self) -> bool:
        """Whether some words are banned, while nothing could need the line to be shorter."""
        return self.restricts_words and not self.has_length_limit and self.regex is None

    @property
    def has_length_limit(self) -> bool:
        return bool(self.max_chars or self.max_words)


NO_CONSTRAINTS = Constraints()
GivenConstraints = Constraints | Sequence[Constraints | None] | None  # for all inputs, or for each


def check_constraints(given: Any) -> GivenConstraints:
    """What a user gave as constraints, with a collection of them as a tuple."""
    if given is None or isinstance(given, Constraints):
        return given or None
    items = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str | dict) else (given,)
    for item in items:
        if not (item is None or isinstance(item, Constraints)):
            raise FstmtError(f"constraints are a fstmt.Constraints, or a list of one for each input, not {item!r}")
    return items


def check_shared_constraints(given: Any) -> Constraints:
    """What a user gave for a task that takes no list of constraints."""
    if isinstance(checked := check_constraints(given), Sequence):
        raise FstmtError("give one fstmt.Constraints here, and not a list of them")
    return checked or NO_CONSTRAINTS


def _check_strings(given: Any, name: str) -> list[str]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for item in items:
        if not isinstance(item, str) or _SURROGATE.search(item):
            raise FstmtError(f"{name} takes text, not {item!r}")
    return items


def _check_phrases(given: Any, name: str) -> tuple[str, ...]:
    """The distinct phrases, in NFC and with single spaces."""
    phrases = [unicodedata.normalize("NFC", " ".join(phrase.split())) for phrase in _check_strings(given, name)]
    if not all(0 < len(phrase) <= MAX_PHRASE_CHARACTERS for phrase in phrases):
        raise FstmtError(f"a phrase to {name} must have from 1 to {MAX_PHRASE_CHARACTERS:,} characters")
    return tuple(dict.fromkeys(phrases))
