"""Tuning minimum Bayes risk decoding on a dev set."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fstmt.cascade.model import Model
from fstmt.cascade.search import Search
from fstmt.cascade.source import Block, prepare_source
from fstmt.core.parallel import Workers
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.pipeline.tuning import encode_references, relabel_lattices
from fstmt.rescore.lattice_mbr import build_risk_graph, get_risk_weights
from fstmt.rescore.settings import MbrSettings
from fstmt.tune.settings import TuneSettings
from fstmt.tune.tuner import tune

_SCALE_FACTORS = (1, 0.5, 2)
_ROUNDS = 3
_NOISE = 0.3  # in a dev score


def tune_mbr(
    model: Model,
    dev: list[Block],
    references: Sequence[Sequence[str]],
    settings: TuneSettings,
    workers: Workers,
) -> MbrSettings:
    """The MBR settings that score best on a dev set.

    At a given scale the gain is linear in the other parameters, so the usual optimiser serves.
    """
    (targets, vocab), settings = encode_references(model, references), replace(settings, iterations=_ROUNDS)
    lattices = _decode_dev(model, dev, vocab, workers)
    starts = (replace(model.mbr, scale=model.mbr.scale * factor) for factor in _SCALE_FACTORS)
    trials = workers.together(
        *(partial(_tune_at_scale, start, lattices, targets, vocab, settings, workers) for start in starts)
    )
    return _blend_trials(*zip(*trials, strict=True))


def _blend_trials(scores: Sequence[float], trials: Sequence[MbrSettings]) -> MbrSettings:
    """The trials' mean, by their dev scores. These differ by little more than noise, so the best would overfit."""
    shares = np.exp((np.array(scores) - max(scores)) / _NOISE)
    points = [[np.log(trial.scale), *get_risk_weights(trial)] for trial in trials]
    log_scale, *ngrams, length, model = np.average(points, axis=0, weights=shares).tolist()
    return replace(trials[0], scale=float(np.exp(log_scale)), ngrams=tuple(ngrams), length=length, model=model)


def _decode_dev(model: Model, dev: list[Block], vocab: Vocab, workers: Workers) -> Graph:
    """The dev set's lattices in the ids of `vocab`, with the total cost as their one feature."""
    batches = workers.map(partial(_search_widely, model), dev)
    return Graph.concatenate(
        [relabel_lattices(batch, vocab)._replace(features=batch.costs()[:, None]) for batch in batches]
    )


def _search_widely(model: Model, block: Block) -> LatticeBatch:
    settings = model.search.widened(model.mbr.widening)
    return Search.run(model, prepare_source(model, block), settings.beam, settings).apply_target_stages().lattices


def _tune_at_scale(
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
