"""Search units: runs of consecutive tuples, with phrase probabilities of their own.

The decoder moves by whole units, while the tuple n-gram model scores the minimal tuples inside them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Le, MinLen

from fstmt.core.arrays import Array, Bools, Ints, Longs
from fstmt.core.ragged import Ragged, offsets_of, order_by, ranks_within, spans_of
from fstmt.core.shards import frequencies
from fstmt.core.trie import Trie
from fstmt.core.vocab import UNKNOWN
from fstmt.models.bitext import Bitext, explain_words
from fstmt.models.choice import CHOICE_BITS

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
LINK_FEATURES = ("lexical-direct", "lexical-inverse", "deleted", "inserted", "words")


@dataclass(frozen=True)
class UnitSettings:
    # For runs of 1, 2, ... tuples.
    min_counts: Annotated[tuple[Annotated[int, Ge(1)], ...], MinLen(1)] = (1, 1, 2, 2, 2)
    repeated_above: Annotated[int, Ge(0)] = 5_000_000  # in a text of more words, a run of several must occur twice
    max_source_words: Annotated[int, Ge(1), Le(LONGEST_SOURCE)] = 7
    max_translations: Annotated[int, Ge(1)] = 14
    every_embedded_word: bool = False
    # A unit may drop a word only if the corpus does so in this share of the word's uses. 0 lets it drop any.
    droppable_share: Annotated[float, Ge(0), Le(1)] = 0.2

    def for_text(self, words: int) -> "UnitSettings":
        single, *longer = self.min_counts
        return replace(self, min_counts=(single, *(max(count, 1 + (words > self.repeated_above)) for count in longer)))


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


def link_features(bitext: Bitext, spans: Spans, uses: Array | None = None) -> dict[str, Array]:
    """The features that follow from the links. Those of a run are the sums of its tuples'."""
    source, target = explain_words(bitext, uses)
    lexical = spans.over_target(target.cost), spans.over_source(source.cost)
    unaligned = spans.over_source(source.unaligned), spans.over_target(target.unaligned)
    return dict(zip(LINK_FEATURES, (*lexical, *unaligned, spans.target_end - spans.target_start), strict=True))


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
    order, starts, lengths = order_by(nodes), source.offsets[:-1], source.lengths
    packed = np.zeros(len(order), np.int64)
    longer = np.arange(len(order))
    for position in range(lengths.max(initial=0)):
        longer = longer[lengths[longer] > position]
        packed[longer] = packed[longer] << CHOICE_BITS | choices.values[starts[longer] + position]
    # A word seen once or twice and never aligned is better copied than dropped.
    trusted = (lengths == 1) & ((words.lengths > 0) | (occurrences > 2))
    special = np.zeros((2, len(UNIT_WEIGHTS)))
    special[COPY] = [name in ("words", "units", "tuples", "copied") for name in UNIT_WEIGHTS]
    return Units(
        phrases=trie,
        first_unit=(2 + offsets_of(frequencies(nodes, trie.nodes))).astype(np.int32),
        tuples=Ragged.concatenate([Ragged.from_rows([[UNKNOWN], []]), tuples.take(order)]),
        words=Ragged.concatenate([Ragged.from_rows([[], []]), words.take(order)]),
        choices=np.append([0, 0], packed[order]),
        features=np.concatenate([special, features[order]], dtype=np.float16),
        translatable=np.bincount(source.values[starts[trusted]], minlength=vocab_size) > 0,
    )
