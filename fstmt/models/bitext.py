"""Word-aligned parallel text."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, Longs
from fstmt.core.ragged import Ragged, offsets_of
from fstmt.core.table import intern, pair_keys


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

    def with_links(self, keep: Array) -> "Bitext":
        return self._replace(link_source=self.link_source[keep], link_target=self.link_target[keep])

    def reordered(self, order: Longs) -> "Bitext":
        """The source words put in a new order, given as their old positions."""
        new_position = np.empty_like(order)
        new_position[order] = np.arange(len(order))
        link_source = new_position[self.link_source]
        by_source = np.argsort(link_source, kind="stable")
        source = Ragged(self.source.offsets, self.source.values[order])
        return Bitext(source, self.target, link_source[by_source], self.link_target[by_source])

    def linked_targets(self) -> Ragged:
        """For each source position, the target words that it is linked to."""
        fertility = np.bincount(self.link_source, minlength=len(self.source.values))
        return Ragged(offsets_of(fertility), self.target.values[self.link_target])

    def link_counts(self) -> Longs:
        """For each link, how often its two words are linked in the whole text."""
        pairs, _ = intern(pair_keys(self.source.values[self.link_source], self.target.values[self.link_target]))
        return np.bincount(pairs)[pairs]


class Explained(NamedTuple):
    """For each position on one side of a bitext, how well its links explain its word."""

    cost: Doubles  # the word's share of the lexical weight (Koehn et al. 2003)
    unaligned: Array


def explain_words(bitext: Bitext) -> tuple[Explained, Explained]:
    """The source side given the target, and the target side given the source."""
    source, target, link_source, link_target = bitext.source.values, bitext.target.values, *bitext[2:]
    counts = bitext.link_counts()
    return (
        _explain(source, link_source, target, link_target, counts),
        _explain(target, link_target, source, link_source, counts),
    )


def _explain(words: Ints, link_here: Longs, others: Ints, link_there: Longs, counts: Longs) -> Explained:
    links_here = np.bincount(link_here, minlength=len(words))
    links_there = np.bincount(link_there, minlength=len(others))
    given = np.bincount(others, np.maximum(links_there, 1))[others[link_there]]
    probability = np.bincount(link_here, counts / given, len(words)) / np.maximum(links_here, 1)
    unaligned = links_here == 0
    from_nothing = np.bincount(words[unaligned])
    probability[unaligned] = from_nothing[words[unaligned]] / from_nothing.sum()
    return Explained(-np.log(probability), unaligned)
