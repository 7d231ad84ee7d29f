"""Word alignment: two directional models, trained by EM to agree (Liang, Taskar and Klein 2006)."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fstmt.align.counts import PairTable, WordPairs, collect
from fstmt.align.fertility import Parameters, best_places, estimate, fertility_posteriors
from fstmt.align.grids import Shard, cut_into_shards, links_in, views
from fstmt.align.lexicon import Language, Lexicon
from fstmt.align.positions import NEAR, first_jumps, hmm_posteriors, ibm_posteriors, jump_weights
from fstmt.align.settings import AlignSettings, Model
from fstmt.align.symmetrise import symmetrise
from fstmt.core.arrays import Bools, Floats, Ints
from fstmt.core.parallel import parallel_map
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab

MAX_WORDS = 1000
WARM_UP_ROUNDS = 2
WARM_UP_CELLS = 3_000_000  # early posteriors are spread over every cell, so only a sample's are counted
WARM_UP_FLOOR = 0.5 / MAX_WORDS
FLOOR = 0.01  # lighter links are not counted
TENSION = {"ibm1": 0.0, "ibm2": 4.0}
FERTILE = ("ibm3", "ibm4")


def alignable(source: Ragged, target: Ragged) -> Bools:
    """Which pairs have 1 to MAX_WORDS words on both sides."""
    lengths = np.stack([source.lengths, target.lengths])
    return (lengths.min(axis=0) > 0) & (lengths.max(axis=0) <= MAX_WORDS)


def align(
    source: Ragged,
    target: Ragged,
    source_vocab: Vocab,
    target_vocab: Vocab,
    settings: AlignSettings,
    threads: int | None,
) -> Ragged:
    """Each pair's links as a sorted row i0, j0, i1, j1, ... The row is empty if the pair is not `alignable`."""
    usable = alignable(source, target)
    lengths = np.zeros(len(usable), np.int64)
    if not usable.any():
        return Ragged.from_lengths(lengths, np.zeros(0))
    source, target = source.take(usable), target.take(usable)
    lexicon = Lexicon(Language.of(source, source_vocab), Language.of(target, target_vocab))
    sample = np.arange(0, source.size, Shard.of(source, target).cells // WARM_UP_CELLS + 1)
    warm_up = _Trainer(source.take(sample), target.take(sample), lexicon, threads)
    for _ in range(WARM_UP_ROUNDS):
        warm_up.train("ibm1", warming_up=True)
    trainer = _Trainer(source, target, lexicon, threads)
    for model in _schedule(settings):
        trainer.train(model, warming_up=False)
    links = Ragged.concatenate(parallel_map(partial(trainer.links, settings), range(len(trainer.shards)), threads))
    lengths[usable] = links.lengths
    return Ragged.from_lengths(lengths, links.values)


def _schedule(settings: AlignSettings) -> list[Model]:
    """The rounds before the pass that yields the links. A fertility model's first is the HMM's last."""
    hmm: list[Model] = ["hmm"]
    if settings.model in FERTILE:
        return hmm * (settings.iterations - 2) + [settings.model] * 2
    return [settings.model] * (settings.iterations - 1)


class _Posteriors(NamedTuple):
    forward: Floats
    reverse: Floats
    jump_counts: Floats  # a row for each direction


class _Trainer:
    def __init__(self, source: Ragged, target: Ragged, lexicon: Lexicon, threads: int | None) -> None:
        self.texts, self.shards = (source, target), cut_into_shards(source, target)
        self.lexicon, self.threads = lexicon, threads
        self.jumps = [first_jumps(), first_jumps()]
        self.fertility: list[Parameters] = []  # for each direction
        self.counted: dict[int, tuple[Ints, Floats]] = {}  # the cells and weights that each shard last contributed

    def train(self, model: Model, warming_up: bool) -> None:
        """One round of EM."""
        table, jump_counts, alignments = PairTable(), np.zeros((2, NEAR + 1)), []
        for pairs, jumps, places in parallel_map(
            partial(self._expect, model, warming_up), range(len(self.shards)), self.threads
        ):
            table.add(pairs)
            jump_counts += jumps
            alignments.append(places)
        self.lexicon.estimate(table.totals(), *(text.values for text in self.texts))
        if model not in TENSION:
            self.jumps = list(map(jump_weights, jump_counts))
        if model in FERTILE:
            found = map(np.concatenate, zip(*alignments, strict=True))
            self.fertility = list(map(estimate, self.texts, self.texts[::-1], found, [model == "ibm4"] * 2))

    def links(self, settings: AlignSettings, index: int) -> Ragged:
        forward, reverse, _ = self._posteriors(settings.model, index)
        shard = self.shards[index]
        return links_in(shard, symmetrise(shard, forward, reverse, settings.symmetrisation, settings.threshold))

    def _posteriors(self, model: Model, index: int) -> _Posteriors:
        shard = self.shards[index]
        own = np.zeros(shard.cells, np.float32)
        if index in self.counted:
            np.put(own, *self.counted.pop(index))
        scores = self.lexicon.scores(shard, own)
        if model not in TENSION:
            (forward, ahead), (reverse, back) = map(hmm_posteriors, views(shard), scores, self.jumps)
            if self.fertility:
                given, guides = (shard.source, shard.target), (forward, reverse)
                forward, reverse = map(fertility_posteriors, views(shard), given, scores, guides, self.fertility)
            return _Posteriors(forward, reverse, np.stack([ahead, back]))
        forward, reverse = map(ibm_posteriors, views(shard), scores, [TENSION[model]] * 2)
        return _Posteriors(forward, reverse, np.zeros((2, NEAR + 1), np.float32))

    def _expect(self, model: Model, warming_up: bool, index: int) -> tuple[WordPairs, Floats, list[Ints]]:
        """A link counts as far as both directions believe in it."""
        forward, reverse, jump_counts = self._posteriors(model, index)
        # While posteriors are flat, their product would be too light to outweigh any prior.
        weights = np.sqrt(forward * reverse) if warming_up else forward * reverse
        cells = np.flatnonzero(weights > (WARM_UP_FLOOR if warming_up else FLOOR))
        keys, grids = collect(self.shards[index], weights, cells)
        if not warming_up:
            kept = np.flatnonzero(grids > 0).astype(np.int32)
            self.counted[index] = kept, grids[kept]
        places = list(map(best_places, views(self.shards[index]), (forward, reverse))) if model in FERTILE else []
        return WordPairs(keys, weights[cells]), jump_counts, places
