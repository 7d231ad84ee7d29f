"""Tuning minimum Bayes risk decoding on a dev set."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fstmt.core.parallel import Workers
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.pipeline.cache import Stages
from fstmt.pipeline.recipe import Recipe
from fstmt.pipeline.tuning import in_ids_of
from fstmt.rescore.lattice_mbr import build_risk_graph, get_risk_weights
from fstmt.rescore.settings import MbrSettings
from fstmt.system.answers.outputs import wide_search
from fstmt.system.custom.constrained import constrained_search
from fstmt.system.model import Model
from fstmt.system.source import prepare
from fstmt.tune.settings import TuneSettings
from fstmt.tune.tuner import tune

_SCALE_FACTORS = (1, 0.5, 2)
_ROUNDS = 3
_NOISE = 0.3  # in a dev score


def with_tuned_mbr(
    model: Model, dev: list[LatticeBatch], references: Sequence[Sequence[str]], recipe: Recipe, stages: Stages
) -> Model:
    model = replace(model, mbr=recipe.mbr)
    if not (recipe.mbr.tune and recipe.tune.iterations):
        return model
    return replace(model, mbr=stages.share("Tuning MBR", tune_mbr, model, dev, references, recipe.tune))


def tune_mbr(
    model: Model,
    dev: list[LatticeBatch],
    references: Sequence[Sequence[str]],
    settings: TuneSettings,
    workers: Workers,
) -> MbrSettings:
    """At a given scale the gain is linear in the other parameters, so the usual optimiser serves."""
    tokens = [list(map(model.text.target_tokens, lines)) for lines in references]
    vocab = Vocab.by_frequency(sentence for sentences in tokens for sentence in sentences)
    lattices = _lattices(model, dev, vocab, workers)
    targets, settings = list(map(vocab.encode, tokens)), replace(settings, iterations=_ROUNDS)
    starts = (replace(model.mbr, scale=model.mbr.scale * factor) for factor in _SCALE_FACTORS)
    trials = workers.together(
        *(partial(_tuned, start, lattices, targets, vocab, settings, workers) for start in starts)
    )
    return _blended(*zip(*trials, strict=True))


def _blended(scores: Sequence[float], trials: Sequence[MbrSettings]) -> MbrSettings:
    """The trials' mean, by their dev scores. These differ by little more than noise, so the best would overfit."""
    shares = np.exp((np.array(scores) - max(scores)) / _NOISE)
    points = [[np.log(trial.scale), *get_risk_weights(trial)] for trial in trials]
    log_scale, *ngrams, length, model = np.average(points, axis=0, weights=shares).tolist()
    return replace(trials[0], scale=float(np.exp(log_scale)), ngrams=tuple(ngrams), length=length, model=model)


def _lattices(model: Model, dev: list[LatticeBatch], vocab: Vocab, workers: Workers) -> Graph:
    """The dev set's lattices in the ids of `vocab`, with the total cost as their one feature."""
    batches = workers.map(partial(_wide_lattices, model), dev)
    return Graph.concatenate([in_ids_of(vocab, batch)._replace(features=batch.costs()[:, None]) for batch in batches])


def _wide_lattices(model: Model, tokens: LatticeBatch) -> LatticeBatch:
    search = wide_search(model)
    return constrained_search(model, prepare(model, tokens), search.beam, search).lattices()


def _tuned(
    start: MbrSettings,
    lattices: Graph,
    targets: list[Ragged],
    vocab: Vocab,
    settings: TuneSettings,
    workers: Workers,
) -> tuple[float, MbrSettings]:
    risks, _ = build_risk_graph(lattices, lattices.features[:, 0], start.scale)
    tuned = tune(lambda weights: [risks], targets, vocab, get_risk_weights(start), settings, workers)
    *ngrams, length, model = tuned.weights.tolist()
    return max(tuned.scores), replace(start, ngrams=tuple(ngrams), length=length, model=model)
