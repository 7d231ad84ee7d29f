"""Tuning minimum Bayes risk (MBR) decoding on a dev set."""

from dataclasses import replace
from functools import partial

import numpy as np

from fstmt.cascade.model import Model
from fstmt.cascade.search import Search, get_search_settings
from fstmt.cascade.source import Block, prepare_source
from fstmt.core.arrays import Doubles
from fstmt.core.parallel import Workers
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.pipeline.data.parallel_text import DevSet
from fstmt.pipeline.tuning import encode_references, relabel_lattices
from fstmt.rescore.lattice_mbr import build_risk_graph, get_risk_weights
from fstmt.rescore.settings import MbrSettings
from fstmt.tune.settings import TuneSettings
from fstmt.tune.tuner import tune

_SCALE_FACTORS = (1, 0.5, 2)
_ROUNDS = 3
_SCORE_NOISE = 0.3  # how far a dev score varies by chance


def tune_mbr(model: Model, dev: DevSet, settings: TuneSettings, workers: Workers) -> MbrSettings:
    """MBR settings that are tuned on a dev set at several posterior scales, and then averaged.

    At a given scale the gain is linear in the other parameters, so the optimiser for feature weights serves.
    """
    (targets, vocab), settings = encode_references(model, dev.references), replace(settings, iterations=_ROUNDS)
    batches = workers.map(partial(_search_widely, model), dev.source)
    lattices = Graph.concatenate(
        [relabel_lattices(batch, vocab)._replace(features=batch.costs()[:, None]) for batch in batches]
    )

    def tune_at_scale(scale: float) -> tuple[float, Doubles]:
        risks, _ = build_risk_graph(lattices, lattices.features[:, 0], scale)
        tuned = tune(lambda weights: [risks], targets, vocab, get_risk_weights(model.mbr), settings, workers)
        return max(tuned.scores), np.append(np.log(scale), tuned.weights)

    trials = workers.together(*(partial(tune_at_scale, model.mbr.scale * factor) for factor in _SCALE_FACTORS))
    scores, points = zip(*trials, strict=True)
    # The trials' scores differ by little more than noise, so taking the best alone would overfit.
    shares = np.exp((np.array(scores) - max(scores)) / _SCORE_NOISE)
    log_scale, *ngrams, length, cost = np.average(points, axis=0, weights=shares).tolist()
    return replace(model.mbr, scale=float(np.exp(log_scale)), ngrams=tuple(ngrams), length=length, model=cost)


def _search_widely(model: Model, block: Block) -> LatticeBatch:
    """The block's lattices of translations, from a search as wide as MBR decoding uses."""
    source = prepare_source(model, block)
    settings = get_search_settings(model, source.batch).widened(model.mbr.widening)
    return Search.run(model, source, settings.beam, settings).apply_target_stages().lattices
