"""Phrase pairs that are consistent with the word links (Koehn et al. 2003), each a unit with a single tuple.

Their relative frequencies back off to alignment templates, the same pairs over word classes (Och and Ney 2004).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Le

from fstmt.core.arrays import Array, Doubles, Ints, Longs
from fstmt.core.ragged import Ragged, offsets_of, ranges, spans_of
from fstmt.core.table import intern, pair_keys
from fstmt.models.bitext import Bitext, explain_words
from fstmt.models.counterparts import Counterparts
from fstmt.models.tuples import Tuples, link_extremes, number_pairs
from fstmt.models.units import (
    LONGEST_SOURCE,
    Spans,
    Units,
    best_translations,
    feature_table,
    index_units,
    link_features,
)

_DISCOUNT = 0.75


@dataclass(frozen=True)
class PhraseSettings:
    max_words: Annotated[int, Ge(1), Le(LONGEST_SOURCE)] = 5  # on either side
    templates: bool = True


def extract_phrases(
    bitext: Bitext,
    classes: Bitext | None,
    counterparts: Counterparts | None,
    choices: Ints,
    vocab_size: int,
    longest: int,
    max_translations: int,
) -> tuple[Tuples, Units]:
    """`classes` is the same text as word classes, and `choices` has an outcome for each source word."""
    found = consistent_spans(bitext, longest)
    pairs = _Counted.of(bitext, found, longest)
    spans, counts = found.take(pairs.first), pairs.counts
    forward = backward = np.zeros(len(counts))
    if classes:
        forward, backward = _template_probabilities(bitext, classes, found, pairs.first, longest)
    direct, inverse = _smoothed(pairs.sides[0], counts, forward), _smoothed(pairs.sides[1], counts, backward)
    own: dict[str, Array | int] = {"direct": direct, "inverse": inverse, "tuples": 1, "rarity": 1 / counts}
    features = feature_table(own | link_features(bitext, spans), len(counts))
    trusted = np.arange(len(counts))
    if counterparts:
        source_counts = np.bincount(pairs.sides[0], counts)[pairs.sides[0]]
        trusted = trusted[counterparts.find_trusted(*spans.words(bitext), counts, source_counts)]
    best = trusted[best_translations(pairs.sides[0][trusted], features[trusted], max_translations)]
    spans = spans.take(best)
    source, target = spans.words(bitext)
    choices_made = spans_of(choices, spans.source_start, spans.source_end)
    return phrase_units(source, target, choices_made, features[best], counts[best], vocab_size)


def phrase_units(
    source: Ragged, target: Ragged, choices: Ragged, features: Array, counts: Array, vocab_size: int
) -> tuple[Tuples, Units]:
    """Each pair of rows as a tuple, and as a unit that holds just that."""
    tuples, ids = number_pairs(source, target)
    singles = Ragged(np.arange(len(ids) + 1), ids)
    return tuples, index_units(source, target, singles, choices, features, counts, vocab_size)


def consistent_spans(bitext: Bitext, longest: int) -> Spans:
    """Every pair of spans that holds a link, and that no link leaves."""
    return Spans(*map(np.concatenate, zip(*_spans_by_length(bitext, longest), strict=True)))


def _spans_by_length(bitext: Bitext, longest: int) -> Iterator[Spans]:
    source, target = bitext.source, bitext.target
    earliest, latest = link_extremes(bitext)
    source_links = offsets_of(np.bincount(bitext.link_source, minlength=len(source.values)))
    target_links = offsets_of(np.bincount(bitext.link_target, minlength=len(target.values)))
    sentence, start = source.owners(), np.arange(len(source.values))
    low, high = earliest, latest + 1
    for length in range(1, longest + 1):
        fits = start + length <= source.offsets[sentence[start] + 1]
        start = start[fits]
        low, high = np.minimum(low[fits], earliest[start + length - 1]), high[fits]
        high = np.maximum(high, latest[start + length - 1] + 1)
        links = source_links[start + length] - source_links[start]
        closed = (links > 0) & (links == target_links[high] - target_links[low]) & (high - low <= longest)
        tight = Spans(start, start + length, low, high).take(closed)
        yield _with_unaligned(tight, target_links, target.offsets, sentence[tight.source_start], longest)


def _with_unaligned(spans: Spans, links_before: Longs, offsets: Longs, sentence: Ints, longest: int) -> Spans:
    """Each span with any number of the unaligned target words on either side of it."""
    lowest = np.searchsorted(links_before, links_before[spans.target_start])
    highest = np.searchsorted(links_before, links_before[spans.target_end], "right") - 1
    lowest = np.maximum.reduce([lowest, offsets[sentence], spans.target_end - longest])
    highest = np.minimum(highest, offsets[sentence + 1])
    parent = np.repeat(np.arange(len(lowest)), spans.target_start + 1 - lowest)
    spans = spans.take(parent)._replace(target_start=ranges(lowest, spans.target_start + 1))
    beyond = np.minimum(highest[parent], spans.target_start + longest) + 1
    parent = np.repeat(np.arange(len(beyond)), beyond - spans.target_end)
    return spans.take(parent)._replace(target_end=ranges(spans.target_end, beyond))


class _Counted(NamedTuple):
    """The distinct pairs among some spans."""

    pair_of: Ints  # for each span
    first: Longs  # for each pair, its first span
    counts: Longs
    sides: tuple[Ints, Ints]  # for each pair, the numbers of its source and its target phrase

    @staticmethod
    def of(bitext: Bitext, spans: Spans, longest: int) -> "_Counted":
        source = _phrase_numbers(bitext.source.values, spans.source_start, spans.source_end, longest)
        target = _phrase_numbers(bitext.target.values, spans.target_start, spans.target_end, longest)
        pair_of, first = intern(pair_keys(source, target))
        return _Counted(pair_of, first, np.bincount(pair_of), (source[first], target[first]))


def _phrase_numbers(words: Ints, starts: Longs, ends: Longs, longest: int) -> Ints:
    """A number for each span, which equal phrases share."""
    numbers = np.zeros((longest + 1, len(words)), np.int32)
    for length in range(1, min(longest, len(words)) + 1):
        shorter = numbers[length - 1, : len(words) - length + 1]
        numbers[length, : len(shorter)] = intern(pair_keys(shorter, words[length - 1 :]))[0] + shorter.max() + 1
    return numbers[ends - starts, starts]


def _smoothed(given: Ints, counts: Longs, backed_off: Doubles | float) -> Doubles:
    """Each pair's cost given one of its sides, by absolute discounting."""
    kinds, total = np.bincount(given)[given], np.bincount(given, counts)[given]
    return np.log(total / (counts - _DISCOUNT + _DISCOUNT * kinds * backed_off))


def _template_probabilities(
    bitext: Bitext, classes: Bitext, found: Spans, wanted: Longs, longest: int
) -> tuple[Doubles, Doubles]:
    """For the wanted spans, in both directions: p(classes | other side's classes) p(words | classes, other side)."""
    templates, spans = _Counted.of(classes, found, longest), found.take(wanted)
    source, target = (
        np.maximum(word.cost - kind.cost, 0)
        for word, kind in zip(explain_words(bitext), explain_words(classes), strict=True)
    )
    direct, inverse = (_smoothed(side, templates.counts, 0.0)[templates.pair_of[wanted]] for side in templates.sides)
    return np.exp(-direct - spans.over_target(target)), np.exp(-inverse - spans.over_source(source))
