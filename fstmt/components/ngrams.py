"""N-gram models as machines in the search: over target words or tuples, their classes, or one of their factors."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from annotated_types import Ge

from fstmt.cascade.contracts import StoredMachine
from fstmt.cascade.model import Feature, Model
from fstmt.core.arrays import Ints
from fstmt.core.invariants import check_lengths, require
from fstmt.core.lines import FilePath
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD, UNKNOWN, Vocab
from fstmt.fst.machine import Fst, check_labels
from fstmt.grammar.grammar import Grammar
from fstmt.models.units import Units
from fstmt.ngram.compile import compile_model
from fstmt.ngram.estimate import NgramSettings, estimate
from fstmt.ngram.score import score_sentences
from fstmt.search.network import Scorer

Symbols = Literal["words", "tuples", "word-classes", "tuple-classes"]
_FEATURES = {
    "words": Feature(0.26, "unusual wording"),
    "tuples": Feature(0.15, "unusual sequence of word pairs"),
    "word-classes": Feature(0.15, "unusual sequence of kinds of word"),
    "tuple-classes": Feature(0.15, "unusual sequence of kinds of word pair"),
}
_FACTOR_WEIGHT = 0.07
_POOR_COVERAGE = 0.5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NgramFeature(NgramSettings):
    """A recipe's settings for one n-gram model."""

    over: Symbols = "words"
    cutoffs_above: Annotated[int, Ge(0)] = 0  # a text of this many symbols or fewer keeps all its n-grams
    enabled: bool = True
    factor: str = ""  # such as "tag", to read in the place of the words
    domains: tuple[str, ...] = ()  # a model for each, interpolated; by default, one model of all the text
    arpa: str = ""  # a ready-made model, alone or interpolated with those of `domains`
    encoding: str = "utf-8"  # of that file

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.arpa and (self.over != "words" or self.factor):
            raise ValueError("reads an ARPA file, so it must be over plain words")
        if self.factor and self.over.endswith("classes"):
            raise ValueError("reads a factor, so it must be over words or tuples, not classes")

    def for_text(self, text: Ragged) -> "NgramFeature":
        """These settings, without the cutoffs if the text is too small for them."""
        return self if len(text.values) > self.cutoffs_above else replace(self, cutoffs=())


class Categories(NamedTuple):
    """The grammars whose words, such as numbers, n-gram models read as one word each: the commonest in training."""

    grammars: tuple[Grammar, ...]  # each with its `stand_in`
    stand_ins: Ints  # for each target word

    @staticmethod
    def find(grammars: Sequence[Grammar], vocab: Vocab) -> "Categories":
        """The categories of those grammars that have one with a word in the vocabulary."""
        found, stand_ins = [], np.arange(len(vocab), dtype=np.int32)
        for grammar in grammars:
            if grammar.category and len(members := FIRST_WORD + np.flatnonzero(grammar.match_category(vocab.words))):
                stand_ins[members] = stand_ins[members[0]]
                found.append(replace(grammar, stand_in=int(stand_ins[members[0]])))
        return Categories(tuple(found), stand_ins)


class FurtherWords(NamedTuple):
    """The words that an ARPA file has and the model lacks. Grammars, glossaries and copying may still write them."""

    vocab: Vocab
    labels: Ints  # the machine's, for each id of `vocab`

    def check_invariants(self) -> None:
        check_lengths(len(self.vocab), labels=self.labels)
        check_labels(labels=self.labels)


@dataclass(frozen=True)
class NgramMachine(StoredMachine):
    """An n-gram model, compiled into an acceptor with failure arcs."""

    is_ngram_model = True
    over: Symbols = "words"
    factor: str = ""
    categories: tuple[Grammar, ...] = ()
    further_words: FurtherWords | None = None

    def check_fit(self, model: Model) -> None:
        super().check_fit(model)
        for grammar in self.categories:
            is_category = grammar.category and 0 <= grammar.stand_in < len(self.scorer.labels)
            require(is_category, "categories", "have no word to stand for them")

    @staticmethod
    def build(
        name: str, settings: NgramFeature, fst: Fst, labels: Ints, units: Units, categories: tuple[Grammar, ...] = ()
    ) -> "NgramMachine":
        """The component for a compiled model, with an estimate of its cost for each unit."""
        reads: Literal["words", "tuples"] = "words" if settings.over.startswith("word") else "tuples"
        estimates = score_sentences(fst, getattr(units, reads).mapped(labels), start=0, add_end=False)
        scorer = Scorer(name, reads, fst, labels, estimates.clip(-1e4, 1e4).astype(np.float16))
        return NgramMachine(scorer, settings.over, settings.factor, categories if reads == "words" else ())

    @property
    def features(self) -> dict[str, Feature]:
        usual = _FEATURES[self.over]
        return {self.name: usual._replace(weight=_FACTOR_WEIGHT) if self.factor else usual}

    def label_new_words(self, words: Sequence[str], model: Model) -> Ints | None:
        if not (self.categories or self.further_words):
            return None
        stand_ins = np.full(len(words), UNKNOWN)
        for grammar in self.categories:
            stand_ins[grammar.match_category(words)] = grammar.stand_in
        labels = self.scorer.labels[stand_ins]
        if self.further_words is None:
            return labels
        known = self.further_words.vocab.lookup(words)
        return np.where(known == UNKNOWN, labels, self.further_words.labels[known])

    def with_further_words(self, own: Vocab, target_vocab: Vocab) -> "NgramMachine":
        """The machine, whose labels are the ids of `own`, able to read those words that `target_vocab` lacks too."""
        further = Vocab(word for word in own.words if word not in target_vocab)
        return replace(self, further_words=FurtherWords(further, further.ids_in(own))) if further.words else self


def estimate_machine(text: Ragged, labels: Ints, settings: NgramSettings, workers: Workers = ONE_THREAD) -> Fst:
    """The compiled n-gram model of a text whose symbols are read as their `labels`."""
    return compile_model(estimate(text.mapped(labels), int(labels.max()) + 1, settings, workers))


def warn_of_poor_coverage(path: FilePath, own: Vocab, words: Vocab) -> None:
    """Warn if a file's model, whose vocabulary is `own`, shares few words with the translations."""
    if sum(word in own for word in words.words) < _POOR_COVERAGE * min(len(words.words), len(own.words)):
        log.warning("%s has few of the model's target words; is it tokenised and cased alike?", path)
