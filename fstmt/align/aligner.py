"""Word alignment: two directional models, trained by EM to agree (Liang, Taskar and Klein 2006)."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, NamedTuple

import numpy as np
from annotated_types import Ge, Gt, Lt

from fstmt.align.counts import PairTable, WordPairs, collect
from fstmt.align.grids import Shard, cut_into_shards, links_in, views
from fstmt.align.lexicon import Language, Lexicon
from fstmt.align.positions import NEAR, first_jumps, hmm_posteriors, ibm_posteriors, jump_weights
from fstmt.align.symmetrise import Symmetrisation, symmetrise
from fstmt.core.arrays import Bools, Floats, Ints
from fstmt.core.parallel import parallel_map
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab

Model = Literal["ibm1", "ibm2", "hmm"]

MAX_WORDS = 1000
WARM_UP_ROUNDS = 2
WARM_UP_SHARDS = 32  # early posteriors are spread over every cell, so only a sample's are counted
WARM_UP_FLOOR = 0.5 / MAX_WORDS
FLOOR = 0.01  # lighter links are not counted
TENSION = {"ibm1": 0.0, "ibm2": 4.0}


@dataclass(frozen=True)
class AlignSettings:
    model: Model = "hmm"
    symmetrisation: Symmetrisation = "posterior"
    iterations: Annotated[int, Ge(1)] = 4  # passes over the whole corpus; the last one yields the links
    threshold: Annotated[float, Gt(0), Lt(1)] = 0.25  # for "posterior"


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
    trainer = _Trainer(cut_into_shards(source, target), lexicon, threads)
    for _ in range(WARM_UP_ROUNDS):
        trainer.train("ibm1", warming_up=True)
    for _ in range(settings.iterations - 1):
        trainer.train(settings.model, warming_up=False)
    links = Ragged.concatenate(parallel_map(partial(trainer.links, settings), range(len(trainer.shards)), threads))
    lengths[usable] = links.lengths
    return Ragged.from_lengths(lengths, links.values)


class _Posteriors(NamedTuple):
    forward: Floats
    reverse: Floats
    jump_counts: Floats  # a row for each direction


class _Trainer:
    def __init__(self, shards: list[Shard], lexicon: Lexicon, threads: int | None) -> None:
        self.shards, self.lexicon, self.threads = shards, lexicon, threads
        self.jumps = [first_jumps(), first_jumps()]
        self.counted: dict[int, tuple[Ints, Floats]] = {}  # the cells and weights that each shard last contributed

    def train(self, model: Model, warming_up: bool) -> None:
        """One round of EM."""
        chosen = range(0, len(self.shards), len(self.shards) // WARM_UP_SHARDS + 1 if warming_up else 1)
        table, jump_counts = PairTable(), np.zeros((2, NEAR + 1))
        for pairs, jumps in parallel_map(partial(self._expect, model, warming_up), chosen, self.threads):
            table.add(pairs)
            jump_counts += jumps
        source = np.concatenate([self.shards[index].source.values for index in chosen])
        target = np.concatenate([self.shards[index].target.values for index in chosen])
        self.lexicon.estimate(table.above(0), source, target)
        if model == "hmm":
            self.jumps = list(map(jump_weights, jump_counts))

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
        if model == "hmm":
            (forward, ahead), (reverse, back) = map(hmm_posteriors, views(shard), scores, self.jumps)
            return _Posteriors(forward, reverse, np.stack([ahead, back]))
        forward, reverse = map(ibm_posteriors, views(shard), scores, [TENSION[model]] * 2)
        return _Posteriors(forward, reverse, np.zeros((2, NEAR + 1), np.float32))

    def _expect(self, model: Model, warming_up: bool, index: int) -> tuple[WordPairs, Floats]:
        """A link counts as far as both directions believe in it."""
        forward, reverse, jump_counts = self._posteriors(model, index)
        # While posteriors are flat, their product would be too light to outweigh any prior.
        weights = np.sqrt(forward * reverse) if warming_up else forward * reverse
        cells = np.flatnonzero(weights > (WARM_UP_FLOOR if warming_up else FLOOR))
        keys, grids = collect(self.shards[index], weights, cells)
        if not warming_up:
            kept = np.flatnonzero(grids > 0).astype(np.int32)
            self.counted[index] = kept, grids[kept]
        return WordPairs(keys, weights[cells]), jump_counts
