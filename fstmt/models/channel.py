"""The word-based noisy channel (Brown et al. 1993; Knight and Al-Onaizan 1998), compiled into units.

The channel turns a target sentence into the source: each word gets a fertility, NULL adds words, all are translated,
and the result is permuted. The first three steps act on one target word at a time, so their composition, inverted, is
a table of units. The permutation is the reorderer's.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Le

from fstmt.core.arrays import Array, Doubles, Longs
from fstmt.core.ragged import Ragged, offsets_of, ranges, ranks_within, spans_of
from fstmt.core.table import intern, pair_keys
from fstmt.core.trie import Trie
from fstmt.models.bitext import Bitext
from fstmt.models.plain import plain_units
from fstmt.models.tuples import Tuples
from fstmt.models.units import LONGEST_SOURCE, Units

_FERTILITY_PRIOR = 2.0  # how many occurrences the fertilities of all words together are worth


@dataclass(frozen=True)
class ChannelSettings:
    max_fertility: Annotated[int, Ge(1), Le(LONGEST_SOURCE)] = 3
    max_translations: Annotated[int, Ge(1)] = 10  # target words for each group of source words
    max_infertile: Annotated[int, Ge(0), Le(10)] = 2  # words of fertility 0 in a row
    max_insertions: Annotated[int, Ge(0)] = 6  # different runs of such words before each target word


class _Channel(NamedTuple):
    """Costs for each position of the text that the channel was counted in."""

    translation: Doubles  # of a source word, given its target word or NULL
    fertility: Doubles  # of a target word's having 0, 1, ... source words: a row for each word of the vocabulary
    spurious: float  # p1: that NULL adds a word after another
    not_spurious: float


def _one_link_each(bitext: Bitext) -> Bitext:
    """Only the best attested link of each source word, as the channel gives it a single origin."""
    return bitext.with_links(ranks_within(bitext.link_source, -bitext.link_counts()) == 0)


def channel_units(
    source: Ragged, target: Ragged, links: Ragged, vocab_size: int, settings: ChannelSettings
) -> tuple[Tuples, Units]:
    """The cost of fertility is the feature "inverse", and that of translation "lexical-inverse".

    "deleted" is NULL's cost for adding words or not, and "inserted" the cost of fertility 0.
    """
    bitext = _one_link_each(Bitext.from_links(source, target, links))
    fertility = np.bincount(bitext.link_target, minlength=len(target.values))
    channel = _estimate(bitext, fertility, settings)
    groups, word = _groups(bitext, fertility, settings)
    runs, after = _insertions(target, fertility, settings)
    low, high = np.searchsorted(after, word), np.searchsorted(after, word, "right")
    group, run = np.repeat(np.arange(groups.size), high - low), ranges(low, high)
    # Each group by itself, then after each run of infertile words that its target word has been seen with.
    inserted = Ragged.concatenate([Ragged.from_rows([[]] * groups.size), runs.take(run)])
    group = np.append(np.arange(groups.size), group)
    positions, word = groups.take(group), word[group]
    fertile = word > 0
    features = {
        "inverse": np.where(fertile, channel.fertility[word, positions.lengths], 0),
        "lexical-inverse": _sums(positions, channel.translation),
        "deleted": np.where(fertile, positions.lengths * channel.not_spurious, channel.spurious - channel.not_spurious),
        "inserted": _sums(inserted, channel.fertility[:, 0]),
    }
    words = np.insert(inserted.values, inserted.offsets[1:][fertile], word[fertile])
    phrases = positions.mapped(source.values)
    # A word seen once or twice and never aligned is better copied than dropped.
    translatable = np.bincount(source.values, minlength=vocab_size) > 2
    translatable[source.values[bitext.link_source]] = True
    return plain_units(phrases, Ragged.from_lengths(inserted.lengths + fertile, words), features, translatable)


def _sums(rows: Ragged, table: Doubles) -> Array:
    return np.bincount(rows.owners(), table[rows.values], rows.size)


def _origins(bitext: Bitext) -> Array:
    """For each source position, its target word, or 0 for NULL."""
    origin = np.zeros(len(bitext.source.values), np.int32)
    origin[bitext.link_source] = bitext.target.values[bitext.link_target]
    return origin


def _estimate(bitext: Bitext, fertility: Longs, settings: ChannelSettings) -> _Channel:
    origin = _origins(bitext)
    pairs, _ = intern(pair_keys(origin, bitext.source.values))
    translation = np.log(np.bincount(origin)[origin] / np.bincount(pairs)[pairs])
    counts = np.zeros((bitext.target.values.max() + 1, settings.max_fertility + 1))
    np.add.at(counts, (bitext.target.values, np.minimum(fertility, settings.max_fertility)), 1)
    overall = counts.sum(0) + 1
    counts += _FERTILITY_PRIOR * overall / overall.sum()
    linked = len(bitext.link_source)
    spurious = min((len(origin) - linked + 1) / (linked + 2), 0.9)
    return _Channel(translation, np.log(counts.sum(1, keepdims=True) / counts), -np.log(spurious), -np.log1p(-spurious))


def _groups(bitext: Bitext, fertility: Longs, settings: ChannelSettings) -> tuple[Ragged, Array]:
    """The source positions of one example of each group of words that a target word may emit, and that word.

    A group is a single word, or several that have been emitted together.
    """
    origin, by_target = _origins(bitext), bitext.link_source[np.argsort(bitext.link_target, kind="stable")]
    several = (fertility > 1) & (fertility <= settings.max_fertility)
    together = Ragged(offsets_of(fertility), by_target.astype(np.int32)).take(several)
    groups = Ragged.concatenate([Ragged.from_lengths(np.ones(len(origin), np.int64), np.arange(len(origin))), together])
    word = np.append(origin, bitext.target.values[several])
    kept = _most_frequent(Trie.of(groups.mapped(bitext.source.values))[1], word, settings.max_translations)
    return groups.take(kept), word[kept]


def _insertions(target: Ragged, fertility: Longs, settings: ChannelSettings) -> tuple[Ragged, Array]:
    """Runs of infertile words, and in order the word that follows each."""
    fertile = np.flatnonzero(fertility)
    starts = np.maximum(np.append(0, fertile + 1)[:-1], target.offsets[target.owners()[fertile]])
    fits = (starts < fertile) & (fertile - starts <= settings.max_infertile)
    runs, after = spans_of(target.values, starts[fits], fertile[fits]), target.values[fertile[fits]]
    kept = _most_frequent(after, Trie.of(runs)[1], settings.max_insertions)
    kept = kept[np.argsort(after[kept], kind="stable")]
    return runs.take(kept), after[kept]


def _most_frequent(given: Array, outcome: Array, limit: int) -> Longs:
    """One position for each of the `limit` most frequent outcomes of each given."""
    pairs, firsts = intern(pair_keys(given, outcome))
    return firsts[ranks_within(given[firsts], -np.bincount(pairs)) < limit]
