"""Rescoring the lattices of translations with a further language model or acceptor."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.contracts import Machine, TargetStage
from fstmt.cascade.model import Feature, Model, Position, check_weight
from fstmt.core.arrays import Array, Floats
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD
from fstmt.fst.machine import Fst
from fstmt.ngram.score import score_sentences
from fstmt.rescore.rescorers import LatticeScorer, NgramRescorer, PruningLimits, read_rescorer, rescore_lattices

_OWN = "lm"
_USUAL_WEIGHT = 0.25  # of a language model, for a system that has none
_POOR_FIT = 0.25

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LatticeRescoring(TargetStage):
    """Composes each lattice with a model. Its weight is given or estimated when it is added, and is not tuned."""

    position = Position.RESCORING
    is_tuned = False
    refusals: ClassVar[Mapping[str, str]] = {**TargetStage.refusals, "save": "it is for one run; add it after loading"}
    feature: str
    scorer: LatticeScorer
    weight: float
    taken_from: str | None = None  # a feature that gives up as much weight

    @property
    def name(self) -> str:
        return self.feature

    @property
    def features(self) -> dict[str, Feature]:
        return {self.name: Feature(self.weight, "the rescoring model's cost")}

    def apply(self, batch: Batch, model: Model) -> Batch:
        weight, weights = model.weights[self.name], dict(batch.lattices.weights)
        if self.taken_from in weights:
            weights[self.taken_from] -= weight
        lattices = replace(batch.lattices, weights=weights)
        limits = PruningLimits(model.search.beam, model.search.expansions)
        return batch.rewrite(*rescore_lattices(lattices, self.scorer, self.name, weight, limits))


def read_rescoring(model: Model, source: Any, weight: float | None, encoding: str) -> LatticeRescoring:
    """The stage for an ARPA file or an acceptor. With no `weight`, an acceptor gets 1.

    A language model then takes over part of the weight of the system's own, as more weight in all would shorten
    translations. The part is larger the closer their unigram distributions are.
    """
    if weight is not None:
        check_weight(weight, "a rescoring weight")
    earlier = len(model.select(LatticeRescoring))
    rescorer, name = read_rescorer(source, encoding), f"rescore-{earlier + 1}" if earlier else "rescore"
    if weight is not None or not isinstance(rescorer, NgramRescorer):
        return LatticeRescoring(name, rescorer, 1.0 if weight is None else weight)
    scorers = (machine.get_scorer(model) for machine in model.select(Machine))
    own = next((scorer for scorer in scorers if scorer.name == _OWN and scorer.reads == "words"), None)
    if own is None:
        return LatticeRescoring(name, rescorer, _USUAL_WEIGHT)
    ours = _score_unigrams(own.fst, own.labels[FIRST_WORD : len(model.target_vocab)])
    theirs = _score_unigrams(rescorer.fst, rescorer.vocab.lookup(model.target_vocab.words))
    fit = float(np.exp(-max(np.average(theirs - ours, weights=np.exp(-ours)), 0)))
    if fit < _POOR_FIT:
        log.warning(
            "%s gets little weight, as its words are unlike the model's; is it tokenised and cased alike?", source
        )
    return LatticeRescoring(name, rescorer, fit**2 * model.weights[_OWN] / (earlier + 1), _OWN)


def _score_unigrams(fst: Fst, words: Array) -> Floats:
    return score_sentences(fst, Ragged.from_lengths(np.ones(len(words), np.int64), words), 0, add_end=False)
