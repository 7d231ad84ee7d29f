"""Tuning a model's weights on a dev set."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.input_sizes import MAX_SENTENCE_TOKENS
from fstmt.cascade.model import Model
from fstmt.cascade.search import Search, widen_for_target_stages
from fstmt.cascade.source import Block, Source, apply_stages, split_source_stages, tokenise_block
from fstmt.cascade.stored_text import split_target_words
from fstmt.core.arrays import Bools, Doubles
from fstmt.core.errors import FstmtError
from fstmt.core.memory_pages import release_freed_memory
from fstmt.core.parallel import Workers
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets
from fstmt.core.vocab import Vocab
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.pipeline.data.parallel_text import DevSet
from fstmt.tune.settings import TuneSettings
from fstmt.tune.validation import Check, Fold, tune_with_validation


class Tuning(NamedTuple):
    """Tuned weights, and how they scored."""

    weights: dict[str, float]
    scores: list[float]  # on the dev set, before tuning and after each round
    check: Check | None  # the scores on sentences that were not tuned on


class _DevDecoder:
    """Translates dev blocks under each round's weights. It holds the model, which a cluster then receives once."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.fixed_stages, self.weighted_stages = split_source_stages(model)

    def prepare_block(self, block: Block) -> Batch | Source:
        """The block after the source stages that do not depend on the weights, and so need run only once."""
        tokens = tokenise_block(self.model, block)
        if tokens.is_text and np.diff(tokens.lattices.graph.arc_offsets).max() > MAX_SENTENCE_TOKENS:
            raise FstmtError(f"a line of the dev set is longer than the limit of {MAX_SENTENCE_TOKENS:,} tokens")
        batch = apply_stages(self.model, tokens, self.fixed_stages)
        return batch if self.weighted_stages else Source.from_batch(self.model, batch)

    def __call__(self, item: tuple[dict[str, float], Batch | Source]) -> LatticeBatch:
        """The output lattices for a pair of weights and a prepared block."""
        (weights, source), model = item, self.model
        if weights != model.weights:
            model = self.model = replace(model, weights=weights)
        if isinstance(source, Batch):
            source = Source.from_batch(model, apply_stages(model, source, self.weighted_stages))
        # A wider search than translation will use gives weights that do worse in the narrow one.
        return Search.run(model, source, widen_for_target_stages(model).beam).apply_target_stages().lattices


def encode_references(model: Model, references: Sequence[Sequence[str]]) -> tuple[list[Ragged], Vocab]:
    """Each set of references as the words of output lattices, in a vocabulary of their own."""
    tokens = [[split_target_words(model, line) for line in lines] for lines in references]
    vocab = Vocab.by_frequency(sentence for sentences in tokens for sentence in sentences)
    return list(map(vocab.encode, tokens)), vocab


def relabel_lattices(batch: LatticeBatch, vocab: Vocab) -> Graph:
    """The batch's lattices in the ids of `vocab`, to which their new words are added."""
    return batch.graph._replace(label=vocab.add_all(batch.vocab)[batch.graph.label])


def _find_tuned_weights(model: Model, weights: dict[str, float]) -> Bools:
    """Which of a model's weights have left their features' starting values."""
    starting = {name: feature.weight for each in model.components for name, feature in each.features.items()}
    return np.array([weight != starting.get(name, weight) for name, weight in weights.items()])


def tune_weights(
    model: Model, dev: DevSet, settings: TuneSettings, workers: Workers, progress: Callable[[float], None]
) -> Tuning:
    """Tune the weight of every feature of the output lattices, with two-fold validation over alternate blocks."""
    if len(dev.source) < 2:  # one sentence cannot both tune and check
        return Tuning(model.weights, [], None)
    translate, rounds, (targets, vocab) = _DevDecoder(model), count(), encode_references(model, dev.references)
    sources = list(workers.map_here(translate.prepare_block, dev.source))
    features = translate((model.weights, sources[0])).weights

    def name_weights(weights: Doubles) -> dict[str, float]:
        return model.weights | dict(zip(features, weights.tolist(), strict=True))

    def make_fold(blocks: range) -> Fold:
        @lru_cache(1)
        def decode(weights: tuple[float, ...]) -> list[Graph]:
            progress(next(rounds) / (2 * settings.iterations + 5))
            if model.parser:  # its charts leave much behind
                release_freed_memory()
            items = [(name_weights(np.array(weights)), sources[block]) for block in blocks]
            return [relabel_lattices(batch, vocab) for batch in workers.map(translate, items)]

        rows = concatenate_ranges(offsets[blocks], offsets[1:][blocks])
        return Fold(lambda weights: decode(tuple(weights)), [target.take(rows) for target in targets])

    offsets = lengths_to_offsets(list(map(len, dev.source)))
    start = np.array([*features.values()], np.float32).astype(np.float64)
    folds = [make_fold(range(first, len(dev.source), 2)) for first in (0, 1)]
    is_speech, is_raw_text = not dev.lines, model.text.target is not None
    # Lattices tell little that is new about the weights that text has set.
    trusted = _find_tuned_weights(model, features) if is_speech else None
    tuned = tune_with_validation(folds, vocab, start, settings, is_raw_text, workers, is_speech, trusted)
    return Tuning(model.weights if tuned.weights is start else name_weights(tuned.weights), tuned.scores, tuned.check)
