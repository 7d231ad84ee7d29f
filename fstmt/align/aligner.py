"""Word alignment: two directional models, trained by EM to agree (Liang, Taskar and Klein 2006)."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fstmt.align.fertility import FertilityModel, best_places, estimate_fertility_model, fertility_posteriors
from fstmt.align.grids import Shard, cells_to_links, cut_into_shards, directed_views
from fstmt.align.hmm import NEAR_JUMPS, estimate_jump_weights, hmm_posteriors, initial_jump_weights
from fstmt.align.ibm1_ibm2 import ibm_posteriors
from fstmt.align.leave_one_out import NO_LINKS, OwnLinks
from fstmt.align.lexical_model import LexicalModel, WordProperties
from fstmt.align.settings import AlignmentModel, AlignSettings
from fstmt.align.symmetrise import symmetrise
from fstmt.core.arrays import Bools, Floats, Ints
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged
from fstmt.core.shards import count_ids
from fstmt.core.tally import PairCounts, Tally
from fstmt.core.vocab import Vocab

MAX_WORDS = 1000
WARM_UP_ROUNDS = 2
WARM_UP_CELLS = 3_000_000  # early posteriors are dense and costly to count, so the warm-up uses a sample
WARM_UP_MIN_WEIGHT = 0.5 / MAX_WORDS
MIN_LINK_WEIGHT = 0.01  # links with a smaller weight are not counted
DIAGONAL_TENSION = {"ibm1": 0.0, "ibm2": 4.0}  # how strongly each model prefers links near the diagonal
FERTILITY_MODELS = {"ibm3": 3, "ibm4": 4, "ibm5": 5}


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
    """Train an aligner on the pairs and return each pair's links as a sorted row i0, j0, i1, j1, ...

    Positions count from 0. The row is empty if the pair is not `alignable`.
    """
    usable = alignable(source, target)
    lengths = np.zeros(len(usable), np.int64)
    if not usable.any():
        return Ragged.from_lengths(lengths, np.zeros(0))
    if not usable.all():
        source, target = source.take(usable), target.take(usable)
    lexical_model = LexicalModel(WordProperties.of(source, source_vocab), WordProperties.of(target, target_vocab), [])
    sample = np.arange(0, source.size, Shard.of(source, target).cells // WARM_UP_CELLS + 1)
    parameters = _AlignerParameters(lexical_model, [initial_jump_weights(), initial_jump_weights()], [])
    warm_up = _EmTrainer(source.take(sample), target.take(sample), parameters, workers)
    for _ in range(WARM_UP_ROUNDS):
        warm_up.run_iteration("ibm1", warming_up=True)
    trainer = _EmTrainer(source, target, warm_up.parameters, workers)
    for model in _training_schedule(settings, settings.count_passes(len(source.values))):
        trainer.run_iteration(model, warming_up=False)
    links = Ragged.concatenate(workers.map(partial(_align_shard, trainer.parameters, settings), trainer.shards))
    lengths[usable] = links.lengths
    return Ragged.from_lengths(lengths, links.values)


def _training_schedule(settings: AlignSettings, passes: int) -> list[AlignmentModel]:
    """The model of each EM iteration before the last pass, which yields the links.

    The first iteration of a fertility model still aligns with the HMM, as it has no parameters of its own yet.
    """
    hmm: list[AlignmentModel] = ["hmm"]
    if settings.model in FERTILITY_MODELS:
        return hmm * (passes - 2) + [settings.model] * 2
    return [settings.model] * (passes - 1)


class _AlignerParameters(NamedTuple):
    """What one EM iteration passes to the next, apart from each shard's leave-one-out links."""

    lexical_model: LexicalModel
    jumps: list[Floats]  # the HMM's jump weights, for each direction
    fertility: list[FertilityModel]  # for each direction; empty until a fertility model has been estimated


class _EmTrainer:
    """EM training on one text. Keeps the current parameters, and each shard's links from the last iteration."""

    def __init__(self, source: Ragged, target: Ragged, parameters: _AlignerParameters, workers: Workers) -> None:
        self.texts, self.parameters, self.workers = (source, target), parameters, workers
        self.shards = [(shard, NO_LINKS) for shard in cut_into_shards(source, target)]
        sizes = len(parameters.lexical_model.source.frequencies), len(parameters.lexical_model.target.frequencies)
        self.word_counts = list(map(count_ids, (source.values, target.values), sizes))

    def run_iteration(self, model: AlignmentModel, warming_up: bool) -> None:
        """Run one EM iteration of `model` over all shards, and replace `parameters`."""
        tally, jump_counts, alignments = Tally(), np.zeros((2, NEAR_JUMPS + 1)), []
        e_step = partial(_run_e_step, self.parameters, model, warming_up)
        for index, expected in enumerate(self.workers.map(e_step, self.shards)):
            tally.add(expected.pairs)
            jump_counts += expected.jump_counts
            alignments.append(expected.best_alignments)
            self.shards[index] = self.shards[index][0], expected.own_links
        lexical_model, jumps, fertility = self.parameters
        lexical_model = lexical_model.reestimate(tally.totals(), self.word_counts, self.workers)
        if model not in DIAGONAL_TENSION:
            jumps = list(map(estimate_jump_weights, jump_counts))
        if model in FERTILITY_MODELS:
            places, numbers = map(np.concatenate, zip(*alignments, strict=True)), [FERTILITY_MODELS[model]] * 2
            fertility = list(map(estimate_fertility_model, self.texts, self.texts[::-1], places, numbers))
        self.parameters = _AlignerParameters(lexical_model, jumps, fertility)


class _ExpectedCounts(NamedTuple):
    """What the E-step finds in one shard."""

    pairs: PairCounts
    own_links: OwnLinks
    jump_counts: Floats  # a row for each direction
    best_alignments: list[Ints]  # each direction's best alignment, for the fertility models


def _run_e_step(
    parameters: _AlignerParameters, model: AlignmentModel, warming_up: bool, item: tuple[Shard, OwnLinks]
) -> _ExpectedCounts:
    """Collect a shard's expected counts. A link's weight is the product of its posteriors in the two directions."""
    shard, (forward, reverse, jump_counts) = item[0], _compute_posteriors(parameters, model, *item)
    # The geometric mean is for the warm-up: a product of flat posteriors is too small to outweigh the priors.
    weights = np.sqrt(forward * reverse) if warming_up else forward * reverse
    own_links = OwnLinks.above(WARM_UP_MIN_WEIGHT if warming_up else MIN_LINK_WEIGHT, weights)
    places = list(map(best_places, directed_views(shard), (forward, reverse))) if model in FERTILITY_MODELS else []
    return _ExpectedCounts(
        own_links.count_word_pairs(shard), NO_LINKS if warming_up else own_links, jump_counts, places
    )


def _align_shard(parameters: _AlignerParameters, settings: AlignSettings, item: tuple[Shard, OwnLinks]) -> Ragged:
    """A shard's symmetrised links under the trained parameters, a row for each pair."""
    shard, (forward, reverse, _) = item[0], _compute_posteriors(parameters, settings.model, *item)
    return cells_to_links(shard, symmetrise(shard, forward, reverse, settings.symmetrisation, settings.threshold))


def _compute_posteriors(
    parameters: _AlignerParameters, model: AlignmentModel, shard: Shard, own_links: OwnLinks
) -> tuple[Floats, Floats, Floats]:
    """Each cell's posterior in the forward and the reverse direction, and each direction's expected jump counts."""
    scores = parameters.lexical_model.score_cells(shard, own_links.to_grids(shard))
    if model in DIAGONAL_TENSION:
        forward, reverse = map(ibm_posteriors, directed_views(shard), scores, [DIAGONAL_TENSION[model]] * 2)
        return forward, reverse, np.zeros((2, NEAR_JUMPS + 1), np.float32)
    (forward, forward_jumps), (reverse, reverse_jumps) = map(
        hmm_posteriors, directed_views(shard), scores, parameters.jumps
    )
    if parameters.fertility:
        given, hmm_results = (shard.source, shard.target), (forward, reverse)
        forward, reverse = map(
            fertility_posteriors, directed_views(shard), given, scores, hmm_results, parameters.fertility
        )
    return forward, reverse, np.stack([forward_jumps, reverse_jumps])
