"""Machines that tell a character model which strings are words."""

import numpy as np

from fstmt.cascade.contracts import StoredMachine
from fstmt.cascade.corpus import Corpus
from fstmt.cascade.model import Feature
from fstmt.components.ngrams import NgramFeature, NgramMachine, estimate_machine
from fstmt.core.arrays import Ints
from fstmt.core.invariants import require
from fstmt.core.stage_graph import Stage
from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.fst.acceptors import build_membership_trie
from fstmt.fst.machine import Fst
from fstmt.models.units import Units
from fstmt.ngram.estimate import NgramSettings
from fstmt.search.network import Scorer

WORD_LIST_FEATURES = {
    "new-word": Feature(0.7, "an answer that training never had"),
    "unlisted-word": Feature(0.7, "an answer that is not in the list"),
    "list-lm": Feature(0.2, "an answer unlike those in the list"),
}
_LIST_ORDER = 8


class WordList(StoredMachine):
    """A machine for one of WORD_LIST_FEATURES: a trie of words, or an n-gram model of their letters."""

    def check_invariants(self) -> None:
        require(self.name in WORD_LIST_FEATURES, "", "is no kind of word list")

    @property
    def features(self) -> dict[str, Feature]:
        return {self.name: WORD_LIST_FEATURES[self.name]}


def plan_word_lists(corpus: Corpus, units: Stage) -> list[Stage]:
    """The stages that build a corpus's WordLists: one of its training targets, and two with a user's list."""
    symbols, stages = corpus.target_vocab.words, []
    # Many spellings lead to one word, so an earlier target is a likely one. Pronunciations are seldom shared.
    if corpus.text.letters and corpus.text.letters.symbols is None:
        as_typed = np.arange(len(corpus.target_vocab), dtype=np.int32)
        targets = Stage.quick(build_membership_trie, corpus.target, as_typed)
        stages.append(Stage.quick(_wrap_trie, "new-word", targets, as_typed))
        symbols = list(map(str.lower, symbols))
    if corpus.extra_target.size:
        words = corpus.all_target
        labels = np.append(np.arange(FIRST_WORD, dtype=np.int32), Vocab(symbols).lookup(symbols))
        members = Stage.cached("Listing words", build_membership_trie, words, labels)
        ngrams = Stage.cached("Estimating list-lm", estimate_machine, words, labels, NgramSettings(_LIST_ORDER))
        stages.append(Stage.quick(_wrap_trie, "unlisted-word", members, labels))
        stages.append(Stage.quick(_wrap_ngrams, ngrams, labels, units))
    return stages


def _wrap_trie(name: str, trie: Fst, labels: Ints) -> WordList:
    return WordList(Scorer(name, "words", trie, labels))


def _wrap_ngrams(ngrams: Fst, labels: Ints, units: Units) -> WordList:
    return WordList(NgramMachine.build("list-lm", NgramFeature(), ngrams, labels, units).scorer)
