"""Lexical scores, from one table of expected link counts that serves both directions.

A link's score is p(emitted word | given word) / p(emitted word), so 1 says nothing either way; a word's score for having
no link is how often it has none. Scores start from spelling and are refined level by level, from short stems to whole
words, each level being the prior of the next.
"""

from typing import NamedTuple

import numpy as np

from fstmt.align.counts import PairTable, WordPairs
from fstmt.align.grids import ONE, ZERO, Shard
from fstmt.align.spelling import signatures, spelling_scores, stem_ids
from fstmt.core.arrays import Floats, Ints, Longs
from fstmt.core.jit import inline, kernel, prefetch
from fstmt.core.ragged import Ragged
from fstmt.core.table import mix, pair_key, slot_of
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
        return Language(np.bincount(text.values, minlength=len(vocab)), signatures(vocab.spellings), stems)


class Side(NamedTuple):
    """One language at one level."""

    stem: Ints  # of each word
    rarity: Floats  # 1 / p(stem)
    seen: Floats  # how often each stem occurred in the pairs counted
    linked: Floats  # how often it was linked


class Level(NamedTuple):
    source: Side
    target: Side
    keys: Longs  # a hash table of stem pairs
    counts: Floats
    prior: np.float32


class Scores(NamedTuple):
    forward: Floats
    reverse: Floats


class Lexicon:
    def __init__(self, source: Language, target: Language) -> None:
        self.source, self.target = source, target
        self.levels: list[Level] = []

    def scores(self, shard: Shard, own: Floats) -> Scores:
        """Each cell's score, leaving out `own`, the weights that this very shard added to the counts.

        If they were left in, rare words would confirm their own first guesses.
        """
        bits = self.source.signatures[shard.source.values], self.target.signatures[shard.target.values]
        spelling = spelling_scores(shard, *bits)
        scores = Scores(spelling, spelling.copy())
        for level in self.levels:
            _refine(shard, level, own, scores)
        return scores

    def estimate(self, links: WordPairs, source_text: Ints, target_text: Ints) -> None:
        """Start afresh from the links that were found in some text."""
        self.levels = []
        source_sides = _sides(self.source, source_text, links.words[0], links.counts)
        target_sides = _sides(self.target, target_text, links.words[1], links.counts)
        for source, target, (_, prior) in zip(source_sides, target_sides, LEVELS, strict=True):
            pairs = PairTable(links.mapped(source.stem, target.stem)).above(LEAST_COUNT)
            table = PairTable(pairs, 3 * len(pairs.keys))  # roomy, as most look-ups find nothing
            self.levels.append(Level(source, target, table.keys, table.counts, np.float32(prior)))


def _sides(language: Language, text: Ints, linked_words: Longs, weights: Floats) -> list[Side]:
    size = len(language.frequencies)
    by_word = language.frequencies, np.bincount(text, minlength=size), np.bincount(linked_words, weights, size)
    sides = []
    for stem in language.stems:
        occurrences, seen, linked = (np.bincount(stem, counts).astype(np.float32) for counts in by_word)
        sides.append(Side(stem, occurrences.sum() / np.maximum(occurrences, 1), seen, linked))
    return sides


@inline
def _refine_unlinked(side: Side, stem: int, own: float, scores: Floats, cell: int) -> float:
    """Update a word's score for having no link. Returns how often its stem was linked elsewhere."""
    linked = max(side.linked[stem] - own, ZERO)
    seen = max(side.seen[stem] - ONE, linked)
    scores[cell] = (seen - linked + UNLINKED_PRIOR * scores[cell]) / (seen + UNLINKED_PRIOR)
    return linked


@inline
def _look_up(level: Level, stem: int, stems: Ints, counts: Floats) -> None:
    for j in range(len(stems)):
        slot = mix(0, pair_key(stem, stems[j])) & (len(level.keys) - 1)
        prefetch(level.keys, slot)
        prefetch(level.counts, slot)
    for j in range(len(stems)):
        counts[j] = level.counts[slot_of(level.keys, pair_key(stem, stems[j]))]


@kernel
def _refine(shard: Shard, level: Level, own: Floats, scores: Scores) -> None:
    for pair in range(len(shard.starts) - 1):
        source = shard.source.values[shard.source.offsets[pair] : shard.source.offsets[pair + 1]]
        target = shard.target.values[shard.target.offsets[pair] : shard.target.offsets[pair + 1]]
        start, stems, columns = (
            shard.starts[pair],
            np.empty(len(target), np.int32),
            np.zeros((3, len(target)), np.float32),
        )
        rarities, shares, counts = columns[0], columns[1], columns[2]
        for j in range(len(target)):
            stems[j] = level.target.stem[target[j]]
            linked = _refine_unlinked(level.target, stems[j], own[start + j + 1], scores.forward, start + j + 1)
            rarities[j], shares[j] = level.target.rarity[stems[j]], ONE / (linked + level.prior)
        for i in range(len(source)):
            row, stem = start + (i + 1) * (len(target) + 1), level.source.stem[source[i]]
            linked = _refine_unlinked(level.source, stem, own[row], scores.reverse, row)
            rarity, share = level.source.rarity[stem], ONE / (linked + level.prior)
            _look_up(level, stem, stems, counts)
            for j in range(len(target)):
                cell = np.uint64(row + 1 + j)
                count = max(counts[j] - own[cell], ZERO)
                scores.forward[cell] = (count * rarities[j] + level.prior * scores.forward[cell]) * share
                scores.reverse[cell] = (count * rarity + level.prior * scores.reverse[cell]) * shares[j]
