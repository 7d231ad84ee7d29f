"""A cache language model (Kuhn and De Mori 1990): a bonus for the wording of a model's updates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fstmt.cascade.contracts import Machine
from fstmt.cascade.model import Feature, Model
from fstmt.components.ngrams import NgramMachine
from fstmt.core.arrays import Floats, Ints
from fstmt.core.hash_table import pair_keys
from fstmt.core.invariants import check_indices
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END, FIRST_WORD, UNKNOWN, Vocab
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs
from fstmt.ngram.score import score_words
from fstmt.search.network import Scorer

_FEATURES = {"corrected-ngrams": Feature(1.0, "little of the wording of corrections")}
_LEAST_PROBABILITY = 1e-8
_WORD_WEIGHT, _PAIR_WEIGHT = 0.3, 0.2
_PRIOR_WORDS, _PRIOR_CONTEXTS = 1000, 2  # added to the counts, so that a few corrections do not sway the model too far


@dataclass(frozen=True)
class CorrectedNgrams(Machine):
    """Each bonus grows with how much commoner the corrections have the word, or the pair, than the model expects."""

    is_tuned = False
    features = _FEATURES
    vocab: Vocab
    sentences: Ragged

    def get_scorer(self, model: Model) -> Scorer:
        return model.derive(_build_scorer, self)

    def check_fit(self, model: Model) -> None:
        """Its labels are made for each model, so only its own ids need a check."""
        check_indices(len(self.vocab), FIRST_WORD, sentences=self.sentences.values)

    def label_new_words(self, words: Sequence[str], model: Model) -> Ints:
        return self.vocab.lookup(words)


def _build_scorer(component: CorrectedNgrams, model: Model) -> Scorer:
    """An acceptor whose state is the id of the last word, and which backs off to state 0."""
    size, text = len(component.vocab), component.sentences
    uses, words, follows = np.bincount(text.values, minlength=size), np.arange(END, size), np.diff(text.owners()) == 0
    keys, counts = np.unique(pair_keys(text.values[:-1][follows], text.values[1:][follows]), return_counts=True)
    first, second = keys >> 32, keys & 0xFFFFFFFF
    ids, total = component.vocab.ids_in(model.target_vocab), len(text.values) + _PRIOR_WORDS
    word_bonus = np.zeros(size)
    # A word that is as common as expected gets nothing, so that translations keep their length.
    word_bonus[words] = np.log1p(uses[words] / total / _predict_last(model, ids[words, None]))
    word_bonus[UNKNOWN:] -= np.log1p(len(text.values) / total)
    expected = (uses[first] + _PRIOR_CONTEXTS) * _predict_last(model, np.column_stack([ids[first], ids[second]]))
    source, label = np.append(np.zeros_like(words), first).astype(np.int32), np.append(words, second).astype(np.int32)
    bonus = _WORD_WEIGHT * word_bonus[label] + _PAIR_WEIGHT * np.append(
        np.zeros(len(words)), np.log1p(counts / expected)
    )
    failure = np.append(NO_STATE, np.zeros(size - 1)).astype(np.int32)
    arcs = MachineArcs(source, label, label, -bonus.astype(np.float32), failure, np.zeros(size, np.float32), 0)
    return Scorer(component.name, "words", Fst.from_arcs(arcs), model.target_vocab.ids_in(component.vocab))


def _predict_last(model: Model, ngrams: Ints) -> Floats:
    """The probability of each row's last word under the model's language model, or a uniform one if it has none."""
    plain = (each.scorer for each in model.select(NgramMachine) if each.over == "words" and not each.factor)
    if (scorer := next(plain, None)) is None:
        return np.full(len(ngrams), 1 / len(model.target_vocab), np.float32)
    order = ngrams.shape[1]
    rows = Ragged(np.arange(len(ngrams) + 1) * order, scorer.labels[ngrams.ravel()])
    return np.maximum(np.exp(-score_words(scorer.fst, rows, 0, add_end=False)[order - 1 :: order]), _LEAST_PROBABILITY)
