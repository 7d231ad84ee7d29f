"""Fitting a second-pass model to a system."""

import logging
from typing import Any

import numpy as np

from fstmt.core.arrays import Array, Floats
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD
from fstmt.fst.machine import Fst
from fstmt.ngram.score import score_sentences
from fstmt.rescore.rescorers import NgramRescorer, read_rescorer
from fstmt.system.answers.outputs import Rescoring
from fstmt.system.model import Model, check_weight

_OWN = "lm"
_USUAL_WEIGHT = 0.25  # of a language model, for a system that has none
_POOR_FIT = 0.25
log = logging.getLogger(__name__)


def rescoring_for(model: Model, source: Any, weight: float | None, encoding: str, earlier: int) -> Rescoring:
    """With no weight given, an acceptor gets 1, and a language model takes over weight from the system's own.

    Weight added on top would shorten translations. How much it takes over depends on how alike the two are.
    """
    if weight is not None:
        check_weight(weight, "a rescoring weight")
    rescorer, name = read_rescorer(source, encoding), f"rescore-{earlier + 1}" if earlier else "rescore"
    if weight is not None or not isinstance(rescorer, NgramRescorer):
        return Rescoring(name, rescorer, 1.0 if weight is None else weight)
    own = next((scorer for scorer in model.scorers if scorer.name == _OWN and scorer.reads == "words"), None)
    if own is None:
        return Rescoring(name, rescorer, _USUAL_WEIGHT)
    ours = _unigram_costs(own.fst, own.labels[FIRST_WORD : len(model.target_vocab)])
    theirs = _unigram_costs(rescorer.fst, rescorer.vocab.lookup(model.target_vocab.words))
    fit = float(np.exp(-max(np.average(theirs - ours, weights=np.exp(-ours)), 0)))
    if fit < _POOR_FIT:
        log.warning(
            "%s gets little weight, as its words are unlike the model's; is it tokenised and cased alike?", source
        )
    return Rescoring(name, rescorer, fit**2 * model.weights[_OWN] / (earlier + 1), _OWN)


def _unigram_costs(fst: Fst, words: Array) -> Floats:
    return score_sentences(fst, Ragged.from_lengths(np.ones(len(words), np.int64), words), 0, add_end=False)
