"""Turning a translation's tokens into text: as the target corpus is written, but with copied text as it was typed."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

from fstmt.text.casing import capitalised, is_capitalised
from fstmt.text.language import Language, curly_apostrophes
from fstmt.text.spacing import Habits, Spacing, kinds_of
from fstmt.text.tokens import CASED_KINDS, WORD, WORD_KINDS

_USES_CAPITALS = 0.05  # a corpus with fewer lines that begin with one is taken to be lower-cased
Key = TypeVar("Key")


class SourceLine:
    """What a source line tells about its translation's looks. What few lines need is found lazily."""

    def __init__(self, language: Language, line: str) -> None:
        self.language, self.line, self.tokens = language, line, language.split(line)
        self.starts = language.casing.starts(self.tokens)
        self.truecased = language.casing.truecase(self.tokens, self.starts)

    @cached_property
    def kinds(self) -> list[str]:
        return kinds_of(self.tokens)

    @cached_property
    def attachments(self) -> list[bool]:
        return self.language.tokenizer.attachments(self.line)

    def shouts(self) -> bool:
        """Whether the line is in capitals by choice, unlike `I` or `NATO`."""
        if any(map(str.isalpha, filter(str.islower, self.tokens))):
            return False
        words = [token for token, kind in zip(self.tokens, self.kinds, strict=True) if kind in CASED_KINDS]
        usual = self.language.casing.usual
        return " ".join(words).isupper() and any(len(word) > 1 and usual(word) != word for word in words)

    def capitals(self, otherwise: bool) -> tuple[bool, bool]:
        """Whether the first sentence begins with a capital, and whether later ones do."""
        if not self.starts or self.language.casing.capital_share < _USES_CAPITALS:
            return otherwise, otherwise
        first, *later = [is_capitalised(self.tokens[start]) for start in self.starts]
        first = otherwise if first is None else first
        return first, True in later or (first and False not in later)

    @cached_property
    def habits(self) -> Habits:
        """Whether each kind of mark was typed against a word, on either side."""
        kinds = [WORD if kind in WORD_KINDS else kind for kind in self.kinds]
        habits = dict(zip(pairwise(kinds), self.attachments[1:], strict=True))
        return habits | {(WORD, WORD): False}


def _origins(copies: Iterable[Key], originals: Iterable[Key], shared: set[Key]) -> Iterator[tuple[int, int]]:
    """The position of each copy of a shared key, and of its original: those in order, and then the last one again."""
    places: dict[Key, deque[int]] = {key: deque() for key in shared}
    for origin, key in enumerate(originals):
        if key in shared:
            places[key].append(origin)
    for position, key in enumerate(copies):
        if key in shared:
            yield position, places[key].popleft() if len(places[key]) > 1 else places[key][0]


def restore(tokens: Sequence[str], target: Language, source: SourceLine) -> str:
    if not tokens:
        return ""
    kinds = kinds_of(tokens)
    words = _recased(tokens, kinds, target, source)
    if target.curly or ("’" in source.line and curly_apostrophes(source.line) > 0):
        words = _curled(words, kinds)
    if not target.casing.known.issuperset(tokens):
        _retype_copies(words, tokens, target, source)
    pieces = [""] * (2 * len(words) - 1)
    pieces[::2], pieces[1::2] = words, _gaps(tokens, kinds, target.spacing, source)
    return "".join(pieces)


def _recased(tokens: Sequence[str], kinds: list[str], target: Language, source: SourceLine) -> list[str]:
    words, share = list(tokens), target.casing.capital_share
    if share < _USES_CAPITALS:
        return words
    if source.shouts():
        return [word.upper() if kind in CASED_KINDS else word for word, kind in zip(words, kinds, strict=True)]
    capital, later_capitals = source.capitals(otherwise=share > 0.5)
    for start in target.casing.starts(tokens):
        if capital:
            words[start] = capitalised(words[start])
        capital = later_capitals
    return words


def _curled(words: list[str], kinds: list[str]) -> list[str]:
    curls = CASED_KINDS | {"'"} if kinds.count("'") == 1 and "'(" not in kinds else CASED_KINDS
    return [word.replace("'", "’") if kind in curls else word for word, kind in zip(words, kinds, strict=True)]


def _retype_copies(words: list[str], tokens: Sequence[str], target: Language, source: SourceLine) -> None:
    """A token of the source line that the target corpus lacks was copied through."""
    copied = set(source.truecased).intersection(tokens) - target.casing.known
    typed = source.language.tokenizer.split(source.line) if "’" in source.line else source.tokens
    for position, origin in _origins(tokens, source.truecased, copied):
        words[position] = typed[origin]


def _gaps(tokens: Sequence[str], kinds: list[str], spacing: Spacing, source: SourceLine) -> list[str]:
    """What goes between the tokens.

    Two tokens that are neighbours in the source line too keep their spacing, unless it is just the source language's
    custom and the target language has its own: `f(x)` stays, while `Zorg!` may become `Zorg !`.
    """
    try:
        seen = spacing.gaps
        gaps = [seen[left][right] for left, right in pairwise(kinds)]
    except KeyError:
        gaps = [" " * (not spacing.touches(left, right, source.habits)) for left, right in pairwise(kinds)]
    shared = set(pairwise(source.truecased)).intersection(pairwise(tokens))
    for position, origin in _origins(pairwise(tokens), pairwise(source.truecased), shared) if shared else ():
        touched = source.attachments[origin + 1]
        customary = source.language.spacing.seen(source.kinds[origin], source.kinds[origin + 1]) == touched
        if not customary or spacing.seen(kinds[position], kinds[position + 1]) is None:
            gaps[position] = " " * (not touched)
        if touched and not customary:
            _keep_apart(gaps, kinds, position, source, origin)
    return gaps


def _keep_apart(gaps: list[str], kinds: list[str], position: int, source: SourceLine, origin: int) -> None:
    """The marks in `/usr` or `:-(` are no punctuation, and cling to no word that they were typed apart from."""
    if position and kinds[position - 1] == WORD and not source.attachments[origin]:
        gaps[position - 1] = " "
    if kinds[position + 2 : position + 3] == [WORD] and not any(source.attachments[origin + 2 : origin + 3]):
        gaps[position + 1] = " "
