"""Cutting aligned text into tuples: the smallest bilingual pieces that follow one another on both sides."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Ints, Longs
from fstmt.core.ragged import Ragged, spans_of
from fstmt.core.table import intern
from fstmt.core.trie import Trie
from fstmt.core.vocab import FIRST_WORD
from fstmt.models.bitext import Bitext, pair_keys


class Tuples(NamedTuple):
    """The two sides of each tuple id. Ids below FIRST_WORD are reserved, as in a vocabulary, and empty."""

    source: Ragged
    target: Ragged

    @property
    def size(self) -> int:
        return self.source.size

    def classes(self, source_classes: Ints, target_classes: Ints) -> Ints:
        """An id for each tuple, shared by those that look the same when their words are replaced by classes."""
        real = np.arange(FIRST_WORD, self.size)
        _, ids = number_pairs(
            self.source.take(real).mapped(source_classes), self.target.take(real).mapped(target_classes)
        )
        return np.concatenate([np.arange(FIRST_WORD, dtype=np.int32), ids])


class Cuts(NamedTuple):
    """Tuple k of a bitext covers the positions `source[k]:source[k + 1]` and `target[k]:target[k + 1]`."""

    source: Longs
    target: Longs


def number_pairs(source: Ragged, target: Ragged) -> tuple[Tuples, Ints]:
    """The distinct pairs of rows, most frequent first, and the id of each pair given."""
    numbers, firsts = intern(pair_keys(Trie.of(source)[1], Trie.of(target)[1]))
    by_frequency = np.argsort(-np.bincount(numbers), kind="stable")
    ids = np.empty(len(firsts), np.int32)
    ids[by_frequency] = np.arange(FIRST_WORD, FIRST_WORD + len(firsts))
    reserved = Ragged.from_rows([[]] * FIRST_WORD)
    sides = (Ragged.concatenate([reserved, side.take(firsts[by_frequency])]) for side in (source, target))
    return Tuples(*sides), ids[numbers]


def cut(bitext: Bitext) -> Cuts:
    """Cut wherever no link is severed or crossed. Every pair must have words on both sides.

    An unaligned source word between tuples is a tuple with no target. An unaligned target word has no source word
    to produce it, so it joins the next tuple that has a target, or the last one at the end of a sentence.
    """
    source, target = bitext.source, bitext.target
    positions = len(source.values)
    earliest, latest = _extremes(bitext.link_source, bitext.link_target, positions, len(target.values))
    covered = np.maximum.accumulate(np.append(0, latest + 1))  # target words used up before each source position
    needed = np.minimum.accumulate(np.append(earliest, len(target.values))[::-1])[::-1]
    sentence = np.append(source.owners(), source.size - 1)
    sentence_start, sentence_end = target.offsets[sentence], target.offsets[sentence + 1]
    boundary = np.where(
        (needed >= sentence_end) & (covered > sentence_start), sentence_end, np.maximum(covered, sentence_start)
    )
    boundary[-1] = len(target.values)
    clean = np.flatnonzero(covered <= needed)
    return Cuts(clean, boundary[clean])


def tuple_sentences(bitext: Bitext, cuts: Cuts, ids: Ints) -> Ragged:
    """The text as sentences of tuples."""
    return Ragged(np.searchsorted(cuts.source, bitext.source.offsets), ids)


def sides_of(bitext: Bitext, cuts: Cuts) -> tuple[Ragged, Ragged]:
    return Ragged(cuts.source, bitext.source.values), Ragged(cuts.target, bitext.target.values)


def unfolding(bitext: Bitext) -> Longs:
    """The source positions in the order of their translations, so that crossing links come apart into small tuples.

    Words that share a target word, or whose targets interleave, stay together. An unaligned word goes with the next
    aligned one, or stays last.
    """
    source, target = bitext.source, bitext.target
    earliest, latest = _extremes(bitext.link_source, bitext.link_target, len(source.values), len(target.values))
    aligned = latest >= 0
    depth = np.cumsum(
        np.bincount(earliest[aligned] + 1, minlength=len(target.values) + 1)
        - np.bincount(latest[aligned] + 1, minlength=len(target.values) + 1)
    )
    group_start = np.maximum.accumulate(np.where(depth == 0, np.arange(len(depth)), 0))
    sentence = source.owners()
    next_aligned = np.minimum.accumulate(np.where(aligned, np.arange(len(aligned)), len(aligned) - 1)[::-1])[::-1]
    has_host = aligned[next_aligned] & (sentence[next_aligned] == sentence)
    place = np.where(has_host, group_start[earliest[next_aligned]], target.offsets[sentence + 1])
    # Within a group's place, unaligned words that precede it come first by position, and sentences stay apart.
    return np.argsort(place + sentence, kind="stable")


def without_stray_links(bitext: Bitext) -> Bitext:
    """Where a source word's targets lie around another word's, keep only its best-attested stretch of them.

    Otherwise one stray link would weld everything that it spans into a single, useless tuple.
    """
    link_source, link_target = bitext.link_source, bitext.link_target
    aligned_before = np.cumsum(np.bincount(link_target, minlength=len(bitext.target.values)) > 0)[link_target]
    opens = np.ones(len(link_source), np.bool_)
    opens[1:] = (np.diff(link_source) != 0) | (np.diff(aligned_before) > 1)
    stretch, firsts = np.cumsum(opens) - 1, np.flatnonzero(opens)
    words = bitext.target.values
    strength = np.bincount(stretch, bitext.link_counts() / np.bincount(words)[words[link_target]])
    return bitext.with_links(_is_best(strength, link_source[firsts])[stretch])


def with_embedded_words(bitext: Bitext, cuts: Cuts) -> tuple[Bitext, Cuts]:
    """The text with a one-tuple sentence added for each aligned occurrence of a word that never has a tuple to itself."""
    source, target = sides_of(bitext, cuts)
    words, linked = bitext.source.values, bitext.linked_targets()
    alone = words[cuts.source[:-1][(source.lengths == 1) & (target.lengths > 0)]]
    embedded = np.flatnonzero(~np.isin(words, alone, kind="table") & (linked.lengths > 0))
    new_source, new_target = spans_of(words, embedded, embedded + 1), linked.take(embedded)
    longer = Bitext(
        Ragged.concatenate([bitext.source, new_source]),
        Ragged.concatenate([bitext.target, new_target]),
        np.append(bitext.link_source, len(words) + new_target.owners()),
        np.append(bitext.link_target, len(bitext.target.values) + np.arange(len(new_target.values))),
    )
    return longer, Cuts(
        Ragged.concatenate([source, new_source]).offsets, Ragged.concatenate([target, new_target]).offsets
    )


def _extremes(link_here: Longs, link_there: Longs, positions: int, beyond: int) -> tuple[Longs, Longs]:
    """The first and last position that each one is linked to; `beyond` and -1 for an unaligned one."""
    earliest, latest = np.full(positions, beyond), np.full(positions, -1)
    np.minimum.at(earliest, link_here, link_there)
    np.maximum.at(latest, link_here, link_there)
    return earliest, latest


def ranks_within(groups: Array, costs: Array) -> Longs:
    """Each item's rank by cost among those of its group, from 0."""
    order = np.lexsort((costs, groups))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _is_best(strength: Array, groups: Array) -> Bools:
    return ranks_within(groups, -strength) == 0
