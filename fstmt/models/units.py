"""Search units: runs of consecutive tuples, with phrase probabilities of their own.

The decoder moves by whole units, while the tuple n-gram model scores the minimal tuples inside them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Le, MinLen
from numpy.typing import NDArray

from fstmt.core.array_compression import round_halves
from fstmt.core.arrays import Array, Bools, Ints, Longs
from fstmt.core.invariants import Shape, check_lengths, check_offsets
from fstmt.core.ragged import Ragged, lengths_to_offsets, rank_within_groups, stable_argsort, take_spans
from fstmt.core.shards import count_ids
from fstmt.core.trie import Trie
from fstmt.core.vocab import UNKNOWN
from fstmt.models.bitext import Bitext, compute_lexical_costs
from fstmt.models.word_choice import CHOICE_BITS

# Two special units have no source phrase: COPY outputs a literal arc's words, and SKIP crosses an epsilon arc.
COPY, SKIP = range(2)
MAX_SOURCE_WORDS = 60 // CHOICE_BITS  # so that a unit's choices fit in one int64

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
_Counts = Annotated[tuple[Annotated[int, Ge(1)], ...], MinLen(1)]


@dataclass(frozen=True)
class UnitSettings:
    """Which runs of tuples become units: the `units` table of a recipe."""

    # How often a run of 1, 2, ... tuples must occur. Longer runs are not extracted.
    min_counts: _Counts = (1, 1, 2, 2, 2)
    repeated_above: Annotated[int, Ge(0)] = 5_000_000  # in a text of more words, a run of several must occur twice
    max_source_words: Annotated[int, Ge(1), Le(MAX_SOURCE_WORDS)] = 7
    max_translations: Annotated[int, Ge(1)] = 14
    every_embedded_word: bool = False
    # A unit may drop a word only if the corpus does so in this share of the word's uses. 0 lets it drop any.
    droppable_share: Annotated[float, Ge(0), Le(1)] = 0.1
    # For distant languages, whose tuples are shorter and whose search gains more from long units.
    distant_min_counts: _Counts = (1, 1, 1, 1, 2)

    def for_languages(self, are_distant: object) -> "UnitSettings":
        """The settings with the `min_counts` for these languages."""
        return replace(self, min_counts=self.distant_min_counts) if are_distant else self

    def for_text(self, words: int) -> "UnitSettings":
        """The settings for a corpus of this many words, with `repeated_above` applied to `min_counts`."""
        single, *longer = self.min_counts
        return replace(self, min_counts=(single, *(max(count, 1 + (words > self.repeated_above)) for count in longer)))


class Units(NamedTuple):
    """The phrase table: a trie of source phrases, and a row for each unit with its tuples, words and features.

    The units of the source phrase at trie node n are `first_unit[n]:first_unit[n + 1]`.
    """

    phrases: Trie
    first_unit: Ints
    tuples: Ragged
    words: Ragged
    choices: Longs  # each source word's outcome in the choice model, packed with the last word in the lowest bits
    features: Annotated[NDArray[np.float16], Shape(None, len(UNIT_WEIGHTS))]
    translatable: Bools  # for each source word, whether it has a unit to itself

    def check_invariants(self) -> None:
        check_lengths(self.phrases.nodes + 1, first_unit=self.first_unit)
        check_offsets(self.words.size, SKIP + 1, first_unit=self.first_unit)
        check_lengths(self.words.size, choices=self.choices, features=self.features)

    def shrink(self) -> "Units":
        """The units with rounded features, for packing."""
        return self._replace(features=round_halves(self.features))


class Spans(NamedTuple):
    """Phrase pairs as positions in a bitext."""

    source_start: Longs
    source_end: Longs
    target_start: Longs
    target_end: Longs

    def take(self, which: Array) -> "Spans":
        """The pairs picked by an array of indices or a mask."""
        return Spans(*(column[which] for column in self))

    def words(self, bitext: Bitext) -> tuple[Ragged, Ragged]:
        """The source phrases and the target phrases."""
        return take_spans(bitext.source.values, *self[:2]), take_spans(bitext.target.values, *self[2:])

    def sum_over_source(self, per_word: Array) -> Array:
        """For each pair, the sum of a value per source position over its source span."""
        return _sum_over_spans(per_word, self.source_start, self.source_end)

    def sum_over_target(self, per_word: Array) -> Array:
        """For each pair, the sum of a value per target position over its target span."""
        return _sum_over_spans(per_word, self.target_start, self.target_end)


def _sum_over_spans(per_word: Array, starts: Longs, ends: Longs) -> Array:
    running = np.append(0, np.cumsum(per_word))
    return running[ends] - running[starts]


def compute_link_features(bitext: Bitext, spans: Spans, uses: Array | None = None) -> dict[str, Array]:
    """The LINK_FEATURES of each span pair, by name. They are additive: a run's are the sums of its tuples'."""
    source, target = compute_lexical_costs(bitext, uses)
    lexical = spans.sum_over_target(target.cost), spans.sum_over_source(source.cost)
    unaligned = spans.sum_over_source(source.unaligned), spans.sum_over_target(target.unaligned)
    return dict(zip(LINK_FEATURES, (*lexical, *unaligned, spans.target_end - spans.target_start), strict=True))


def build_feature_table(columns: Mapping[str, Array | int], units: int) -> Array:
    """A row for each unit and a column for each of UNIT_WEIGHTS. Columns not given are 0, but "units" is 1."""
    features = np.empty((units, len(UNIT_WEIGHTS)), np.float32)
    for column, name in enumerate(UNIT_WEIGHTS):
        features[:, column] = columns.get(name, name == "units")
    return features


def select_best_translations(sources: Array, features: Array, limit: int) -> Longs:
    """The rows of the `limit` cheapest units of each source phrase, under the untuned weights.

    `sources` has a number for each row's source phrase.
    """
    # Without a language model's cost, the bonus for words would favour long translations.
    weights = np.array(list((UNIT_WEIGHTS | {"words": 0}).values()), np.float32)
    return np.flatnonzero(rank_within_groups(sources, np.einsum("uf,f->u", features, weights)) < limit)


def index_units(
    source: Ragged, words: Ragged, tuples: Ragged, choices: Ragged, features: Array, occurrences: Array, vocab_size: int
) -> Units:
    """Arrange the units by source phrase, after the two special ones. Each argument has a row for each unit."""
    trie, nodes = Trie.of(source)
    order, starts, lengths = stable_argsort(nodes), source.offsets[:-1], source.lengths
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
        first_unit=(2 + lengths_to_offsets(count_ids(nodes, trie.nodes))).astype(np.int32),
        tuples=Ragged.concatenate([Ragged.from_rows([[UNKNOWN], []]), tuples.take(order)]),
        words=Ragged.concatenate([Ragged.from_rows([[], []]), words.take(order)]),
        choices=np.append([0, 0], packed[order]),
        features=np.concatenate([special, features[order]], dtype=np.float16),
        translatable=np.bincount(source.values[starts[trusted]], minlength=vocab_size) > 0,
    )
