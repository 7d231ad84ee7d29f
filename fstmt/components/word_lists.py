"""Machines that tell a character model which strings are words."""

from dataclasses import dataclass

import numpy as np

from fstmt.cascade.contracts import Machine
from fstmt.cascade.corpus import Corpus
from fstmt.cascade.model import Feature, Model
from fstmt.components.ngrams import NgramFeature, NgramMachine, estimate_machine
from fstmt.core.arrays import Ints
from fstmt.core.hash_table import VACANT
from fstmt.core.ragged import Ragged
from fstmt.core.stage_graph import Stage
from fstmt.core.trie import Trie
from fstmt.core.vocab import END, FIRST_WORD, Vocab
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs
from fstmt.models.units import Units
from fstmt.ngram.estimate import NgramSettings
from fstmt.search.network import Scorer

WORD_LIST_FEATURES = {
    "new-word": Feature(0.7, "an answer that training never had"),
    "unlisted-word": Feature(0.7, "an answer that is not in the list"),
    "list-lm": Feature(0.2, "an answer unlike those in the list"),
}
_LIST_ORDER = 8
_OUTSIDE = 0  # the state for a string that no word starts with


@dataclass(frozen=True)
class WordList(Machine):
    """One of the machines of WORD_LIST_FEATURES."""

    scorer: Scorer

    @property
    def name(self) -> str:
        return self.scorer.name

    @property
    def features(self) -> dict[str, Feature]:
        return {self.name: WORD_LIST_FEATURES[self.name]}

    def get_scorer(self, model: Model) -> Scorer:
        return self.scorer


def plan_word_lists(corpus: Corpus, units: Stage) -> list[Stage]:
    """The stages for a corpus's WordLists. A user's list would swamp the training targets, so it has its own."""
    symbols, stages = corpus.target_vocab.words, []
    # Many spellings lead to one word, so an earlier target is a likely one. Pronunciations are seldom shared.
    if corpus.text.letters and corpus.text.letters.symbols is None:
        as_typed = np.arange(len(corpus.target_vocab), dtype=np.int32)
        stages.append(
            Stage.quick(_wrap_trie, "new-word", Stage.quick(build_membership_trie, corpus.target, as_typed), as_typed)
        )
        symbols = list(map(str.lower, symbols))
    if corpus.extra_target.size:
        words, labels = (
            corpus.all_target,
            np.append(np.arange(FIRST_WORD, dtype=np.int32), Vocab(symbols).lookup(symbols)),
        )
        members = Stage.cached("Listing words", build_membership_trie, words, labels)
        ngrams = Stage.cached("Estimating list-lm", estimate_machine, words, labels, NgramSettings(_LIST_ORDER))
        stages += [
            Stage.quick(_wrap_trie, "unlisted-word", members, labels),
            Stage.quick(_wrap_ngrams, ngrams, labels, units),
        ]
    return stages


def _wrap_trie(name: str, trie: Fst, labels: Ints) -> WordList:
    return WordList(Scorer(name, "words", trie, labels))


def _wrap_ngrams(ngrams: Fst, labels: Ints, units: Units) -> WordList:
    return WordList(NgramMachine.build("list-lm", NgramFeature(), ngrams, labels, units).scorer)


def build_membership_trie(words: Ragged, labels: Ints) -> Fst:
    """A trie that costs nothing for one of the words, and 1 for any other string, paid as it leaves the trie."""
    trie, last_nodes = Trie.of(words.mapped(labels))
    nodes = np.flatnonzero(trie.edges != VACANT)
    state_of = np.zeros(trie.nodes, np.int32)
    state_of[np.append(trie.nodes - 1, nodes)] = np.arange(1, len(nodes) + 2)
    finals, anything = np.unique(state_of[last_nodes]), np.arange(END, labels.max() + 1)
    source = np.concatenate([state_of[trie.edges[nodes] >> 32], finals, np.full(len(anything), _OUTSIDE)])
    label = np.concatenate([trie.edges[nodes] & 0xFFFFFFFF, np.full(len(finals), END), anything])
    next_state = np.append(state_of[nodes], np.full(len(finals) + len(anything), _OUTSIDE))
    arcs = np.stack([source, label, next_state]).astype(np.int32).take(np.argsort(source << 32 | label), axis=1)
    failure_state, failure_cost = np.full(len(nodes) + 2, _OUTSIDE, np.int32), np.ones(len(nodes) + 2, np.float32)
    failure_state[_OUTSIDE], failure_cost[_OUTSIDE] = NO_STATE, 0
    return Fst.from_arcs(
        MachineArcs(arcs[0], arcs[1], arcs[2], np.zeros(len(label), np.float32), failure_state, failure_cost, 1)
    )
