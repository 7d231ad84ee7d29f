"""Truecasing: writing each word as the corpus does in the middle of an ordinary sentence."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf

from fstmt.core.invariants import require
from fstmt.text.letter_case import LetterCase
from fstmt.text.memo import memoise
from fstmt.text.tokens import NUMBER, classify_token

SENTENCE_ENDS = frozenset([*".!?。！？؟।։።", "!!", "!!!", "??", "???"])
CLAUSE_MARKS = frozenset(":-–—|•")  # a capital after one of these says as little as one that begins a sentence
_MINOR_WORD = 3  # Title Case may leave words of up to this many letters in lower case


@dataclass(frozen=True)
class Casing:
    """A truecaser. A headline is a line in Title Case or in capitals."""

    forms: list[str]  # the corpus's truecased tokens; of those that differ only in case, the usual one comes first
    abbreviations: list[str]  # in lower case; a full stop after one of these ends no sentence
    capital_share: float  # of the lines that begin with a cased letter
    letter_case: LetterCase = field(default_factory=LetterCase)
    revision: int = 1  # 2 tells `Word` from `WORD` at the start of a sentence and in headlines, and knows clauses

    def check_invariants(self) -> None:
        require(all(self.forms), "forms", "have an empty word")

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset(self.forms)

    @cached_property
    def abbreviation_set(self) -> frozenset[str]:
        return frozenset(self.abbreviations)

    @cached_property
    def get_usual_form(self) -> Callable[[str], str]:
        """A function from a token to the commonest form that differs from it only in case, or else to itself."""
        return self._index_forms(self.forms, str)

    @cached_property
    def _get_plain_form(self) -> Callable[[str], str]:
        """Like `get_usual_form`, but it gives a form such as `WORD` or `iPhone` only if there is no other."""
        if self.revision == 1:
            return self.get_usual_form
        return self._index_forms(list(filter(self.letter_case.is_plain, self.forms)), self.get_usual_form)

    def _index_forms(self, ranked: list[str], fall_back: Callable[[str], str]) -> Callable[[str], str]:
        fold, dotted_i = self.letter_case.fold, self.letter_case.dotted_i
        forms = {fold(form): form for form in reversed(ranked)}
        # Turkish text also has foreign words, whose I is the capital of i.
        return memoise(
            lambda token: forms.get(fold(token)) or (dotted_i and forms.get(token.lower())) or fall_back(token)
        )

    @cached_property
    def truecase_inner(self) -> Callable[[str], str]:
        """A function that truecases a token inside an ordinary sentence: a form that the corpus has stays as it is."""

        def truecase(token: str) -> str:
            if token in self.known:
                return token
            return self._get_plain_form(token) if self.letter_case.is_plain(token) else self.get_usual_form(token)

        return memoise(truecase)

    @cached_property
    def truecase_initial(self) -> Callable[[str], str]:
        """A function that truecases a token whose first letter may be a capital only because of its position."""
        if self.revision == 1:
            return self.get_usual_form
        is_plain = self.letter_case.is_plain
        return memoise(lambda token: self._get_plain_form(token) if is_plain(token) else self.truecase_inner(token))

    def find_starts(self, tokens: Sequence[str]) -> list[int]:
        return find_sentence_starts(tokens, self.abbreviation_set)

    def truecase(self, tokens: list[str], starts: list[int] | None = None) -> list[str]:
        """Truecase a line's tokens, into a new list. `starts` is `find_starts(tokens)`, if the caller has it."""
        if _looks_like_headline(tokens) and (headline := self._truecase_headline(tokens)):
            return headline
        cased = tokens.copy() if self.known.issuperset(tokens) else list(map(self.truecase_inner, tokens))
        starts = self.find_starts(tokens) if starts is None else starts
        for start in starts + find_clause_starts(tokens) if self.revision > 1 else starts:
            cased[start] = self.truecase_initial(tokens[start])
        return cased

    def _truecase_headline(self, tokens: list[str]) -> list[str] | None:
        """None unless the capitals are a style, and not those of a name or two."""
        raised = [not token.islower() for token in tokens[1:] if self.get_usual_form(token).islower()]
        if sum(raised) < max(2, len(raised) / 2):
            return None
        if self.revision == 1 or (" ".join(tokens).isupper() and not self.known.issuperset(tokens)):
            return list(map(self.get_usual_form, tokens))
        # A letter after a symbol, as in %M, is a code, whose case matters.
        return [
            self.truecase_inner(token) if len(token) == 1 and not before.isalnum() else self.truecase_initial(token)
            for before, token in zip(["0", *tokens], tokens, strict=False)
        ]


def find_sentence_starts(tokens: Sequence[str], abbreviations: Collection[str]) -> list[int]:
    """Find the position of each sentence's first word."""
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


def find_clause_starts(tokens: Sequence[str]) -> list[int]:
    """Find the positions after a colon, a dash or a bullet, and after a number that begins the line."""
    starts = [1] if tokens[1:] and classify_token(tokens[0]) == NUMBER else []
    if CLAUSE_MARKS.isdisjoint(tokens):
        return starts
    # One letter after a dash is mostly an option, as in -A, whose case matters.
    after_marks = (position for position in range(1, len(tokens)) if tokens[position - 1] in CLAUSE_MARKS)
    return starts + [position for position in after_marks if len(tokens[position]) > 1 or tokens[position - 1] == ":"]


@memoise
def is_wordlike(token: str) -> bool:
    """Whether the token can be a sentence's first word. A placeholder can; a tag cannot."""
    return any(map(str.isalnum, token)) and token[0] not in "<&"


def _has_initials(token: str) -> bool:
    return token[1:2] == "." and token[0].isalpha()


@memoise
def weigh_lower_case(token: str) -> float:
    """The token's evidence against a headline. A line looks like one unless its tokens' sum is above zero."""
    return inf if len(token) > _MINOR_WORD and token.islower() else token.islower() - token[0].isupper()


def _looks_like_headline(tokens: list[str]) -> bool:
    return inf not in map(weigh_lower_case, tokens) and sum(map(weigh_lower_case, tokens)) <= 0
