"""How target tokens will look once they are printed, so that the search can count and match characters.

Case and spacing are settled only after the search, and a little by the source line. This is a finite-state model of
that step, found by printing each token between two ordinary words. Printed lines are still checked in the end.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fstmt.cascade.model import Model
from fstmt.core.arrays import Ints
from fstmt.core.vocab import FIRST_WORD
from fstmt.fst.lazy_compose import LazyAcceptor
from fstmt.grammar.patterns import CharacterAcceptor
from fstmt.text.processor import TextProcessor
from fstmt.text.tokens import WORD_KINDS, classify_token

_STOPS = frozenset(".!?")


class PrintedToken(NamedTuple):
    """A token between two ordinary words: the gap before it, its characters, and the gap after it."""

    before: str
    form: str
    after: str


class PrinterState(NamedTuple):
    """What the tokens so far mean for the next one."""

    gap: str | None  # that the last token asks for; None before the first
    starts_sentence: bool
    has_capitals: bool  # at the starts of sentences
    is_all_caps: bool


class Printer:
    """One model's way of printing. Get it through `Model.derive`."""

    def __init__(self, model: Model) -> None:
        self._text, self._words = model.text, model.target_vocab.words
        self._ordinary = next((word for word in self._words if word.isalpha() and word == word.lower()), "a")
        self._margin = len(self._text.restore([self._ordinary]))
        self._gaps_of_kind: dict[str, PrintedToken] = {}
        self.usual_gap = self.describe(self._ordinary).before

    def describe(self, token: str) -> PrintedToken:
        if not token.isalpha() or self._text.letters:
            return self._print_between_words(token)
        if (kind := classify_token(token)) not in self._gaps_of_kind:
            self._gaps_of_kind[kind] = self._print_between_words(token)
        before, _, after = self._gaps_of_kind[kind]
        return PrintedToken(before, token, after)

    def _print_between_words(self, token: str) -> PrintedToken:
        line = self._text.restore([self._ordinary, token, self._ordinary])
        middle = line[self._margin : len(line) - self._margin]
        return PrintedToken(*middle.partition(middle.strip())) if middle.strip() else PrintedToken(middle, "", "")

    def count_characters(self, new_words: Sequence[str]) -> Ints:
        """For each id of the model's words and then the new ones, how many characters it adds to a line."""
        return np.append(self._known_counts[0], self._count(new_words)[0])

    def count_words(self, new_words: Sequence[str]) -> Ints:
        """Like `count_characters`, for the runs of white space that it adds."""
        return np.append(self._known_counts[1], self._count(new_words)[1])

    @cached_property
    def _known_counts(self) -> Ints:
        return np.pad(self._count(self._words), ((0, 0), (FIRST_WORD, 0)))

    def _count(self, words: Sequence[str]) -> Ints:
        texts = ["".join(self.describe(word)) for word in words]
        counts = np.array([list(map(len, texts)), [len(f"a{text}a".split()) - 1 for text in texts]], np.int32)
        return np.maximum(counts - len(self.usual_gap), 0)

    def start(self, source_line: str | None) -> PrinterState:
        """The state before the translation of a sentence."""
        twice = self._text.restore([self._ordinary] * 2, source_line)
        return PrinterState(None, True, twice != twice.lower(), twice.isupper())

    def print_token(self, state: PrinterState, token: str) -> tuple[str, PrinterState]:
        """The characters that a token adds to the line, and the next state."""
        before, form, after = self.describe(token)
        if state.is_all_caps:
            form = form.upper()
        elif state.starts_sentence and state.has_capitals:
            form = form[:1].upper() + form[1:]
        gap = "" if state.gap is None else state.gap if before == self.usual_gap else before
        starts_sentence = form in _STOPS or (state.starts_sentence and not any(map(str.isalnum, form)))
        return gap + form, PrinterState(after, starts_sentence, state.has_capitals, state.is_all_caps)


class PrintedAcceptor(LazyAcceptor):
    """The strings of tokens whose printed form an acceptor of characters accepts; with None, all of them."""

    def __init__(self, printer: Printer, spellings: Sequence[str], characters: CharacterAcceptor | None) -> None:
        super().__init__()
        self._printer, self._spellings, self._characters = printer, spellings, characters
        self._printed: dict[tuple[PrinterState, int], tuple[str, PrinterState]] = {}

    def number_starts(self, source_lines: Iterable[str | None]) -> Ints:
        """The start state for the translation of each line."""
        start = self._characters.start if self._characters else None
        return np.array([self.number_state((self._printer.start(line), start)) for line in source_lines], np.int32)

    def print_word(self, state: PrinterState, word: int) -> tuple[str, PrinterState]:
        if (state, word) not in self._printed:
            self._printed[state, word] = self._printer.print_token(state, self._spellings[word])
        return self._printed[state, word]

    def step(self, state: tuple[PrinterState, Hashable], word: int) -> Iterable[Hashable]:
        text, following = self.print_word(state[0], word)
        return [
            (following, each) for each in (self._characters.read_word(state[1], text) if self._characters else [None])
        ]

    def is_final(self, state: tuple[PrinterState, Hashable]) -> bool:
        return not self._characters or self._characters.is_final(state[1])


def tokenise_term(text: TextProcessor, term: str) -> list[str]:
    """A target term as whole-word tokens; or as one token, if they might be put together otherwise than it is."""
    if not text.target:
        return text.target_tokens(term)
    tokens = text.target.split(term)
    if WORD_KINDS.issuperset(map(classify_token, tokens)) and text.restore(tokens).lower() == term.lower():
        return tokens
    return [term]
