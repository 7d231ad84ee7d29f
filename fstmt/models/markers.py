"""Linking markers, such as a negation, to the source words that call for them.

A marker is a target word that nearly always comes with one of a few source words, its triggers: "nicht" with "not",
"cannot" or "unable". It often stands far from them, so the aligner gives it to some word nearby, which then learns to
invent it, while the trigger learns to do without.
"""

import numpy as np

from fstmt.core.arrays import Longs
from fstmt.core.hash_table import pair_keys
from fstmt.core.ragged import Ragged, concatenate_ranges, rank_within_groups
from fstmt.core.tally import PairCounts, Tally
from fstmt.models.bitext import Bitext

_SAMPLE_WORDS = 300_000
_MOST_TRIGGERS = 10
_LEAST_SENTENCES = 20  # with a marker
_MOST_SENTENCE_SHARE = 0.2  # a commoner word is in many sentences by chance
_LEAST_COVERAGE = 0.85  # the share of a marker's sentences that have a trigger
_LEAST_FIRST_COVERAGE = 0.25  # and that have its commonest trigger
_LEAST_PRECISION = 0.3  # the share of a trigger's sentences in which it alone explains the marker


def find_triggers(source: Ragged, target: Ragged) -> Tally:
    """The keys (trigger, marker), by greedy set cover of each target word's sentences in a sample of the corpus."""
    rows = np.arange(0, source.size, len(source.values) // _SAMPLE_WORDS + 1)
    source, target = _drop_repeats(source.take(rows)), _drop_repeats(target.take(rows))
    source_counts, counts = np.bincount(source.values), np.bincount(target.values)
    is_candidate = (counts >= _LEAST_SENTENCES) & (counts <= _MOST_SENTENCE_SHARE * len(rows))
    uncovered, covered, chosen = np.flatnonzero(is_candidate[target.values]), np.zeros(len(counts)), []
    for _ in range(_MOST_TRIGGERS):
        present = source.take(target.owners()[uncovered])
        keys = pair_keys(present.values, target.values[uncovered][present.owners()])
        pairs = PairCounts.of(keys)
        pairs = pairs.above(
            np.maximum(_LEAST_PRECISION * source_counts[pairs.sides[0]], counts[pairs.sides[1]] / 100) + 2
        )
        best = PairCounts(*(column[rank_within_groups(pairs.sides[1], -pairs.counts) == 0] for column in pairs))
        chosen.append(best)
        covered[best.sides[1]] += best.counts
        uncovered = np.delete(uncovered, present.owners()[Tally([best]).counts_of(keys) > 0])
        uncovered = uncovered[(covered >= _LEAST_FIRST_COVERAGE * counts)[target.values[uncovered]]]
    triggers = PairCounts(*map(np.concatenate, zip(*chosen, strict=True)))
    is_marker = (covered >= _LEAST_COVERAGE * counts)[triggers.sides[1]]
    return Tally([PairCounts(triggers.keys[is_marker], triggers.counts[is_marker])])


def _drop_repeats(text: Ragged) -> Ragged:
    """Each sentence's distinct words."""
    keys = np.sort(pair_keys(text.owners(), text.values))
    return text._replace(values=(keys & 0xFFFFFFFF).astype(np.int32)).filtered(np.diff(keys, prepend=-1) > 0)


def link_markers(bitext: Bitext, triggers: Tally, links: Tally, source_counts: Longs) -> Bitext:
    """Move each marker's stray links to a trigger in its sentence that has no link to such a marker yet.

    `links` counts the corpus's linked words. A link is stray unless its source word regularly has it.
    """
    source, target, linked = bitext.source, bitext.target, bitext.linked_words()
    is_regular = links.counts_of(linked) >= _LEAST_PRECISION * source_counts[source.values[bitext.link_source]]
    is_regular |= triggers.counts_of(linked) > 0
    is_stray = np.isin(target.values, triggers.totals().sides[1], kind="table")
    is_stray[bitext.link_target[is_regular]] = False
    sentence = target.owners()[is_stray]
    i = concatenate_ranges(source.offsets[sentence], source.offsets[sentence + 1])
    j = np.repeat(np.flatnonzero(is_stray), source.lengths[sentence])
    strength = triggers.counts_of(pair_keys(source.values[i], target.values[j]))
    i, j, strength = i[strength > 0], j[strength > 0], strength[strength > 0]
    free = ~np.isin(pair_keys(i, target.values[j]), pair_keys(bitext.link_source, target.values[bitext.link_target]))
    best = (rank_within_groups(j, -strength) == 0) & free
    return bitext.filter_links(~np.isin(bitext.link_target, j[best], kind="table")).add_links(i[best], j[best])
