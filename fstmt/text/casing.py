"""Truecasing: writing each word as the corpus does in the middle of an ordinary sentence."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf

from fstmt.text.memo import memoised
from fstmt.text.tokens import CASED_KINDS, kind_of

SENTENCE_ENDS = frozenset([*".!?。！？؟।։።", "!!", "!!!", "??", "???"])
_MINOR_WORD = 3  # Title Case may leave words of up to this many letters in lower case


@dataclass(frozen=True)
class Casing:
    forms: list[str]  # the corpus's truecased tokens; of those that differ only in case, the usual one comes first
    abbreviations: list[str]  # a full stop after one of these ends no sentence
    capital_share: float  # of the lines that begin with a cased letter

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset(self.forms)

    @cached_property
    def usual(self) -> Callable[[str], str]:
        """A token's usual form. An unknown one keeps its own."""
        forms = _usual_forms(self.forms)
        return memoised(lambda token: forms.get(_folded(token)) or token)

    @cached_property
    def _abbreviations(self) -> frozenset[str]:
        return frozenset(self.abbreviations)

    def starts(self, tokens: Sequence[str]) -> list[int]:
        return sentence_starts(tokens, self._abbreviations)

    def inner(self, token: str) -> str:
        """A token's form inside an ordinary sentence."""
        return token if token in self.known else self.usual(token)

    def truecased(self, tokens: list[str]) -> list[str]:
        return self.truecase(tokens, self.starts(tokens))

    def truecase(self, tokens: list[str], starts: list[int]) -> list[str]:
        if _looks_like_headline(tokens) and self._mostly_raised(tokens):
            return list(map(self.usual, tokens))
        cased = tokens.copy() if self.known.issuperset(tokens) else list(map(self.inner, tokens))
        for start in starts:
            cased[start] = self.usual(tokens[start])
        return cased

    def _mostly_raised(self, tokens: list[str]) -> bool:
        """Whether the capitals are a style, and not those of a name or two."""
        raised = [not token.islower() for token in tokens[1:] if self.usual(token).islower()]
        return sum(raised) >= max(2, len(raised) / 2)


def sentence_starts(tokens: Sequence[str], abbreviations: Collection[str]) -> list[int]:
    """The position of each sentence's first word."""
    if tokens and is_wordlike(tokens[0]) and SENTENCE_ENDS.isdisjoint(tokens[:-1]):
        return [0]
    starts, waiting = [], True
    for position, token in enumerate(tokens):
        if waiting and is_wordlike(token):
            starts.append(position)
            waiting = False
        elif token in SENTENCE_ENDS and not waiting:
            before = tokens[position - 1]
            waiting = token != "." or not (before.lower() in abbreviations or _has_initials(before))
        elif token == ",":
            waiting = False
    return starts


@memoised
def is_wordlike(token: str) -> bool:
    """Placeholders stand for words; tags do not."""
    return any(map(str.isalnum, token)) and token[0] not in "<&"


def _has_initials(token: str) -> bool:
    return token[1:2] == "." and token[0].isalpha()


@memoised
def is_capitalised(token: str) -> bool | None:
    """None if the token begins with no cased letter, or keeps its case wherever it stands, as `iPhone` does."""
    return True if token[0].isupper() else False if capitalised(token) != token else None


@memoised
def capitalised(token: str) -> str:
    """The token as the first word of a sentence. `iPhone` and addresses stay as they are."""
    return token[0].title() + token[1:] if token.islower() and kind_of(token) in CASED_KINDS else token


def _folded(token: str) -> str:
    if token.islower() or kind_of(token) not in CASED_KINDS:
        return token
    return token.replace("İ", "i").lower()


def _usual_forms(ranked: list[str]) -> dict[str, str]:
    return {_folded(form): form for form in reversed(ranked)}


def truecased_forms(inner: Counter[str], initial: Counter[str], headline: Counter[str]) -> list[str]:
    """`Casing.forms`, from how often each form is inside a sentence, a capital that begins one, or in a headline."""
    ranked = sorted(
        {**inner, **initial, **headline},
        key=lambda form: (-inner[form], not form.islower(), -initial[form], form.isupper(), -headline[form], form),
    )
    usual = _usual_forms(ranked)
    return [form for form in ranked if inner[form] or usual[_folded(form)] == form]


@memoised
def lower_case_evidence(token: str) -> float:
    """A line looks like a headline unless this adds up to more than zero."""
    return inf if len(token) > _MINOR_WORD and token.islower() else token.islower() - token[0].isupper()


def _looks_like_headline(tokens: list[str]) -> bool:
    return inf not in map(lower_case_evidence, tokens) and sum(map(lower_case_evidence, tokens)) <= 0
