"""Search units: runs of consecutive tuples, with phrase probabilities of their own.

The decoder moves by whole units, while the tuple n-gram model scores the minimal tuples inside them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Le, MinLen

from fstmt.core.arrays import Array, Bools, Ints, Longs
from fstmt.core.ragged import Ragged, offsets_of, ranks_within, spans_of
from fstmt.core.table import intern, pair_keys
from fstmt.core.trie import Trie
from fstmt.core.vocab import UNKNOWN
from fstmt.models.bitext import Bitext, explain_words
from fstmt.models.choice import CHOICE_BITS
from fstmt.models.tuples import Cuts

# Two units stand for no source phrase: one passes given target words through, the other crosses an empty arc.
COPY, SKIP = range(2)
LONGEST_SOURCE = 60 // CHOICE_BITS

# Each feature's weight before tuning.
UNIT_WEIGHTS = {
    "direct": 0.07,
    "inverse": 0.2,
    "lexical-direct": 0.1,
    "lexical-inverse": 0.13,
    "rarity": 0.3,
    "words": -1.2,
    "units": 0.0,
    "tuples": 0.0,
    "deleted": 0.5,
    "inserted": 0.15,
    "copied": 1.0,
}
_DISCOUNT = 0.6


@dataclass(frozen=True)
class UnitSettings:
    min_counts: Annotated[tuple[Annotated[int, Ge(1)], ...], MinLen(1)] = (
        1,
        1,
        2,
        2,
        2,
    )  # for runs of 1, 2, ... tuples
    max_source_words: Annotated[int, Ge(1), Le(LONGEST_SOURCE)] = 7
    max_translations: Annotated[int, Ge(1)] = 14
    every_embedded_word: bool = False


class Units(NamedTuple):
    """The units of the source phrase at trie node n are `first_unit[n]:first_unit[n + 1]`."""

    phrases: Trie
    first_unit: Ints
    tuples: Ragged
    words: Ragged
    choices: Longs  # each source word's outcome in the choice model, packed with the last word in the lowest bits
    features: Array  # float16, a column for each of UNIT_WEIGHTS
    translatable: Bools  # for each source word, whether it has a unit to itself


class Spans(NamedTuple):
    """Phrase pairs as positions in a bitext."""

    source_start: Longs
    source_end: Longs
    target_start: Longs
    target_end: Longs

    def take(self, which: Array) -> "Spans":
        return Spans(*(column[which] for column in self))

    def words(self, bitext: Bitext) -> tuple[Ragged, Ragged]:
        return spans_of(bitext.source.values, *self[:2]), spans_of(bitext.target.values, *self[2:])

    def over_source(self, per_word: Array) -> Array:
        return _totals(per_word, self.source_start, self.source_end)

    def over_target(self, per_word: Array) -> Array:
        return _totals(per_word, self.target_start, self.target_end)


def _totals(per_word: Array, starts: Longs, ends: Longs) -> Array:
    running = np.append(0, np.cumsum(per_word))
    return running[ends] - running[starts]


class _Runs(NamedTuple):
    """One occurrence of each distinct run, as a span of the text's tuples."""

    start: Longs
    end: Longs
    occurrences: Array

    def take(self, which: Array) -> "_Runs":
        return _Runs(*(column[which] for column in self))


def extract_units(
    bitext: Bitext, cuts: Cuts, sentences: Ragged, choices: Ints, vocab_size: int, settings: UnitSettings
) -> Units:
    """`sentences` is the text as tuples, and `choices` has an outcome for each of its source words."""
    runs = _frequent_runs(sentences, cuts, settings)
    source, source_counts = _phrases(bitext.source, cuts.source, runs)
    target, target_counts = _phrases(bitext.target, cuts.target, runs)
    runs, kept = _merge_segmentations(runs, pair_keys(source, target))
    spans = Spans(cuts.source[runs.start], cuts.source[runs.end], cuts.target[runs.start], cuts.target[runs.end])
    discounted = runs.occurrences - _DISCOUNT
    direct, inverse = np.log(source_counts[kept] / discounted), np.log(np.maximum(target_counts[kept] / discounted, 1))
    own = {"direct": direct, "inverse": inverse, "tuples": runs.end - runs.start}
    features = unit_features(bitext, spans, runs.occurrences, own)
    best = best_translations(source[kept], features, settings.max_translations)
    runs, spans = runs.take(best), spans.take(best)
    tuples, chosen = spans_of(sentences.values, runs.start, runs.end), spans_of(choices, *spans[:2])
    return index_units(*spans.words(bitext), tuples, chosen, features[best], runs.occurrences, vocab_size)


def _frequent_runs(sentences: Ragged, cuts: Cuts, settings: UnitSettings) -> _Runs:
    sentence_end = np.repeat(sentences.offsets[1:], sentences.lengths)
    starts = np.arange(len(sentences.values))
    prefixes = np.zeros(len(starts), np.int32)
    found = []
    for length, min_count in enumerate(settings.min_counts, 1):
        ends = np.minimum(starts + length, sentence_end[starts])
        fits = (ends - starts == length) & (cuts.source[ends] - cuts.source[starts] <= settings.max_source_words)
        starts = starts[fits]
        prefixes, firsts = intern(pair_keys(prefixes[fits], sentences.values[starts + length - 1]))
        counts = np.bincount(prefixes)
        found.append(_Runs(starts[firsts], starts[firsts] + length, counts).take(counts >= min_count))
        extended = counts[prefixes] >= min(settings.min_counts[length:], default=0)
        starts, prefixes = starts[extended], prefixes[extended]
    return _Runs(*map(np.concatenate, zip(*found, strict=True)))


def _phrases(text: Ragged, cuts: Longs, runs: _Runs) -> tuple[Ints, Ints]:
    """For one side of each run: a number that equal phrases share, and how often the phrase occurs anywhere."""
    trie, nodes = Trie.of(spans_of(text.values, cuts[runs.start], cuts[runs.end]))
    return nodes, trie.occurrences(text, range(2**31))[nodes]


def _merge_segmentations(runs: _Runs, phrase_pairs: Longs) -> tuple[_Runs, Longs]:
    """Runs with the same words pool their counts, and the most frequent stands for them all."""
    by_count = np.argsort(-runs.occurrences, kind="stable")
    pairs, firsts = intern(phrase_pairs[by_count])
    kept = by_count[firsts]
    return runs.take(kept)._replace(occurrences=np.bincount(pairs, runs.occurrences[by_count])), kept


def unit_features(bitext: Bitext, spans: Spans, occurrences: Array, own: Mapping[str, Array | int]) -> Array:
    """The features that follow from the links, with those that depend on how the pairs were found."""
    source, target = explain_words(bitext)
    columns = {
        "lexical-direct": spans.over_target(target.cost),
        "lexical-inverse": spans.over_source(source.cost),
        "rarity": 1 / occurrences,
        "words": spans.target_end - spans.target_start,
        "deleted": spans.over_source(source.unaligned),
        "inserted": spans.over_target(target.unaligned),
    }
    return feature_table({**columns, **own}, len(occurrences))


def feature_table(columns: Mapping[str, Array | int], units: int) -> Array:
    """A column for each of UNIT_WEIGHTS. Each unit counts as one, and the other columns not given are 0."""
    features = np.empty((units, len(UNIT_WEIGHTS)), np.float32)
    for column, name in enumerate(UNIT_WEIGHTS):
        features[:, column] = columns.get(name, name == "units")
    return features


def best_translations(sources: Array, features: Array, most: int) -> Longs:
    """The rows to keep, given a number for each one's source phrase."""
    # Without a language model's cost, the bonus for words would favour long translations.
    weights = np.array(list((UNIT_WEIGHTS | {"words": 0}).values()), np.float32)
    return np.flatnonzero(ranks_within(sources, np.einsum("uf,f->u", features, weights)) < most)


def index_units(
    source: Ragged, words: Ragged, tuples: Ragged, choices: Ragged, features: Array, occurrences: Array, vocab_size: int
) -> Units:
    """Arrange the units by source phrase, after the two special ones. Each argument has a row for each unit."""
    trie, nodes = Trie.of(source)
    order, starts, lengths = np.argsort(nodes, kind="stable"), source.offsets[:-1], source.lengths
    packed = np.zeros(len(order), np.int64)
    for position in range(lengths.max(initial=0)):
        longer = lengths > position
        packed[longer] = packed[longer] << CHOICE_BITS | choices.values[starts[longer] + position]
    # A word seen once or twice and never aligned is better copied than dropped.
    trusted = (lengths == 1) & ((words.lengths > 0) | (occurrences > 2))
    special = np.zeros((2, len(UNIT_WEIGHTS)))
    special[COPY] = [name in ("words", "units", "tuples", "copied") for name in UNIT_WEIGHTS]
    return Units(
        phrases=trie,
        first_unit=(2 + offsets_of(np.bincount(nodes, minlength=trie.nodes))).astype(np.int32),
        tuples=Ragged.concatenate([Ragged.from_rows([[UNKNOWN], []]), tuples.take(order)]),
        words=Ragged.concatenate([Ragged.from_rows([[], []]), words.take(order)]),
        choices=np.append([0, 0], packed[order]),
        features=np.concatenate([special, features[order]], dtype=np.float16),
        translatable=np.bincount(source.values[starts[trusted]], minlength=vocab_size) > 0,
    )
