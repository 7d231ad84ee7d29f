"""Tuning a model's weights on a dev set."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles
from fstmt.core.parallel import parallel_map
from fstmt.core.vocab import Vocab
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.system.custom.constrained import constrained_search, target_features
from fstmt.system.model import Model
from fstmt.system.source import Source, prepare
from fstmt.tune.settings import TuneSettings
from fstmt.tune.tuner import tune


class Tuning(NamedTuple):
    weights: dict[str, float]
    scores: list[float]  # on the dev set, before tuning and after each round


def tune_weights(
    model: Model,
    dev: list[LatticeBatch],
    references: Sequence[Sequence[str]],
    settings: TuneSettings,
    threads: int | None,
    progress: Callable[[float], None] = lambda done: None,
) -> Tuning:
    """`dev` holds the source as the model's tokens, and `references` a list of lines for each reference set."""
    sources = list(parallel_map(lambda batch: prepare(model, batch), dev, threads))
    tokens = [list(map(model.text.target_tokens, lines)) for lines in references]
    vocab = Vocab.by_frequency(sentence for sentences in tokens for sentence in sentences)
    names = [*sources[0].all_feature_names(model), *target_features(model)]
    rounds = count()

    def named(weights: Doubles) -> dict[str, float]:
        return model.weights | dict(zip(names, weights.tolist(), strict=True))

    def decode(weights: Doubles) -> Graph:
        progress(next(rounds) / (settings.iterations + 1))
        candidate = replace(model, weights=named(weights))

        def translate(source: Source) -> LatticeBatch:
            if model.hiero:  # its lattices are pruned under the weights
                source = prepare(candidate, source.tokens)
            # A wider search than translation will use gives weights that do worse in the narrow one.
            return constrained_search(candidate, source, model.search.beam).lattices()

        graphs = []
        for batch in parallel_map(translate, sources, threads):
            ids = vocab.add_all(batch.vocab)
            graphs.append(batch.graph._replace(label=ids[batch.graph.label]))
        return Graph.concatenate(graphs)

    start = model.weights_of(names).astype(np.float64)
    tuned = tune(decode, list(map(vocab.encode, tokens)), vocab, start, settings, threads)
    return Tuning(named(tuned.weights), tuned.scores)
