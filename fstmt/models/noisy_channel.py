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
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets, rank_within_groups, take_spans
from fstmt.core.trie import Trie
from fstmt.models.bitext import Bitext
from fstmt.models.single_tuple_units import build_single_tuple_units
from fstmt.models.tuples import Tuples
from fstmt.models.units import MAX_SOURCE_WORDS, Units

_FERTILITY_PRIOR = 2.0  # the pseudo-count with which a word's fertilities back off to those of all words


@dataclass(frozen=True)
class ChannelSettings:
    """Limits on the units that the word-based noisy channel is compiled into."""

    max_fertility: Annotated[int, Ge(1), Le(MAX_SOURCE_WORDS)] = 3
    max_translations: Annotated[int, Ge(1)] = 10  # target words for each group of source words
    max_infertile: Annotated[int, Ge(0), Le(10)] = 2  # words of fertility 0 in a row
    max_insertions: Annotated[int, Ge(0)] = 6  # different runs of such words before each target word


class _ChannelCosts(NamedTuple):
    """The channel's parameters, as negative log probabilities."""

    translation: Doubles  # for each source position: of its word, given its target word or NULL
    fertility: Doubles  # of a target word's having 0, 1, ... source words: a row for each word of the vocabulary
    spurious: float  # p1: that NULL adds a word after another
    not_spurious: float  # p0 = 1 - p1


def _keep_one_link_per_source_word(bitext: Bitext) -> Bitext:
    """Keep only each source word's most frequent link, since the channel generates it from one target word."""
    return bitext.filter_links(rank_within_groups(bitext.link_source, -bitext.link_counts()) == 0)


def build_channel_units(
    source: Ragged, target: Ragged, links: Ragged, vocab_size: int, settings: ChannelSettings
) -> tuple[Tuples, Units]:
    """Estimate the channel from aligned text, and compile it into tuples and units.

    The cost of fertility is the feature "inverse", and that of translation "lexical-inverse". "deleted" is NULL's cost
    for adding words or not, and "inserted" the cost of fertility 0.
    """
    bitext = _keep_one_link_per_source_word(Bitext.from_links(source, target, links))
    fertility = np.bincount(bitext.link_target, minlength=len(target.values))
    channel = _estimate_channel(bitext, fertility, settings)
    groups, word = _collect_source_groups(bitext, fertility, settings)
    runs, after = _collect_infertile_runs(target, fertility, settings)
    low, high = np.searchsorted(after, word), np.searchsorted(after, word, "right")
    group, run = np.repeat(np.arange(groups.size), high - low), concatenate_ranges(low, high)
    # Each group by itself, then after each run of infertile words that its target word has been seen with.
    inserted = Ragged.concatenate([Ragged.from_rows([[]] * groups.size), runs.take(run)])
    group = np.append(np.arange(groups.size), group)
    positions, word = groups.take(group), word[group]
    fertile = word > 0
    features = {
        "inverse": np.where(fertile, channel.fertility[word, positions.lengths], 0),
        "lexical-inverse": _sum_over_rows(positions, channel.translation),
        "deleted": np.where(fertile, positions.lengths * channel.not_spurious, channel.spurious - channel.not_spurious),
        "inserted": _sum_over_rows(inserted, channel.fertility[:, 0]),
    }
    words = np.insert(inserted.values, inserted.offsets[1:][fertile], word[fertile])
    phrases = positions.mapped(source.values)
    # A word seen once or twice and never aligned is better copied than dropped.
    translatable = np.bincount(source.values, minlength=vocab_size) > 2
    translatable[source.values[bitext.link_source]] = True
    return build_single_tuple_units(
        phrases, Ragged.from_lengths(inserted.lengths + fertile, words), features, translatable
    )


def _sum_over_rows(rows: Ragged, table: Doubles) -> Array:
    """For each row, the sum of its values' entries in `table`."""
    return np.bincount(rows.owners(), table[rows.values], rows.size)


def _find_generating_words(bitext: Bitext) -> Array:
    """For each source position, its target word, or 0 for NULL."""
    origin = np.zeros(len(bitext.source.values), np.int32)
    origin[bitext.link_source] = bitext.target.values[bitext.link_target]
    return origin


def _estimate_channel(bitext: Bitext, fertility: Longs, settings: ChannelSettings) -> _ChannelCosts:
    """Estimate the costs by relative frequency over the links, with smoothed fertilities."""
    origin = _find_generating_words(bitext)
    pairs, _ = intern_keys(pair_keys(origin, bitext.source.values))
    translation = np.log(np.bincount(origin)[origin] / np.bincount(pairs)[pairs])
    counts = np.zeros((bitext.target.values.max() + 1, settings.max_fertility + 1))
    np.add.at(counts, (bitext.target.values, np.minimum(fertility, settings.max_fertility)), 1)
    overall = counts.sum(0) + 1
    counts += _FERTILITY_PRIOR * overall / overall.sum()
    linked = len(bitext.link_source)
    spurious = min((len(origin) - linked + 1) / (linked + 2), 0.9)
    return _ChannelCosts(
        translation, np.log(counts.sum(1, keepdims=True) / counts), -np.log(spurious), -np.log1p(-spurious)
    )


def _collect_source_groups(bitext: Bitext, fertility: Longs, settings: ChannelSettings) -> tuple[Ragged, Array]:
    """The source positions of one example of each group of words that a target word may emit, and that word.

    A group is a single word, or several that have been emitted together.
    """
    origin, by_target = (
        _find_generating_words(bitext),
        bitext.link_source[np.argsort(bitext.link_target, kind="stable")],
    )
    several = (fertility > 1) & (fertility <= settings.max_fertility)
    together = Ragged(lengths_to_offsets(fertility), by_target.astype(np.int32)).take(several)
    groups = Ragged.concatenate([Ragged.from_lengths(np.ones(len(origin), np.int64), np.arange(len(origin))), together])
    word = np.append(origin, bitext.target.values[several])
    kept = _select_most_frequent(Trie.of(groups.mapped(bitext.source.values))[1], word, settings.max_translations)
    return groups.take(kept), word[kept]


def _collect_infertile_runs(target: Ragged, fertility: Longs, settings: ChannelSettings) -> tuple[Ragged, Array]:
    """The most frequent runs of target words of fertility 0, and the word after each, sorted by that word."""
    fertile = np.flatnonzero(fertility)
    starts = np.maximum(np.append(0, fertile + 1)[:-1], target.offsets[target.owners()[fertile]])
    fits = (starts < fertile) & (fertile - starts <= settings.max_infertile)
    runs, after = take_spans(target.values, starts[fits], fertile[fits]), target.values[fertile[fits]]
    kept = _select_most_frequent(after, Trie.of(runs)[1], settings.max_insertions)
    kept = kept[np.argsort(after[kept], kind="stable")]
    return runs.take(kept), after[kept]


def _select_most_frequent(condition: Array, outcome: Array, limit: int) -> Longs:
    """One position for each of the `limit` most frequent outcomes of each condition."""
    pairs, firsts = intern_keys(pair_keys(condition, outcome))
    return firsts[rank_within_groups(condition[firsts], -np.bincount(pairs)) < limit]
