"""Machines that tell a character model which strings are words."""

import numpy as np

from fstmt.core.arrays import Ints
from fstmt.core.hash_table import VACANT
from fstmt.core.ragged import Ragged
from fstmt.core.trie import Trie
from fstmt.core.vocab import END, FIRST_WORD, Vocab
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs
from fstmt.ngram.estimate import NgramSettings
from fstmt.ngram.score import score_sentences
from fstmt.pipeline.cache import Stages
from fstmt.pipeline.data.corpus import Corpus
from fstmt.pipeline.stages import ngram_machine
from fstmt.search.network import Scorer

# Each feature's weight before tuning.
WORD_LIST_WEIGHTS = {"new-word": 0.7, "unlisted-word": 0.7, "list-lm": 0.2}
_LIST_ORDER = 8
_OUTSIDE = 0  # the state for a string that no word starts with


def word_list_scorers(corpus: Corpus, unit_words: Ragged, stages: Stages) -> list[Scorer]:
    """A user's list would swamp the training targets, so it has machines of its own, which ignore case."""
    symbols, no_estimates = corpus.target_vocab.words, np.zeros(unit_words.size, np.float16)
    scorers = []
    # Many spellings lead to one word, so an earlier target is a likely one. Pronunciations are seldom shared.
    if corpus.text.letters and corpus.text.letters.symbols is None:
        as_typed = np.arange(len(corpus.target_vocab), dtype=np.int32)
        scorers.append(Scorer("new-word", "words", membership_machine(corpus.target, as_typed), as_typed, no_estimates))
        symbols = list(map(str.lower, symbols))
    if corpus.extra_target.size:
        labels = np.append(np.arange(FIRST_WORD, dtype=np.int32), Vocab(symbols).lookup(symbols))
        words = corpus.all_target
        members = stages.run("Listing words", membership_machine, words, labels)
        ngrams = stages.run("Estimating list-lm", ngram_machine, words, labels, NgramSettings(_LIST_ORDER))
        estimates = score_sentences(ngrams, unit_words.mapped(labels), start=0, add_end=False).astype(np.float16)
        scorers.append(Scorer("unlisted-word", "words", members, labels, no_estimates))
        scorers.append(Scorer("list-lm", "words", ngrams, labels, estimates))
    return scorers


def membership_machine(words: Ragged, labels: Ints) -> Fst:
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
