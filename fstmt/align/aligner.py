"""Word alignment: two directional models, trained by EM to agree (Liang, Taskar and Klein 2006)."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fstmt.align.fertility import Parameters, best_places, estimate, fertility_posteriors
from fstmt.align.grids import Shard, cut_into_shards, links_in, views
from fstmt.align.lexicon import Language, Lexicon
from fstmt.align.own import NO_LINKS, OwnLinks
from fstmt.align.positions import NEAR, first_jumps, hmm_posteriors, ibm_posteriors, jump_weights
from fstmt.align.settings import AlignSettings, Model
from fstmt.align.symmetrise import symmetrise
from fstmt.core.arrays import Bools, Floats, Ints
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged
from fstmt.core.shards import frequencies
from fstmt.core.tally import PairCounts, Tally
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
    workers: Workers = ONE_THREAD,
) -> Ragged:
    """Each pair's links as a sorted row i0, j0, i1, j1, ... The row is empty if the pair is not `alignable`."""
    usable = alignable(source, target)
    lengths = np.zeros(len(usable), np.int64)
    if not usable.any():
        return Ragged.from_lengths(lengths, np.zeros(0))
    if not usable.all():
        source, target = source.take(usable), target.take(usable)
    lexicon = Lexicon(Language.of(source, source_vocab), Language.of(target, target_vocab), [])
    sample = np.arange(0, source.size, Shard.of(source, target).cells // WARM_UP_CELLS + 1)
    learned = _Learned(lexicon, [first_jumps(), first_jumps()], [])
    warm_up = _Trainer(source.take(sample), target.take(sample), learned, workers)
    for _ in range(WARM_UP_ROUNDS):
        warm_up.train("ibm1", warming_up=True)
    trainer = _Trainer(source, target, warm_up.learned, workers)
    for model in _schedule(settings):
        trainer.train(model, warming_up=False)
    links = Ragged.concatenate(workers.map(partial(_links, trainer.learned, settings), trainer.shards))
    lengths[usable] = links.lengths
    return Ragged.from_lengths(lengths, links.values)


def _schedule(settings: AlignSettings) -> list[Model]:
    """The rounds before the pass that yields the links. A fertility model's first is the HMM's last."""
    hmm: list[Model] = ["hmm"]
    if settings.model in FERTILE:
        return hmm * (settings.iterations - 2) + [settings.model] * 2
    return [settings.model] * (settings.iterations - 1)


class _Learned(NamedTuple):
    """All that one round hands to the next, apart from each shard's own links."""

    lexicon: Lexicon
    jumps: list[Floats]  # for each direction
    fertility: list[Parameters]  # likewise, once there is any


class _Trainer:
    def __init__(self, source: Ragged, target: Ragged, learned: _Learned, workers: Workers) -> None:
        self.texts, self.learned, self.workers = (source, target), learned, workers
        self.shards = [(shard, NO_LINKS) for shard in cut_into_shards(source, target)]
        sizes = len(learned.lexicon.source.frequencies), len(learned.lexicon.target.frequencies)
        self.seen = list(map(frequencies, (source.values, target.values), sizes))

    def train(self, model: Model, warming_up: bool) -> None:
        """One round of EM."""
        tally, jump_counts, alignments = Tally(), np.zeros((2, NEAR + 1)), []
        expect = partial(_expect, self.learned, model, warming_up)
        for index, found in enumerate(self.workers.map(expect, self.shards)):
            tally.add(found.pairs)
            jump_counts += found.jump_counts
            alignments.append(found.places)
            self.shards[index] = self.shards[index][0], found.own
        lexicon, jumps, fertility = self.learned
        lexicon = lexicon.estimated(tally.totals(), self.seen, self.workers)
        if model not in TENSION:
            jumps = list(map(jump_weights, jump_counts))
        if model in FERTILE:
            places = map(np.concatenate, zip(*alignments, strict=True))
            fertility = list(map(estimate, self.texts, self.texts[::-1], places, [model == "ibm4"] * 2))
        self.learned = _Learned(lexicon, jumps, fertility)


class _Expected(NamedTuple):
    pairs: PairCounts
    own: OwnLinks
    jump_counts: Floats  # a row for each direction
    places: list[Ints]  # each direction's best alignment, for the fertility models


def _expect(learned: _Learned, model: Model, warming_up: bool, item: tuple[Shard, OwnLinks]) -> _Expected:
    """A link counts as far as both directions believe in it."""
    shard, (forward, reverse, jump_counts) = item[0], _posteriors(learned, model, *item)
    # While posteriors are flat, their product would be too light to outweigh any prior.
    weights = np.sqrt(forward * reverse) if warming_up else forward * reverse
    own = OwnLinks.above(WARM_UP_FLOOR if warming_up else FLOOR, weights)
    places = list(map(best_places, views(shard), (forward, reverse))) if model in FERTILE else []
    return _Expected(own.word_pairs(shard), NO_LINKS if warming_up else own, jump_counts, places)


def _links(learned: _Learned, settings: AlignSettings, item: tuple[Shard, OwnLinks]) -> Ragged:
    shard, (forward, reverse, _) = item[0], _posteriors(learned, settings.model, *item)
    return links_in(shard, symmetrise(shard, forward, reverse, settings.symmetrisation, settings.threshold))


def _posteriors(learned: _Learned, model: Model, shard: Shard, own: OwnLinks) -> tuple[Floats, Floats, Floats]:
    """Those of the two directions, and the expected jumps."""
    scores = learned.lexicon.scores(shard, own.grids(shard))
    if model in TENSION:
        forward, reverse = map(ibm_posteriors, views(shard), scores, [TENSION[model]] * 2)
        return forward, reverse, np.zeros((2, NEAR + 1), np.float32)
    (forward, ahead), (reverse, back) = map(hmm_posteriors, views(shard), scores, learned.jumps)
    if learned.fertility:
        given, guides = (shard.source, shard.target), (forward, reverse)
        forward, reverse = map(fertility_posteriors, views(shard), given, scores, guides, learned.fertility)
    return forward, reverse, np.stack([ahead, back])
