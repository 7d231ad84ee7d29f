"""Phrase pairs that are consistent with the word links (Koehn et al. 2003), each a unit with a single tuple.

Their relative frequencies back off to alignment templates, the same pairs over word classes (Och and Ney 2004).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Le

from fstmt.core.arrays import Array, Doubles, Ints, Longs
from fstmt.core.hash_table import intern_keys, intern_rows, pair_keys
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets, take_spans
from fstmt.core.shards import shard_rows
from fstmt.models.bitext import Bitext, compute_lexical_costs
from fstmt.models.counterparts import Counterparts
from fstmt.models.tuples import Tuples, find_link_extremes, number_pairs
from fstmt.models.units import (
    MAX_SOURCE_WORDS,
    Spans,
    Units,
    build_feature_table,
    compute_link_features,
    index_units,
    select_best_translations,
)

_DISCOUNT = 0.75


@dataclass(frozen=True)
class PhraseSettings:
    """Phrase extraction: the longest phrase, and whether probabilities back off to alignment templates."""

    max_words: Annotated[int, Ge(1), Le(MAX_SOURCE_WORDS)] = 5  # on either side
    templates: bool = True


def extract_phrases(
    bitext: Bitext,
    classes: Bitext | None,
    counterparts: Counterparts | None,
    choices: Ints,
    vocab_size: int,
    max_words: int,
    max_translations: int,
    workers: Workers = ONE_THREAD,
) -> tuple[Tuples, Units]:
    """Extract and score the phrase pairs, and keep the best `max_translations` of each source phrase.

    `classes` is the same text as word classes, for the back-off to templates. `counterparts`, if given, filters the
    pairs. `choices` has each source position's outcome in the word-choice model.
    """
    found, uses = _count_in_shards(bitext, max_words, workers)
    pairs = _PhrasePairCounts.of(bitext, found, uses)
    spans, counts = found.take(pairs.first), pairs.counts
    forward = backward = np.zeros(len(counts))
    if classes:
        forward, backward = _compute_template_probabilities(bitext, classes, spans, counts)
    direct, inverse = (
        _compute_discounted_costs(pairs.sides[0], counts, forward),
        _compute_discounted_costs(pairs.sides[1], counts, backward),
    )
    columns: dict[str, Array | int] = {"direct": direct, "inverse": inverse, "tuples": 1, "rarity": 1 / counts}
    features = build_feature_table(columns | compute_link_features(bitext, spans), len(counts))
    trusted = np.arange(len(counts))
    if counterparts:
        source_counts = np.bincount(pairs.sides[0], counts)[pairs.sides[0]]
        trusted = trusted[counterparts.find_trusted(*spans.words(bitext), counts, source_counts)]
    best = trusted[select_best_translations(pairs.sides[0][trusted], features[trusted], max_translations)]
    spans = spans.take(best)
    source, target = spans.words(bitext)
    choices_made = take_spans(choices, spans.source_start, spans.source_end)
    tuples, ids = number_pairs(source, target)
    singles = Ragged(np.arange(len(ids) + 1), ids)
    return tuples, index_units(source, target, singles, choices_made, features[best], counts[best], vocab_size)


def _count_in_shards(bitext: Bitext, max_words: int, workers: Workers) -> tuple[Spans, Longs]:
    """An example of each phrase pair from each shard that has it, and its count there."""
    rows, parts = shard_rows(bitext.source.offsets), []
    shards = [bitext.take_pairs(each.start, each.stop) for each in rows]
    for each, (spans, counts) in zip(rows, workers.map(partial(_count_phrase_pairs, max_words), shards), strict=True):
        shifts = np.repeat([bitext.source.offsets[each.start], bitext.target.offsets[each.start]], 2)
        parts.append((*map(np.add, spans, shifts), counts))
    *columns, counts = map(np.concatenate, zip(*parts, strict=True))
    return Spans(*columns), counts


def _count_phrase_pairs(max_words: int, shard: Bitext) -> tuple[Spans, Longs]:
    found = find_consistent_spans(shard, max_words)
    pairs = _PhrasePairCounts.of(shard, found)
    return found.take(pairs.first), pairs.counts


def find_consistent_spans(bitext: Bitext, max_words: int, max_target: int = 0, slack: int | None = None) -> Spans:
    """Every pair of spans of up to `max_words` words that holds a link, and that no link leaves.

    `max_target` is another limit for the target span, and `slack` one for the unaligned words at either of its ends.
    """
    found = _find_spans_by_length(bitext, max_words, max_target or max_words, max_words if slack is None else slack)
    return Spans(*map(np.concatenate, zip(*found, strict=True)))


def _find_spans_by_length(bitext: Bitext, max_words: int, max_target: int, slack: int) -> Iterator[Spans]:
    """The consistent span pairs whose source has 1 word, then 2, and so on."""
    source, target = bitext.source, bitext.target
    earliest, latest = find_link_extremes(bitext)
    source_links = lengths_to_offsets(np.bincount(bitext.link_source, minlength=len(source.values)))
    target_links = lengths_to_offsets(np.bincount(bitext.link_target, minlength=len(target.values)))
    sentence, start = source.owners(), np.arange(len(source.values))
    low, high = earliest, latest + 1
    for length in range(1, max_words + 1):
        fits = start + length <= source.offsets[sentence[start] + 1]
        start = start[fits]
        low, high = np.minimum(low[fits], earliest[start + length - 1]), high[fits]
        high = np.maximum(high, latest[start + length - 1] + 1)
        links = source_links[start + length] - source_links[start]
        closed = (links > 0) & (links == target_links[high] - target_links[low]) & (high - low <= max_target)
        tight = Spans(start, start + length, low, high).take(closed)
        own = sentence[tight.source_start]
        start_limit = np.maximum(target.offsets[own], tight.target_start - slack)
        end_limit = np.minimum(target.offsets[own + 1], tight.target_end + slack)
        yield _extend_over_unaligned(tight, target_links, start_limit, end_limit, max_target)


def _extend_over_unaligned(spans: Spans, links_before: Longs, starts: Longs, ends: Longs, max_words: int) -> Spans:
    """Each span with any number of the unaligned target words on either side of it, within `starts` and `ends`."""
    lowest = np.searchsorted(links_before, links_before[spans.target_start])
    highest = np.searchsorted(links_before, links_before[spans.target_end], "right") - 1
    lowest = np.maximum.reduce([lowest, starts, spans.target_end - max_words])
    highest = np.minimum(highest, ends)
    parent = np.repeat(np.arange(len(lowest)), spans.target_start + 1 - lowest)
    spans = spans.take(parent)._replace(target_start=concatenate_ranges(lowest, spans.target_start + 1))
    beyond = np.minimum(highest[parent], spans.target_start + max_words) + 1
    parent = np.repeat(np.arange(len(beyond)), beyond - spans.target_end)
    return spans.take(parent)._replace(target_end=concatenate_ranges(spans.target_end, beyond))


class _PhrasePairCounts(NamedTuple):
    """The distinct phrase pairs among some spans, and their counts."""

    pair_of: Ints  # for each span
    first: Longs  # for each pair, its first span
    counts: Longs
    sides: tuple[Ints, Ints]  # for each pair, the numbers of its source and its target phrase

    @staticmethod
    def of(bitext: Bitext, spans: Spans, uses: Longs | None = None) -> "_PhrasePairCounts":
        """Span i counts `uses[i]` times."""
        source, target = (intern_rows(*side)[0] for side in spans.words(bitext))
        pair_of, first = intern_keys(pair_keys(source, target))
        counts = np.bincount(pair_of, uses).astype(np.int64)
        return _PhrasePairCounts(pair_of, first, counts, (source[first], target[first]))


def _compute_discounted_costs(condition: Ints, counts: Longs, backed_off: Doubles | float) -> Doubles:
    """-log p(pair | condition) by absolute discounting, interpolated with the probability `backed_off`."""
    distinct, total = np.bincount(condition)[condition], np.bincount(condition, counts)[condition]
    return np.log(total / (counts - _DISCOUNT + _DISCOUNT * distinct * backed_off))


def _compute_template_probabilities(
    bitext: Bitext, classes: Bitext, spans: Spans, counts: Longs
) -> tuple[Doubles, Doubles]:
    """For the distinct pairs, in both directions: p(classes | other side's classes) p(words | classes, other side)."""
    templates = _PhrasePairCounts.of(classes, spans, counts)
    source, target = (
        np.maximum(word.cost - word_class.cost, 0)
        for word, word_class in zip(compute_lexical_costs(bitext), compute_lexical_costs(classes), strict=True)
    )
    direct, inverse = (
        _compute_discounted_costs(side, templates.counts, 0.0)[templates.pair_of] for side in templates.sides
    )
    return np.exp(-direct - spans.sum_over_target(target)), np.exp(-inverse - spans.sum_over_source(source))
