"""Names for the labels of a cascade. They are distinct, and hold no white space."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD, RESERVED, UNKNOWN, Vocab
from fstmt.models.word_choice import CHOICES
from fstmt.search.network import Scorer
from fstmt.system.export.cascade import Cascade

# These become character references such as &#32;, and so does an ampersand that would seem to start one.
_AWKWARD = re.compile(r"[\s\0]|&(?=#\d+;)", re.ASCII)
_JOINERS = re.compile(r"[|_]")


def _reference(found: re.Match[str]) -> str:
    return f"&#{ord(found[0])};"


def word_names(vocab: Vocab) -> list[str]:
    return [_AWKWARD.sub(_reference, symbol) for symbol in vocab.symbols()]


def _phrase_names(phrases: Ragged, names: Sequence[str]) -> list[str]:
    parts = [_JOINERS.sub(_reference, name) for name in names]
    return ["_".join(parts[word] for word in row) for row in phrases.to_lists()]


class Symbols:
    def __init__(self, cascade: Cascade) -> None:
        self.cascade, self.model = cascade, cascade.model
        self.source = word_names(self.model.source_vocab)
        new_words = cascade.source.new_words if cascade.source else []
        self.target = word_names(Vocab([*self.model.target_vocab.words, *new_words]))
        self._literals = [f"{RESERVED[UNKNOWN]}|{name}" for name in _phrase_names(cascade.literals, self.target)]

    @cached_property
    def senses(self) -> list[str]:
        words, choices = np.divmod(self.cascade.senses, CHOICES)
        names = [f"{self.source[word]}|{choice}" for word, choice in zip(words.tolist(), choices.tolist(), strict=True)]
        return [*RESERVED, *names, *self._literals]

    @cached_property
    def tuples(self) -> list[str]:
        sides = map(_phrase_names, self.model.tuples, (self.source, self.target))
        return [*RESERVED, *list(map("|".join, zip(*sides, strict=True)))[FIRST_WORD:], *self._literals]

    def read_by(self, scorer: Scorer) -> list[str]:
        return self.target if scorer.reads == "words" else self.tuples

    def labels_of(self, scorer: Scorer) -> Vocab:
        """The scorer's own labels, as a vocabulary whose `symbols` are their names."""
        if np.array_equal(scorer.labels, np.arange(len(scorer.labels))):
            vocab = Vocab()
            for name in self.read_by(scorer)[FIRST_WORD : len(scorer.labels)]:
                vocab.add_symbol(name)
            return vocab
        last = max(int(scorer.labels.max()), int(scorer.fst.to_arcs().label.max(initial=0)))
        return Vocab(f"C{label}" for label in range(FIRST_WORD, last + 1))


def named(fst: Any, reads: Any, writes: Any) -> Any:
    return fst.set_input_symbols(reads).set_output_symbols(writes)
