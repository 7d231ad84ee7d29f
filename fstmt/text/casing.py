"""Truecasing: writing each word as the corpus does in the middle of an ordinary sentence."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise

from fstmt.text.tokens import CACHED_WORDS, CASED_KINDS, kind_of

_SENTENCE_ENDS = frozenset([*".!?。！？؟।։።", "!!", "!!!", "??", "???"])
_MINOR_WORD = 3  # Title Case may leave words of up to this many letters in lower case


@dataclass(frozen=True)
class Casing:
    forms: list[str]  # the corpus's truecased tokens; of those that differ only in case, the usual one comes first
    abbreviations: list[str]  # a full stop after one of these ends no sentence
    capital_share: float  # of the lines that begin with a cased letter

    @staticmethod
    def learn(sentences: Sequence[list[str]]) -> "Casing":
        abbreviations = _learn_abbreviations(sentences)
        # A capital at the start of a sentence, or in a headline, says little about the word.
        ordinary, initial, headline = [], Counter[str](), Counter[str]()
        for tokens in sentences:
            if _looks_like_headline(tokens):
                headline.update(tokens)
            else:
                ordinary.append(tokens)
        starts = (tokens[start] for tokens in ordinary for start in sentence_starts(tokens, abbreviations))
        initial.update(token for token in starts if token[0].isupper())
        inner = Counter(chain.from_iterable(ordinary)) - initial
        ranked = sorted(
            {**inner, **initial, **headline},
            key=lambda form: (-inner[form], not form.islower(), -initial[form], form.isupper(), -headline[form], form),
        )
        usual = _usual_forms(ranked)
        forms = [form for form in ranked if inner[form] or usual[_folded(form)] == form]
        capitals = Counter(is_capitalised(tokens[0]) for tokens in sentences if tokens)
        return Casing(forms, sorted(abbreviations), capitals[True] / max(capitals[True] + capitals[False], 1))

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset(self.forms)

    @cached_property
    def usual(self) -> Callable[[str], str]:
        """A token's usual form. An unknown one keeps its own."""
        forms = _usual_forms(self.forms)
        return lru_cache(CACHED_WORDS)(lambda token: forms.get(_folded(token)) or token)

    @cached_property
    def _abbreviations(self) -> frozenset[str]:
        return frozenset(self.abbreviations)

    def starts(self, tokens: Sequence[str]) -> list[int]:
        return sentence_starts(tokens, self._abbreviations)

    def truecase(self, tokens: list[str], starts: list[int]) -> list[str]:
        if _looks_like_headline(tokens) and self._mostly_raised(tokens):
            return list(map(self.usual, tokens))
        known, usual = self.known, self.usual
        cased = tokens.copy() if known.issuperset(tokens) else [t if t in known else usual(t) for t in tokens]
        for start in starts:
            cased[start] = usual(tokens[start])
        return cased

    def _mostly_raised(self, tokens: list[str]) -> bool:
        """Whether the capitals are a style, and not those of a name or two."""
        raised = [not token.islower() for token in tokens[1:] if self.usual(token).islower()]
        return sum(raised) >= max(2, len(raised) / 2)


def sentence_starts(tokens: Sequence[str], abbreviations: Collection[str]) -> list[int]:
    """The position of each sentence's first word."""
    if tokens and tokens[0].isalpha() and _SENTENCE_ENDS.isdisjoint(tokens[:-1]):
        return [0]
    starts, waiting = [], True
    for position, token in enumerate(tokens):
        if waiting and _is_wordlike(token):
            starts.append(position)
            waiting = False
        elif token in _SENTENCE_ENDS and not waiting:
            before = tokens[position - 1]
            waiting = token != "." or not (before.lower() in abbreviations or _has_initials(before))
        elif token == ",":
            waiting = False
    return starts


def _is_wordlike(token: str) -> bool:
    """Placeholders stand for words; tags do not."""
    return any(map(str.isalnum, token)) and token[0] not in "<&"


def _has_initials(token: str) -> bool:
    return token[1:2] == "." and token[0].isalpha()


def is_capitalised(token: str) -> bool | None:
    """None if the token begins with no cased letter, or keeps its case wherever it stands, as `iPhone` does."""
    return True if token[0].isupper() else False if capitalised(token) != token else None


def capitalised(token: str) -> str:
    """The token as the first word of a sentence. `iPhone` and addresses stay as they are."""
    return token[0].title() + token[1:] if token.islower() and kind_of(token) in CASED_KINDS else token


def _folded(token: str) -> str:
    if token.islower() or kind_of(token) not in CASED_KINDS:
        return token
    return token.replace("İ", "i").lower()


def _usual_forms(ranked: list[str]) -> dict[str, str]:
    return {_folded(form): form for form in reversed(ranked)}


def _looks_like_headline(tokens: list[str]) -> bool:
    for token in tokens:
        if len(token) > _MINOR_WORD and token.islower():
            return False
    return sum(map(str.islower, tokens)) <= sum(token[0].isupper() for token in tokens)


def _learn_abbreviations(sentences: Sequence[list[str]]) -> set[str]:
    """The words whose full stop, inside a line, is more often than not followed by lower case."""
    votes = Counter[str]()
    for tokens in sentences:
        if "." in tokens[1:-1]:
            for (word, stop), following in zip(pairwise(tokens), tokens[2:], strict=False):
                if stop == ".":
                    votes[word.lower()] += following[0].islower() - following[0].isupper()
    return set(+votes)
