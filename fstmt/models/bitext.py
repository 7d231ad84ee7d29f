"""Word-aligned parallel text, its word counts, and lexical weights."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, Longs
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.ragged import Ragged, intern_parallel_rows, lengths_to_offsets, stable_argsort, take_spans
from fstmt.core.shards import count_ids, shard_rows
from fstmt.core.tally import PairCounts, Tally


class AlignedText(NamedTuple):
    """Rows of source words and of target words, with the links i0, j0, i1, j1, ... within each pair of rows."""

    source: Ragged
    target: Ragged
    links: Ragged

    def shards(self) -> list["AlignedText"]:
        """Split into consecutive ranges of pairs, of about equally many source words."""
        shards = shard_rows(self.source.offsets)
        return [AlignedText(*(side.slice(rows.start, rows.stop) for side in self)) for rows in shards]

    def distinct(self) -> tuple["AlignedText", Ints]:
        """The distinct pairs, links included, and each pair's index among them."""
        numbers, firsts = intern_parallel_rows(*self)
        return AlignedText(*(side.take(firsts) for side in self)), numbers


class Bitext(NamedTuple):
    """Aligned text with links as corpus-wide positions, which suits whole-array operations.

    Link k joins `source.values[link_source[k]]` to `target.values[link_target[k]]`. Links are sorted by source
    position, then by target position.
    """

    source: Ragged
    target: Ragged
    link_source: Longs
    link_target: Longs

    @staticmethod
    def from_links(source: Ragged, target: Ragged, links: Ragged) -> "Bitext":
        """Build from a row of links i0, j0, i1, j1, ... for each pair, counted within the pair and sorted."""
        pair = links.owners()[::2]
        return Bitext(
            source, target, source.offsets[pair] + links.values[::2], target.offsets[pair] + links.values[1::2]
        )

    def links(self) -> Ragged:
        """The inverse of `from_links`."""
        pair = self.source.owners()[self.link_source]
        places = self.link_source - self.source.offsets[pair], self.link_target - self.target.offsets[pair]
        return Ragged.from_lengths(2 * np.bincount(pair, minlength=self.source.size), np.column_stack(places).ravel())

    def take_pairs(self, start: int, stop: int) -> "Bitext":
        """The pairs `start:stop`."""
        first, end = np.searchsorted(self.link_source, self.source.offsets[[start, stop]])
        source, target = self.link_source[first:end], self.link_target[first:end]
        sides = self.source.slice(start, stop), self.target.slice(start, stop)
        return Bitext(*sides, source - self.source.offsets[start], target - self.target.offsets[start])

    def add_word_pairs(self, positions: Longs) -> "Bitext":
        """A copy with a new pair for each of these source positions: that word, and the words it is linked to."""
        source, target = take_spans(self.source.values, positions, positions + 1), self.linked_targets().take(positions)
        return Bitext(
            Ragged.concatenate([self.source, source]),
            Ragged.concatenate([self.target, target]),
            np.append(self.link_source, len(self.source.values) + target.owners()),
            np.append(self.link_target, len(self.target.values) + np.arange(len(target.values))),
        )

    def filter_links(self, keep: Array | slice) -> "Bitext":
        """A copy with only the links that `keep` selects."""
        return self._replace(link_source=self.link_source[keep], link_target=self.link_target[keep])

    def add_links(self, source_positions: Longs, target_positions: Longs) -> "Bitext":
        """The bitext with these links too."""
        keys = np.append(pair_keys(self.link_source, self.link_target), pair_keys(source_positions, target_positions))
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return self._replace(link_source=keys >> 32, link_target=keys & 0xFFFFFFFF)

    def inverted(self) -> "Bitext":
        """The bitext with its two sides exchanged."""
        order = stable_argsort(self.link_target)
        return Bitext(self.target, self.source, self.link_target[order], self.link_source[order])

    def reordered(self, order: Longs) -> "Bitext":
        """The source words put in a new order, given as their old positions."""
        new_position = np.empty_like(order)
        new_position[order] = np.arange(len(order))
        link_source = new_position[self.link_source]
        by_source = stable_argsort(link_source)
        source = Ragged(self.source.offsets, self.source.values[order])
        return Bitext(source, self.target, link_source[by_source], self.link_target[by_source])

    def linked_targets(self) -> Ragged:
        """For each source position, the target words that it is linked to."""
        fertility = np.bincount(self.link_source, minlength=len(self.source.values))
        return Ragged(lengths_to_offsets(fertility), self.target.values[self.link_target])

    def linked_words(self) -> Longs:
        """For each link, the `pair_key` of its source word and its target word."""
        return pair_keys(self.source.values[self.link_source], self.target.values[self.link_target])

    def link_counts(self, weights: Array | None = None) -> Array:
        """For each link, how often its two words are linked in the whole text. Each link may have a weight."""
        pairs, _ = intern_keys(self.linked_words())
        return np.bincount(pairs, weights)[pairs]

    def target_bigrams(self) -> Longs:
        """The `pair_key` of each two adjacent target words, across sentence ends too."""
        return pair_keys(self.target.values[:-1], self.target.values[1:])


class WordCounts(NamedTuple):
    """The corpus-wide counts that segmenting any one shard into tuples needs."""

    links: Tally  # of linked source and target words
    bigrams: Tally  # of adjacent target words
    words: Longs  # of each target word

    @staticmethod
    def of(target: Ints, shards: Iterable[tuple[PairCounts, PairCounts]]) -> "WordCounts":
        """Total what `count_links_and_bigrams` found in each shard. `target` is the whole target text."""
        counts = WordCounts(Tally(), Tally(), count_ids(target, int(target.max()) + 1))
        for links, bigrams in shards:
            counts.links.add(links)
            counts.bigrams.add(bigrams)
        return counts

    @staticmethod
    def from_bitext(bitext: Bitext) -> "WordCounts":
        """The counts of a bitext that is not sharded."""
        return WordCounts.of(bitext.target.values, [count_links_and_bigrams(bitext)])


def count_links_and_bigrams(bitext: Bitext) -> tuple[PairCounts, PairCounts]:
    """The counts of linked word pairs, and of target bigrams."""
    return PairCounts.of(bitext.linked_words()), PairCounts.of(bitext.target_bigrams())


class LexicalCosts(NamedTuple):
    """For each position on one side of a bitext: -log p(word | its linked words), and whether it has no links."""

    cost: Doubles  # the word's share of the lexical weight (Koehn et al. 2003)
    unaligned: Array


class _Side(NamedTuple):
    """One side of a bitext, for computing lexical costs."""

    words: Ints
    weights: Doubles  # how many times each position counts
    linked: Longs  # each link's position


def compute_lexical_costs(bitext: Bitext, uses: Array | None = None) -> tuple[LexicalCosts, LexicalCosts]:
    """The lexical costs of the source given the target, and the reverse. Pair i counts `uses[i]` times."""
    uses = np.ones(bitext.source.size) if uses is None else uses
    source = _Side(bitext.source.values, np.repeat(uses, bitext.source.lengths), bitext.link_source)
    target = _Side(bitext.target.values, np.repeat(uses, bitext.target.lengths), bitext.link_target)
    counts = bitext.link_counts(source.weights[source.linked])
    return _compute_side_costs(source, target, counts), _compute_side_costs(target, source, counts)


def _compute_side_costs(side: _Side, other_side: _Side, counts: Array) -> LexicalCosts:
    """The costs of `side` given `other_side`: the mean of p(word | linked word) over its links, or p(word | NULL)."""
    fertility, other_fertility = (np.bincount(each.linked, minlength=len(each.words)) for each in (side, other_side))
    other_totals = np.bincount(other_side.words, other_side.weights * np.maximum(other_fertility, 1))[
        other_side.words[other_side.linked]
    ]
    probability = np.bincount(side.linked, counts / other_totals, len(side.words)) / np.maximum(fertility, 1)
    unaligned = fertility == 0
    null_counts = np.bincount(side.words[unaligned], side.weights[unaligned])
    probability[unaligned] = null_counts[side.words[unaligned]] / null_counts.sum()
    return LexicalCosts(-np.log(probability), unaligned)
