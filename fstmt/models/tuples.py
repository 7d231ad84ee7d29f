"""Cutting aligned text into tuples: the smallest bilingual pieces that follow one another on both sides."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Bools, Ints, Longs
from fstmt.core.ragged import Ragged, ranks_within, spans_of
from fstmt.core.table import intern, pair_keys
from fstmt.core.trie import Trie
from fstmt.core.vocab import FIRST_WORD
from fstmt.models.bitext import Bitext


class Tuples(NamedTuple):
    """The two sides of each tuple id. Ids below FIRST_WORD are reserved, as in a vocabulary, and empty."""

    source: Ragged
    target: Ragged

    @property
    def size(self) -> int:
        return self.source.size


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
    to produce it, so it joins the tuple before or after it.
    """
    source, target = bitext.source, bitext.target
    earliest, latest = link_extremes(bitext)
    covered = np.maximum.accumulate(np.append(0, latest + 1))  # target words used up before each source position
    needed = _next_least(np.append(earliest, len(target.values)))
    clean = np.flatnonzero(covered <= needed)
    sentence = np.append(source.owners(), source.size - 1)[clean]
    start, end = target.offsets[sentence], target.offsets[sentence + 1]
    boundary = np.maximum(_next_unmarked(_leans_left(bitext))[covered[clean]], start)
    boundary = np.where((needed[clean] >= end) & (boundary > start), end, boundary)
    boundary[-1] = len(target.values)
    return Cuts(clean, boundary)


def _leans_left(bitext: Bitext) -> Bools:
    """Which target words are unaligned, and better predicted by the word before them than by the word after."""
    words = bitext.target.values
    bigrams, _ = intern(pair_keys(words[:-1], words[1:]))
    together, alone = np.bincount(bigrams)[bigrams] - 0.7, np.bincount(words)[words] + 1
    leans = np.append(0, together / alone[:-1]) > np.append(together / alone[1:], 0)
    leans[bitext.link_target] = leans[bitext.target.offsets[:-1]] = False
    return leans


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
    earliest, latest = link_extremes(bitext)
    aligned = latest >= 0
    depth = np.cumsum(
        np.bincount(earliest[aligned] + 1, minlength=len(target.values) + 1)
        - np.bincount(latest[aligned] + 1, minlength=len(target.values) + 1)
    )
    group_start = np.maximum.accumulate(np.where(depth == 0, np.arange(len(depth)), 0))
    sentence = source.owners()
    next_aligned = np.minimum(_next_unmarked(~aligned)[:-1], len(aligned) - 1)
    has_host = aligned[next_aligned] & (sentence[next_aligned] == sentence)
    place = np.where(has_host, group_start[earliest[next_aligned]], target.offsets[sentence + 1])
    # Adding the sentence's number keeps its last words ahead of the next sentence's first.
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
    return bitext.with_links(ranks_within(link_source[firsts], -strength)[stretch] == 0)


def with_embedded_words(bitext: Bitext, cuts: Cuts, every: bool) -> tuple[Bitext, Cuts]:
    """The text with a one-tuple sentence added for each aligned use of a word that never has a tuple to itself.

    With `every`, the same is done for all words inside longer tuples.
    """
    source, target = sides_of(bitext, cuts)
    words, linked = bitext.source.values, bitext.linked_targets()
    if every:
        wanted = np.repeat(source.lengths > 1, source.lengths)
    else:
        wanted = ~np.isin(words, words[cuts.source[:-1][(source.lengths == 1) & (target.lengths > 0)]], kind="table")
    embedded = np.flatnonzero(wanted & (linked.lengths > 0))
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


def link_extremes(bitext: Bitext) -> tuple[Longs, Longs]:
    """The first and last target position of each source position. For an unaligned one: past the end, and -1."""
    positions = len(bitext.source.values)
    earliest, latest = np.full(positions, len(bitext.target.values)), np.full(positions, -1)
    np.minimum.at(earliest, bitext.link_source, bitext.link_target)
    np.maximum.at(latest, bitext.link_source, bitext.link_target)
    return earliest, latest


def _next_least(values: Longs) -> Longs:
    """The least value from each position on."""
    return np.minimum.accumulate(values[::-1])[::-1]


def _next_unmarked(marked: Bools) -> Longs:
    """For each position, and the one past the end, the first from there on that is not marked."""
    return _next_least(np.where(np.append(marked, False), len(marked), np.arange(len(marked) + 1)))
