"""Tuning a model's weights on a dev set."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import count
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles
from fstmt.core.parallel import Workers
from fstmt.core.ragged import concatenate_ranges, lengths_to_offsets
from fstmt.core.vocab import Vocab
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.system.custom.constrained import constrained_search, target_features
from fstmt.system.model import Model
from fstmt.system.source import Source, prepare
from fstmt.tune.settings import TuneSettings
from fstmt.tune.validation import Check, Fold, tune_with_validation


class Tuning(NamedTuple):
    weights: dict[str, float]
    scores: list[float]  # on the dev set, before tuning and after each round
    check: Check | None


class _Decoder:
    """Translates under each round's weights, so that a cluster need be sent the model only once."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __call__(self, item: tuple[dict[str, float], Source]) -> LatticeBatch:
        (weights, source), model = item, self.model
        if weights != model.weights:
            model = self.model = replace(model, weights=weights)
        if model.hiero:  # its lattices are pruned under the weights
            source = prepare(model, source.tokens)
        # A wider search than translation will use gives weights that do worse in the narrow one.
        return constrained_search(model, source, model.search.beam).lattices()


def in_ids_of(vocab: Vocab, batch: LatticeBatch) -> Graph:
    """The batch's lattices. Their new words are added to `vocab`."""
    return batch.graph._replace(label=vocab.add_all(batch.vocab)[batch.graph.label])


def tune_weights(
    model: Model,
    dev: list[LatticeBatch],
    references: Sequence[Sequence[str]],
    settings: TuneSettings,
    workers: Workers,
    progress: Callable[[float], None] = lambda done: None,
) -> Tuning:
    """`dev` holds the source as the model's tokens, and `references` a list of lines for each reference set."""
    if len(dev) < 2:  # one sentence cannot both tune and check
        return Tuning(model.weights, [], None)
    sources = list(workers.map_here(partial(prepare, model), dev))
    tokens = [list(map(model.text.target_tokens, lines)) for lines in references]
    vocab = Vocab.by_frequency(sentence for sentences in tokens for sentence in sentences)
    names = [*sources[0].all_feature_names(model), *target_features(model)]
    rounds, translate = count(), _Decoder(model)

    def named(weights: Doubles) -> dict[str, float]:
        return model.weights | dict(zip(names, weights.tolist(), strict=True))

    def make_fold(batches: range) -> Fold:
        @lru_cache(1)
        def decode(weights: tuple[float, ...]) -> list[Graph]:
            progress(next(rounds) / (2 * settings.iterations + 5))
            items = [(named(np.array(weights)), sources[batch]) for batch in batches]
            return [in_ids_of(vocab, batch) for batch in workers.map(translate, items)]

        rows = concatenate_ranges(starts[batches], starts[1:][batches])
        return Fold(lambda weights: decode(tuple(weights)), [vocab.encode(lines).take(rows) for lines in tokens])

    starts, start = lengths_to_offsets(list(map(len, dev))), model.weights_of(names).astype(np.float64)
    folds = [make_fold(range(first, len(dev), 2)) for first in (0, 1)]
    tuned = tune_with_validation(folds, vocab, start, settings, model.text.target is not None, workers)
    return Tuning(model.weights if tuned.weights is start else named(tuned.weights), tuned.scores, tuned.check)
