"""The aligner's lexical model: one table of expected link counts that serves both directions.

A link's score is the ratio p(emitted word | given word) / p(emitted word), so 1 is neutral. A word's score for having
no link is the probability of that. Scores are smoothed hierarchically: they start from spelling similarity and are
refined level by level, from short stems to whole words, each level being the prior of the next.
"""

from typing import NamedTuple

import numpy as np

from fstmt.align.grids import ONE, ZERO, Shard
from fstmt.align.spelling import bigram_signatures, spelling_scores, stem_ids
from fstmt.core.arrays import Floats, Ints, Longs
from fstmt.core.jit import inline, kernel
from fstmt.core.parallel import Workers
from fstmt.core.ragged import Ragged, stable_argsort
from fstmt.core.shards import count_ids
from fstmt.core.tally import PairCounts
from fstmt.core.vocab import Vocab

# Each level's stem length (None: the whole word), and the pseudo-count given to the level before it.
LEVELS = ((3, 3.0), (5, 10.0), (None, 10.0))
UNLINKED_PRIOR = np.float32(3)
MIN_PAIR_COUNT = 0.02  # pairs of stems with a smaller expected count are dropped


class WordProperties(NamedTuple):
    """The frequency, spelling signature and stems of each word of one language. Fixed before training."""

    frequencies: Longs
    signatures: Longs  # see `bigram_signatures`
    stems: list[Ints]  # for each level

    @staticmethod
    def of(text: Ragged, vocab: Vocab) -> "WordProperties":
        stems = [stem_ids(vocab.spellings, length) for length, _ in LEVELS]
        return WordProperties(count_ids(text.values, len(vocab)), bigram_signatures(vocab.spellings), stems)


class StemStatistics(NamedTuple):
    """The counts of one language's stems at one level."""

    stem: Ints  # of each word
    inverse_probability: Floats  # 1 / p(stem)
    seen: Floats  # how often each stem occurred in the pairs counted
    linked: Floats  # how often it was linked


class StemLevel(NamedTuple):
    """The expected link counts between source and target stems of one length, as a sparse matrix."""

    source: StemStatistics
    target: StemStatistics
    partners: Ragged  # for each source stem, the target stems that it was linked to
    counts: Floats  # how often, for each of those
    prior: np.float32


class CellScores(NamedTuple):
    """The lexical score of each cell of a shard, in each direction."""

    forward: Floats
    reverse: Floats


class LexicalModel(NamedTuple):
    """Link counts at each of LEVELS. With no levels yet, it scores by spelling alone."""

    source: WordProperties
    target: WordProperties
    levels: list[StemLevel]

    def score_cells(self, shard: Shard, own_weights: Floats) -> CellScores:
        """Each cell's score, with the shard's own contribution to the counts (`OwnLinks.to_grids`) subtracted.

        Without this leave-one-out step, EM would reinforce whatever links rare words were first given.
        """
        bits = self.source.signatures[shard.source.values], self.target.signatures[shard.target.values]
        spelling = spelling_scores(shard, *bits)
        scores = CellScores(spelling, spelling.copy())
        owners = shard.source.owners()
        for level in self.levels:
            _refine_scores(
                shard, owners, stable_argsort(level.source.stem[shard.source.values]), level, own_weights, scores
            )
        return scores

    def reestimate(self, links: PairCounts, word_counts: list[Longs], workers: Workers) -> "LexicalModel":
        """The M-step: a model with only the counts of `links`, from a text whose sides have these `word_counts`."""
        sides = map(_count_stems, (self.source, self.target), word_counts, links.sides, [links.counts] * 2)

        def build_level(job: tuple[StemStatistics, StemStatistics, float]) -> StemLevel:
            source, target, prior = job
            pairs = links.merged(source.stem, target.stem, MIN_PAIR_COUNT)
            partners = Ragged.from_lengths(np.bincount(pairs.sides[0], minlength=len(source.seen)), pairs.sides[1])
            return StemLevel(source, target, partners, pairs.counts, np.float32(prior))

        jobs = list(zip(*sides, (prior for _, prior in LEVELS), strict=True))
        return self._replace(
            levels=list(workers.map_here(build_level, jobs[::-1]))[::-1]
        )  # the largest job starts first


def _count_stems(
    language: WordProperties, word_counts: Longs, linked_words: Longs, weights: Floats
) -> list[StemStatistics]:
    """Sum one language's word counts and link weights by stem, for each level."""
    by_word = language.frequencies, word_counts, np.bincount(linked_words, weights, len(word_counts))
    sides = []
    for stem in language.stems:
        occurrences, *counted = (np.bincount(stem, counts).astype(np.float32) for counts in by_word)
        sides.append(StemStatistics(stem, occurrences.sum() / np.maximum(occurrences, 1), *counted))
    return sides


@inline
def _refine_unlinked(side: StemStatistics, stem: int, own_weights: np.float32, scores: Floats, cell: int) -> np.float32:
    """Update a word's score for having no link. Returns how often its stem was linked elsewhere."""
    linked = max(side.linked[stem] - own_weights, ZERO)
    seen = max(side.seen[stem] - ONE, linked)
    scores[cell] = (seen - linked + UNLINKED_PRIOR * scores[cell]) / (seen + UNLINKED_PRIOR)
    return linked


@inline
def _scatter_counts(level: StemLevel, stem: int, counts: Floats, factor: np.float32) -> None:
    """Write `factor` times a source stem's sparse row of counts into the dense `counts`. A factor of 0 clears it."""
    first, end = level.partners.offsets[stem], level.partners.offsets[stem + 1]
    partners, values = level.partners.values[first:end], level.counts[first:end]
    for index in range(len(partners)):
        counts[np.uint32(partners[index])] = values[index] * factor


class _Columns(NamedTuple):
    """For each of a shard's target words, the values that all cells of its column share."""

    stem: Ints
    inverse_probability: Floats
    normaliser: Floats  # 1 / (its stem's link count + the level's prior)


@inline
def _refine_columns(shard: Shard, level: StemLevel, own_weights: Floats, scores: CellScores, columns: _Columns) -> None:
    """Fill `columns`, and update each target word's score for having no link."""
    for pair in range(len(shard.starts) - 1):
        for word in range(shard.target.offsets[pair], shard.target.offsets[pair + 1]):
            cell = shard.starts[pair] + word - shard.target.offsets[pair] + 1
            stem = columns.stem[word] = level.target.stem[shard.target.values[word]]
            linked = _refine_unlinked(level.target, stem, own_weights[cell], scores.forward, cell)
            columns.inverse_probability[word], columns.normaliser[word] = (
                level.target.inverse_probability[stem],
                ONE / (linked + level.prior),
            )


@kernel
def _refine_scores(
    shard: Shard, owners: Ints, order: Longs, level: StemLevel, own_weights: Floats, scores: CellScores
) -> None:
    """Update `scores` in place with one level's counts, using the present scores as the prior.

    `order` sorts the shard's source words by stem, so that each stem's counts are scattered into a dense row only once.
    """
    words = len(shard.target.values)
    columns = _Columns(np.empty(words, np.int32), np.zeros(words, np.float32), np.zeros(words, np.float32))
    _refine_columns(shard, level, own_weights, scores, columns)
    counts, previous = np.zeros(len(level.target.seen), np.float32), -1
    for word in order:
        pair, stem = owners[word], level.source.stem[shard.source.values[word]]
        if stem != previous:
            _scatter_counts(level, max(previous, 0), counts, ZERO)
            _scatter_counts(level, stem, counts, ONE)
            previous = stem
        first, length = shard.target.offsets[pair], shard.target.offsets[pair + 1] - shard.target.offsets[pair]
        row = shard.starts[pair] + (word - shard.source.offsets[pair] + 1) * (length + 1)
        linked = _refine_unlinked(level.source, stem, own_weights[row], scores.reverse, row)
        inverse_probability, normaliser = level.source.inverse_probability[stem], ONE / (linked + level.prior)
        for j in range(length):
            cell, column = np.uint64(row + 1 + j), np.uint64(first + j)
            count = max(counts[np.uint32(columns.stem[column])] - own_weights[cell], ZERO)
            scores.forward[cell] = (
                count * columns.inverse_probability[column] + level.prior * scores.forward[cell]
            ) * normaliser
            scores.reverse[cell] = (
                count * inverse_probability + level.prior * scores.reverse[cell]
            ) * columns.normaliser[column]
