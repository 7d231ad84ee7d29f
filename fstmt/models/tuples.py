"""Segmenting aligned text into tuples (Casacuberta and Vidal 2004): the smallest monotone bilingual pieces."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Ints, Longs
from fstmt.core.ragged import Ragged, intern_parallel_rows, rank_within_groups, stable_argsort
from fstmt.core.vocab import FIRST_WORD
from fstmt.models.bitext import Bitext, WordCounts
from fstmt.models.counterparts import Counterparts


class Tuples(NamedTuple):
    """The two sides of each tuple id. Ids below FIRST_WORD are reserved, as in a vocabulary, and empty."""

    source: Ragged
    target: Ragged

    @property
    def size(self) -> int:
        return self.source.size


class TupleBoundaries(NamedTuple):
    """Tuple k of a bitext covers the positions `source[k]:source[k + 1]` and `target[k]:target[k + 1]`."""

    source: Longs
    target: Longs


def number_pairs(source: Ragged, target: Ragged, uses: Array | None = None) -> tuple[Tuples, Ints]:
    """Number the distinct pairs of rows as tuples, commonest first. Returns them, and each given pair's id.

    Pair i counts `uses[i]` times.
    """
    numbers, firsts = intern_parallel_rows(source, target)
    counts = np.bincount(numbers, uses)
    by_frequency = stable_argsort(counts.max(initial=0) - counts)
    ids = np.empty(len(firsts), np.int32)
    ids[by_frequency] = np.arange(FIRST_WORD, FIRST_WORD + len(firsts))
    reserved = Ragged.from_rows([[]] * FIRST_WORD)
    sides = (Ragged.concatenate([reserved, side.take(firsts[by_frequency])]) for side in (source, target))
    return Tuples(*sides), ids[numbers]


def find_tuple_boundaries(bitext: Bitext, counts: WordCounts) -> TupleBoundaries:
    """Put a boundary wherever no link is severed or crossed. Every pair must have words on both sides.

    An unaligned source word between tuples is a tuple with no target. An unaligned target word has no source word to
    produce it, so it joins the tuple before or after it.
    """
    source, target = bitext.source, bitext.target
    earliest, latest = find_link_extremes(bitext)
    covered = np.maximum.accumulate(np.append(0, latest + 1))  # target words used up before each source position
    needed = _suffix_minima(np.append(earliest, len(target.values)))
    clean = np.flatnonzero(covered <= needed)
    sentence = np.append(source.owners(), source.size - 1)[clean]
    start, end = target.offsets[sentence], target.offsets[sentence + 1]
    boundary = np.maximum(_find_next_unmarked(_find_left_attached(bitext, counts))[covered[clean]], start)
    boundary = np.where((needed[clean] >= end) & (boundary > start), end, boundary)
    boundary[-1] = len(target.values)
    return TupleBoundaries(clean, boundary)


def _find_left_attached(bitext: Bitext, counts: WordCounts) -> Bools:
    """Which target words are unaligned, and better predicted by the word before them than by the word after."""
    together, alone = counts.bigrams.counts_of(bitext.target_bigrams()) - 0.7, counts.words[bitext.target.values] + 1
    attaches_left = np.append(0, together / alone[:-1]) > np.append(together / alone[1:], 0)
    attaches_left[bitext.link_target] = attaches_left[bitext.target.offsets[:-1]] = False
    return attaches_left


def split_into_tuples(bitext: Bitext, boundaries: TupleBoundaries) -> tuple[Ragged, Ragged]:
    """The source words and the target words, with a row for each tuple."""
    return Ragged(boundaries.source, bitext.source.values), Ragged(boundaries.target, bitext.target.values)


def find_unfolded_order(bitext: Bitext) -> Longs:
    """The source positions in the order of their translations, so that crossing links come apart into small tuples.

    Words that share a target word, or whose targets interleave, stay together. An unaligned word goes with the next
    aligned one, or stays last.
    """
    source, target = bitext.source, bitext.target
    earliest, latest = find_link_extremes(bitext)
    aligned = latest >= 0
    depth = np.cumsum(
        np.bincount(earliest[aligned] + 1, minlength=len(target.values) + 1)
        - np.bincount(latest[aligned] + 1, minlength=len(target.values) + 1)
    )
    group_start = np.maximum.accumulate(np.where(depth == 0, np.arange(len(depth)), 0))
    sentence = source.owners()
    next_aligned = np.minimum(_find_next_unmarked(~aligned)[:-1], len(aligned) - 1)
    has_host = aligned[next_aligned] & (sentence[next_aligned] == sentence)
    place = np.where(has_host, group_start[earliest[next_aligned]], target.offsets[sentence + 1])
    # Adding the sentence's number keeps its last words ahead of the next sentence's first.
    return stable_argsort(place + sentence)


def drop_stray_links(bitext: Bitext, counts: WordCounts) -> Bitext:
    """Where a source word's targets surround another word's, keep only its best-attested contiguous stretch.

    Otherwise one stray link would merge all that it spans into a single large tuple.
    """
    link_source, link_target = bitext.link_source, bitext.link_target
    aligned_before = np.cumsum(np.bincount(link_target, minlength=len(bitext.target.values)) > 0)[link_target]
    opens = np.ones(len(link_source), np.bool_)
    opens[1:] = (np.diff(link_source) != 0) | (np.diff(aligned_before) > 1)
    stretch, owner = np.cumsum(opens) - 1, link_source[opens]
    shares = counts.links.counts_of(bitext.linked_words()) / counts.words[bitext.target.values[link_target]]
    is_best, rivals = np.ones(len(owner), np.bool_), np.flatnonzero(np.bincount(owner)[owner] > 1)
    is_best[rivals] = rank_within_groups(owner[rivals], -np.bincount(stretch, shares)[rivals]) == 0
    return bitext.filter_links(is_best[stretch])


def find_embedded_words(
    bitext: Bitext, boundaries: TupleBoundaries, every: bool, counterparts: Counterparts | None = None
) -> Longs:
    """The aligned source positions whose words are never translated by a one-word tuple.

    With `every`, all the aligned positions that are not themselves such a tuple. With `counterparts`, a one-word tuple
    counts only if it passes `find_faithful`.
    """
    (source, target), words = split_into_tuples(bitext, boundaries), bitext.source.values
    alone = (source.lengths == 1) & (target.lengths > 0)
    if counterparts:
        alone &= counterparts.find_faithful(source, target)
    if every:
        wanted = np.repeat(~alone, source.lengths)
    else:
        wanted = ~np.isin(words, words[boundaries.source[:-1][alone]], kind="table")
    return np.flatnonzero(wanted & (np.bincount(bitext.link_source, minlength=len(words)) > 0))


def find_link_extremes(bitext: Bitext) -> tuple[Longs, Longs]:
    """The first and last target position of each source position. For an unaligned one: past the end, and -1."""
    positions = len(bitext.source.values)
    earliest, latest = np.full(positions, len(bitext.target.values)), np.full(positions, -1)
    np.minimum.at(earliest, bitext.link_source, bitext.link_target)
    np.maximum.at(latest, bitext.link_source, bitext.link_target)
    return earliest, latest


def _suffix_minima(values: Longs) -> Longs:
    """The least value from each position on."""
    return np.minimum.accumulate(values[::-1])[::-1]


def _find_next_unmarked(marked: Bools) -> Longs:
    """For each position, and the one past the end, the first from there on that is not marked."""
    return _suffix_minima(np.where(np.append(marked, False), len(marked), np.arange(len(marked) + 1)))
