"""Word-aligned parallel text."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, Longs
from fstmt.core.ragged import Ragged, distinct_rows, offsets_of, order_by, spans_of
from fstmt.core.shards import frequencies, shards_of
from fstmt.core.table import intern, pair_keys
from fstmt.core.tally import PairCounts, Tally


class AlignedText(NamedTuple):
    """Rows of source words and of target words, with the links i0, j0, i1, j1, ... within each pair of rows."""

    source: Ragged
    target: Ragged
    links: Ragged

    def shards(self) -> list["AlignedText"]:
        shards = shards_of(self.source.offsets)
        return [AlignedText(*(side.slice(rows.start, rows.stop) for side in self)) for rows in shards]

    def distinct(self) -> tuple["AlignedText", Ints]:
        """The distinct rows, and the number of each row here."""
        numbers, firsts = distinct_rows(*self)
        return AlignedText(*(side.take(firsts) for side in self)), numbers


class Bitext(NamedTuple):
    """Link k joins `source.values[link_source[k]]` to `target.values[link_target[k]]`. Links are sorted."""

    source: Ragged
    target: Ragged
    link_source: Longs
    link_target: Longs

    @staticmethod
    def from_links(source: Ragged, target: Ragged, links: Ragged) -> "Bitext":
        """`links` has a row i0, j0, i1, j1, ... for each pair."""
        pair = links.owners()[::2]
        return Bitext(
            source, target, source.offsets[pair] + links.values[::2], target.offsets[pair] + links.values[1::2]
        )

    def links(self) -> Ragged:
        """The inverse of `from_links`."""
        pair = self.source.owners()[self.link_source]
        places = self.link_source - self.source.offsets[pair], self.link_target - self.target.offsets[pair]
        return Ragged.from_lengths(2 * np.bincount(pair, minlength=self.source.size), np.column_stack(places).ravel())

    def with_words(self, positions: Longs) -> "Bitext":
        """With a pair added for each of these source positions: its word alone, and the words that it is linked to."""
        source, target = spans_of(self.source.values, positions, positions + 1), self.linked_targets().take(positions)
        return Bitext(
            Ragged.concatenate([self.source, source]),
            Ragged.concatenate([self.target, target]),
            np.append(self.link_source, len(self.source.values) + target.owners()),
            np.append(self.link_target, len(self.target.values) + np.arange(len(target.values))),
        )

    def with_links(self, keep: Array | slice) -> "Bitext":
        return self._replace(link_source=self.link_source[keep], link_target=self.link_target[keep])

    def add_links(self, source_positions: Longs, target_positions: Longs) -> "Bitext":
        """The bitext with these links too."""
        keys = np.append(pair_keys(self.link_source, self.link_target), pair_keys(source_positions, target_positions))
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return self._replace(link_source=keys >> 32, link_target=keys & 0xFFFFFFFF)

    def inverted(self) -> "Bitext":
        """The bitext with its two sides exchanged."""
        order = order_by(self.link_target)
        return Bitext(self.target, self.source, self.link_target[order], self.link_source[order])

    def reordered(self, order: Longs) -> "Bitext":
        """The source words put in a new order, given as their old positions."""
        new_position = np.empty_like(order)
        new_position[order] = np.arange(len(order))
        link_source = new_position[self.link_source]
        by_source = order_by(link_source)
        source = Ragged(self.source.offsets, self.source.values[order])
        return Bitext(source, self.target, link_source[by_source], self.link_target[by_source])

    def linked_targets(self) -> Ragged:
        """For each source position, the target words that it is linked to."""
        fertility = np.bincount(self.link_source, minlength=len(self.source.values))
        return Ragged(offsets_of(fertility), self.target.values[self.link_target])

    def linked_words(self) -> Longs:
        """For each link, the key of its two words."""
        return pair_keys(self.source.values[self.link_source], self.target.values[self.link_target])

    def link_counts(self, weights: Array | None = None) -> Array:
        """For each link, how often its two words are linked in the whole text. Each link may have a weight."""
        pairs, _ = intern(self.linked_words())
        return np.bincount(pairs, weights)[pairs]

    def target_bigrams(self) -> Longs:
        return pair_keys(self.target.values[:-1], self.target.values[1:])


class WordCounts(NamedTuple):
    """What a shard must know of the whole text to be cut into tuples."""

    links: Tally
    bigrams: Tally  # of the target
    words: Longs  # likewise

    @staticmethod
    def of(target: Ints, shards: Iterable[tuple[PairCounts, PairCounts]]) -> "WordCounts":
        """From the whole target text, and what `count_pairs` finds in its shards."""
        counts = WordCounts(Tally(), Tally(), frequencies(target, int(target.max()) + 1))
        for links, bigrams in shards:
            counts.links.add(links)
            counts.bigrams.add(bigrams)
        return counts

    @staticmethod
    def within(bitext: Bitext) -> "WordCounts":
        return WordCounts.of(bitext.target.values, [count_pairs(bitext)])


def count_pairs(bitext: Bitext) -> tuple[PairCounts, PairCounts]:
    return PairCounts.of(bitext.linked_words()), PairCounts.of(bitext.target_bigrams())


class Explained(NamedTuple):
    """For each position on one side of a bitext, how well its links explain its word."""

    cost: Doubles  # the word's share of the lexical weight (Koehn et al. 2003)
    unaligned: Array


class _Side(NamedTuple):
    words: Ints
    weights: Doubles  # how many times each position counts
    linked: Longs  # each link's position


def explain_words(bitext: Bitext, uses: Array | None = None) -> tuple[Explained, Explained]:
    """The source side given the target, and the target side given the source. A pair may stand for many `uses`."""
    uses = np.ones(bitext.source.size) if uses is None else uses
    source = _Side(bitext.source.values, np.repeat(uses, bitext.source.lengths), bitext.link_source)
    target = _Side(bitext.target.values, np.repeat(uses, bitext.target.lengths), bitext.link_target)
    counts = bitext.link_counts(source.weights[source.linked])
    return _explain(source, target, counts), _explain(target, source, counts)


def _explain(here: _Side, there: _Side, counts: Array) -> Explained:
    links_here, links_there = (np.bincount(side.linked, minlength=len(side.words)) for side in (here, there))
    given = np.bincount(there.words, there.weights * np.maximum(links_there, 1))[there.words[there.linked]]
    probability = np.bincount(here.linked, counts / given, len(here.words)) / np.maximum(links_here, 1)
    unaligned = links_here == 0
    from_nothing = np.bincount(here.words[unaligned], here.weights[unaligned])
    probability[unaligned] = from_nothing[here.words[unaligned]] / from_nothing.sum()
    return Explained(-np.log(probability), unaligned)
