"""Names for the labels of a cascade. They are distinct, and hold no white space."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from fstmt.cascade.pynini_cascade import PyniniCascade
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD, RESERVED, UNKNOWN, Vocab
from fstmt.models.word_choice import CHOICES
from fstmt.search.network import Scorer

# These become character references such as &#32;, and so does an ampersand that would seem to start one.
_AWKWARD = re.compile(r"[\s\0]|&(?=#\d+;)", re.ASCII)
_JOINERS = re.compile(r"[|_]")


def _escape_character(found: re.Match[str]) -> str:
    return f"&#{ord(found[0])};"


def name_words(vocab: Vocab) -> list[str]:
    """A symbol for each id of the vocabulary."""
    return [_AWKWARD.sub(_escape_character, symbol) for symbol in vocab.symbols()]


def _name_phrases(phrases: Ragged, names: Sequence[str]) -> list[str]:
    """A symbol for each phrase: the `names` of its words, joined by underscores."""
    parts = [_JOINERS.sub(_escape_character, name) for name in names]
    return ["_".join(parts[word] for word in row) for row in phrases.to_lists()]


def _number_repeats(names: Iterable[str]) -> Iterator[str]:
    """Make the names distinct. Two of a user's tables may have the same pair of phrases."""
    counts = Counter[str]()
    for name in names:
        counts[name] += 1
        yield name if counts[name] == 1 else f"{name}|{counts[name]}"


class Symbols:
    """The name of each label in the four alphabets of an export: `source`, `senses`, `tuples` and `target`."""

    def __init__(self, cascade: PyniniCascade, new_words: Sequence[str]) -> None:
        model = cascade.model
        self.target = name_words(Vocab([*model.target_vocab.words, *new_words]))
        if model.parser:  # what the units read is a run of target words
            self.source = _name_phrases(model.units.words.take(model.parser.rules.units), self.target)
        else:
            self.source = name_words(model.source_vocab)
        literals = [f"{RESERVED[UNKNOWN]}|{name}" for name in _name_phrases(cascade.literals, self.target)]
        senses = (f"{self.source[sense // CHOICES]}|{sense % CHOICES}" for sense in cascade.senses.tolist())
        self.senses = [*RESERVED, *senses, *literals]
        sides = map(_name_phrases, model.tuples, (self.source, self.target))
        pairs = list(map("|".join, zip(*sides, strict=True)))[FIRST_WORD:]
        self.tuples = [*RESERVED, *_number_repeats(pairs), *literals]

    def name_labels(self, scorer: Scorer) -> Vocab:
        """The scorer's own labels, as a vocabulary whose `symbols` are their names."""
        if np.array_equal(scorer.labels, np.arange(len(scorer.labels))):
            vocab = Vocab()
            for name in (self.target if scorer.reads == "words" else self.tuples)[FIRST_WORD : len(scorer.labels)]:
                vocab.add_symbol(name)
            return vocab
        last = max(int(scorer.labels.max()), int(scorer.fst.to_arcs().label.max(initial=0)))
        return Vocab(f"C{label}" for label in range(FIRST_WORD, last + 1))


def attach_symbols(fst: Any, reads: Any, writes: Any) -> Any:
    """The pynini FST, with these symbol tables set on it."""
    return fst.set_input_symbols(reads).set_output_symbols(writes)
