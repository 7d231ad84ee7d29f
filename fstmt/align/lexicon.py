"""Lexical scores, from one table of expected link counts that serves both directions.

A score is p(emitted word | given word) / p(emitted word), so 1 says nothing either way. Scores start from spelling and
are refined level by level, from short stems to whole words, each level being the prior of the next.
"""

from typing import NamedTuple

import numpy as np

from fstmt.align.grids import Shard
from fstmt.align.spelling import count_bits
from fstmt.core.arrays import Floats, Ints, Longs
from fstmt.core.jit import kernel
from fstmt.core.table import VACANT, pair_key, slot_of

ZERO, ONE = np.float32(0), np.float32(1)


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


class Scores(NamedTuple):
    forward: Floats
    reverse: Floats


@kernel
def _add(table: Longs, counts: Floats, keys: Longs, weights: Floats) -> int:
    added = 0
    for index in range(len(keys)):
        slot = slot_of(table, keys[index])
        added += table[slot] == VACANT
        table[slot] = keys[index]
        counts[slot] += weights[index]
    return added


class PairCounts:
    """A hash table of counts that grows as needed."""

    def __init__(self) -> None:
        self.keys, self.counts, self.size = np.full(1, VACANT, np.int64), np.zeros(1, np.float32), 0

    def add(self, keys: Longs, weights: Floats) -> None:
        if 3 * (self.size + len(keys)) >= 2 * len(self.keys):
            self.rebuild(self.keys != VACANT, 2 * (self.size + len(keys)))
        self.size += _add(self.keys, self.counts, keys, weights)

    def rebuild(self, keep, slots: int) -> None:
        keys, counts, slots = self.keys[keep], self.counts[keep], 1 << int(slots).bit_length()
        self.keys, self.counts = np.full(slots, VACANT, np.int64), np.zeros(slots, np.float32)
        self.size = _add(self.keys, self.counts, keys, counts)


@kernel
def spelling_scores(shard: Shard, source_bits: Longs, target_bits: Longs, bonus: Floats, unlinked: float) -> Floats:
    """Scores before anything is counted. `bonus` is indexed by the percentage of letter pairs that two words share."""
    scores = np.empty(shard.starts[-1], np.float32)
    for pair in range(len(shard.starts) - 1):
        source = shard.source.values[shard.source.offsets[pair] : shard.source.offsets[pair + 1]]
        target = shard.target.values[shard.target.offsets[pair] : shard.target.offsets[pair + 1]]
        grid = scores[shard.starts[pair] : shard.starts[pair + 1]].reshape(len(source) + 1, len(target) + 1)
        for j in range(len(target) + 1):
            grid[0, j] = unlinked
        for i in range(len(source)):
            grid[i + 1, 0], ours = unlinked, source_bits[source[i]]
            for j in range(len(target)):
                theirs = target_bits[target[j]]
                grid[i + 1, j + 1] = bonus[count_bits(ours & theirs), count_bits(ours | theirs)]
    return scores


@kernel
def refine(shard: Shard, level: Level, own: Floats, scores: Scores, strength: float, null_strength: float) -> None:
    """Bring one level's counts into `scores`, which weigh as much as `strength` links.

    `own` holds the links that these very pairs added to the counts. They are left out, or rare words would confirm
    their own first guesses.
    """
    prior, null_prior = np.float32(strength), np.float32(null_strength)
    for pair in range(len(shard.starts) - 1):
        source = shard.source.values[shard.source.offsets[pair] : shard.source.offsets[pair + 1]]
        target = shard.target.values[shard.target.offsets[pair] : shard.target.offsets[pair + 1]]
        start, width = shard.starts[pair], len(target) + 1
        stems, columns = np.empty(len(target), np.int32), np.empty((3, len(target)), np.float32)
        rarities, shares, counts = columns[0], columns[1], columns[2]
        for j in range(len(target)):
            stem = stems[j] = level.target.stem[target[j]]
            linked = max(level.target.linked[stem] - own[start + j + 1], ZERO)
            rarities[j], shares[j] = level.target.rarity[stem], ONE / (linked + prior)
            seen = max(level.target.seen[stem] - ONE, linked)
            scores.forward[start + j + 1] = (seen - linked + null_prior * scores.forward[start + j + 1]) / (seen + null_prior)
        for i in range(len(source)):
            row, stem = start + (i + 1) * width, level.source.stem[source[i]]
            linked = max(level.source.linked[stem] - own[row], ZERO)
            rarity, share = level.source.rarity[stem], ONE / (linked + prior)
            seen = max(level.source.seen[stem] - ONE, linked)
            scores.reverse[row] = (seen - linked + null_prior * scores.reverse[row]) / (seen + null_prior)
            for j in range(len(target)):
                counts[j] = level.counts[slot_of(level.keys, pair_key(stem, stems[j]))]
            forward, reverse, ours = scores.forward[row + 1 :], scores.reverse[row + 1 :], own[row + 1 :]
            for j in range(len(target)):
                count = max(counts[j] - ours[j], ZERO)
                forward[j] = (count * rarities[j] + prior * forward[j]) * share
                reverse[j] = (count * rarity + prior * reverse[j]) * shares[j]
