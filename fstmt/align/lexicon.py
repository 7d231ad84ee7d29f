"""Lexical scores, from one table of expected link counts that serves both directions.

A link's score is p(emitted word | given word) / p(emitted word), so 1 says nothing either way; a word's score for
having no link is how often it has none. Scores start from spelling and are refined level by level, from short stems to
whole words, each level being the prior of the next.
"""

from typing import NamedTuple

import numpy as np

from fstmt.align.grids import ONE, ZERO, Shard
from fstmt.align.spelling import signatures, spelling_scores, stem_ids
from fstmt.core.arrays import Floats, Ints, Longs
from fstmt.core.jit import inline, kernel
from fstmt.core.parallel import Workers
from fstmt.core.ragged import Ragged, order_by
from fstmt.core.shards import frequencies
from fstmt.core.tally import PairCounts
from fstmt.core.vocab import Vocab

# Each level's stem length, and how many links the level before it is worth.
LEVELS = ((3, 3.0), (5, 10.0), (None, 10.0))
UNLINKED_PRIOR = np.float32(3)
LEAST_COUNT = 0.02


class Language(NamedTuple):
    """What is known of each word before training."""

    frequencies: Longs
    signatures: Longs
    stems: list[Ints]  # for each level

    @staticmethod
    def of(text: Ragged, vocab: Vocab) -> "Language":
        stems = [stem_ids(vocab.spellings, length) for length, _ in LEVELS]
        return Language(frequencies(text.values, len(vocab)), signatures(vocab.spellings), stems)


class Side(NamedTuple):
    """One language at one level."""

    stem: Ints  # of each word
    rarity: Floats  # 1 / p(stem)
    seen: Floats  # how often each stem occurred in the pairs counted
    linked: Floats  # how often it was linked


class Level(NamedTuple):
    source: Side
    target: Side
    partners: Ragged  # for each source stem, the target stems that it was linked to
    counts: Floats  # how often, for each of those
    prior: np.float32


class Scores(NamedTuple):
    forward: Floats
    reverse: Floats


class Lexicon(NamedTuple):
    source: Language
    target: Language
    levels: list[Level]

    def scores(self, shard: Shard, own: Floats) -> Scores:
        """Each cell's score, leaving out `own`, the weights that this very shard added to the counts.

        If they were left in, rare words would confirm their own first guesses.
        """
        bits = self.source.signatures[shard.source.values], self.target.signatures[shard.target.values]
        spelling = spelling_scores(shard, *bits)
        scores = Scores(spelling, spelling.copy())
        owners = shard.source.owners()
        for level in self.levels:
            _refine(shard, owners, order_by(level.source.stem[shard.source.values]), level, own, scores)
        return scores

    def estimated(self, links: PairCounts, seen: list[Longs], workers: Workers) -> "Lexicon":
        """Start afresh from the links of some text, whose two sides have `seen` each word so many times."""
        sides = map(_sides, (self.source, self.target), seen, links.sides, [links.counts] * 2)

        def level(job: tuple[Side, Side, float]) -> Level:
            source, target, prior = job
            pairs = links.merged(source.stem, target.stem, LEAST_COUNT)
            partners = Ragged.from_lengths(np.bincount(pairs.sides[0], minlength=len(source.seen)), pairs.sides[1])
            return Level(source, target, partners, pairs.counts, np.float32(prior))

        jobs = list(zip(*sides, (prior for _, prior in LEVELS), strict=True))
        return self._replace(levels=list(workers.map_here(level, jobs[::-1]))[::-1])  # the largest first


def _sides(language: Language, seen: Longs, linked_words: Longs, weights: Floats) -> list[Side]:
    by_word = language.frequencies, seen, np.bincount(linked_words, weights, len(seen))
    sides = []
    for stem in language.stems:
        occurrences, *counted = (np.bincount(stem, counts).astype(np.float32) for counts in by_word)
        sides.append(Side(stem, occurrences.sum() / np.maximum(occurrences, 1), *counted))
    return sides


@inline
def _refine_unlinked(side: Side, stem: int, own: np.float32, scores: Floats, cell: int) -> np.float32:
    """Update a word's score for having no link. Returns how often its stem was linked elsewhere."""
    linked = max(side.linked[stem] - own, ZERO)
    seen = max(side.seen[stem] - ONE, linked)
    scores[cell] = (seen - linked + UNLINKED_PRIOR * scores[cell]) / (seen + UNLINKED_PRIOR)
    return linked


@inline
def _spread_counts(level: Level, stem: int, counts: Floats, factor: np.float32) -> None:
    first, end = level.partners.offsets[stem], level.partners.offsets[stem + 1]
    partners, values = level.partners.values[first:end], level.counts[first:end]
    for index in range(len(partners)):
        counts[np.uint32(partners[index])] = values[index] * factor


class _Columns(NamedTuple):
    """What each of a shard's target words brings to its cells."""

    stem: Ints
    rarity: Floats
    share: Floats  # 1 / its total count


@inline
def _refine_columns(shard: Shard, level: Level, own: Floats, scores: Scores, columns: _Columns) -> None:
    for pair in range(len(shard.starts) - 1):
        for word in range(shard.target.offsets[pair], shard.target.offsets[pair + 1]):
            cell = shard.starts[pair] + word - shard.target.offsets[pair] + 1
            stem = columns.stem[word] = level.target.stem[shard.target.values[word]]
            linked = _refine_unlinked(level.target, stem, own[cell], scores.forward, cell)
            columns.rarity[word], columns.share[word] = level.target.rarity[stem], ONE / (linked + level.prior)


@kernel
def _refine(shard: Shard, owners: Ints, order: Longs, level: Level, own: Floats, scores: Scores) -> None:
    """Source words come in `order` of stem, so that each stem's counts are spread out once and need no search."""
    words = len(shard.target.values)
    columns = _Columns(np.empty(words, np.int32), np.zeros(words, np.float32), np.zeros(words, np.float32))
    _refine_columns(shard, level, own, scores, columns)
    counts, previous = np.zeros(len(level.target.seen), np.float32), -1
    for word in order:
        pair, stem = owners[word], level.source.stem[shard.source.values[word]]
        if stem != previous:
            _spread_counts(level, max(previous, 0), counts, ZERO)
            _spread_counts(level, stem, counts, ONE)
            previous = stem
        first, length = shard.target.offsets[pair], shard.target.offsets[pair + 1] - shard.target.offsets[pair]
        row = shard.starts[pair] + (word - shard.source.offsets[pair] + 1) * (length + 1)
        linked = _refine_unlinked(level.source, stem, own[row], scores.reverse, row)
        rarity, share = level.source.rarity[stem], ONE / (linked + level.prior)
        for j in range(length):
            cell, column = np.uint64(row + 1 + j), np.uint64(first + j)
            count = max(counts[np.uint32(columns.stem[column])] - own[cell], ZERO)
            scores.forward[cell] = (count * columns.rarity[column] + level.prior * scores.forward[cell]) * share
            scores.reverse[cell] = (count * rarity + level.prior * scores.reverse[cell]) * columns.share[column]
