"""Extracting hierarchical rules from word-aligned text (Chiang 2007): counting, scoring and pruning them."""

from collections.abc import Iterator

import numpy as np

from fstmt.core.arrays import Array, Ints, Longs
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.ragged import Ragged, concatenate_ranges, rank_within_groups, take_spans
from fstmt.core.shards import shard_rows
from fstmt.models.bitext import Bitext, compute_lexical_costs
from fstmt.models.counterparts import Counterparts
from fstmt.models.hiero.grammar import GAP, HieroSettings, Rules, has_own_rule
from fstmt.models.hiero.occurrences import SOURCE_START, TARGET_END, TARGET_START, Occurrences, find_occurrences

# Each feature's weight before tuning.
RULE_WEIGHTS = {
    "rule-direct": 0.4,
    "rule-inverse": 0.3,
    "rule-lexical-direct": 0.1,
    "rule-lexical-inverse": 0.2,
    "rule-rarity": 0.1,
    "rule-count": 0.0,
    "rule-gaps": 0.0,
    "rule-swaps": 0.0,
    "rule-deleted": 0.1,
    "rule-inserted": 0.0,
}
_DISCOUNT = 0.6
_SHARD_WORDS = 500  # so that a shard's occurrences stay in the processor's cache
_HASH_BASE = 0x9E3779B97F4A7C15


def extract_rules(
    bitext: Bitext, choices: Ints, settings: HieroSettings, counterparts: Counterparts | None = None
) -> Rules:
    """Extract the rules, with the features of RULE_WEIGHTS, and keep the best few for each source side.

    `choices` has each source word's outcome in the choice model. With `counterparts`, only trusted rules are kept.
    """
    bitext, choices = _add_single_word_pairs(bitext, choices)
    tallies = (_count_rules(shard, shift, settings) for shard, shift in _cut_into_shards(bitext))
    source, target, counts, is_phrase, places, spans = (np.concatenate(each, -1) for each in zip(*tallies, strict=True))
    rules, firsts = intern_keys(_mix_hash(source, target))
    counts = np.bincount(rules, counts)
    (sides, _), (translations, _) = intern_keys(source[firsts]), intern_keys(target[firsts])
    kept = np.flatnonzero(is_phrase[firsts] | (counts >= settings.min_count))
    totals = [np.bincount(numbers, counts)[numbers[kept]] for numbers in (sides, translations)]
    examples = Occurrences(*spans[:, :, firsts[kept]] + places[:, firsts[kept]].repeat(2, 0))
    if counterparts:
        trusted = np.flatnonzero(counterparts.find_trusted(*_get_words(bitext, examples), counts[kept], totals[0]))
        kept, totals, examples = kept[trusted], [each[trusted] for each in totals], examples.take(trusted)
    features = _compute_features(bitext, examples, counts[kept], *totals)
    costs = np.einsum("rf,f->r", features, np.array(list(RULE_WEIGHTS.values()), np.float32))
    best = np.flatnonzero(rank_within_groups(sides[kept], costs) < settings.max_translations)
    return _build_rules(bitext, choices, examples.take(best), features[best])


def _get_words(bitext: Bitext, found: Occurrences) -> tuple[Ragged, Ragged]:
    """Each occurrence's source words and target words, without its gaps."""

    def join_runs(words: Ints, starts: Array, ends: Array) -> Ragged:
        return Ragged.from_lengths((ends - starts).sum(0), take_spans(words, starts.T.ravel(), ends.T.ravel()).values)

    return join_runs(bitext.source.values, *found.source_runs()), join_runs(bitext.target.values, *found.target_runs())


def _count_rules(shard: Bitext, shift: Ints, settings: HieroSettings) -> tuple[Array, ...]:
    """Count a shard's distinct rules.

    Returns, for each: its source and target hashes, its count, whether it is a plain phrase pair, the shard's offsets
    in the text, and the spans of one occurrence within the shard.
    """
    found = _find_all_occurrences(shard, settings)
    source, target = _hash_sides(shard, found)
    rules, firsts = intern_keys(_mix_hash(source, target))
    # A rule counts once in a sentence, however many ways its gaps can be filled there.
    _, sightings = intern_keys(pair_keys(rules, shard.source.owners()[found.whole[SOURCE_START]]))
    found, counts = found.take(firsts), np.bincount(rules[sightings]).astype(np.int32)
    is_phrase = (found.count_gaps() == 0) & (found.whole[TARGET_END] > found.whole[TARGET_START])
    spans = np.array(found)
    spans = spans.astype(np.min_scalar_type(spans.max(initial=0)))
    return source[firsts], target[firsts], counts, is_phrase, shift.repeat(len(firsts), 1), spans


def _find_all_occurrences(bitext: Bitext, settings: HieroSettings) -> Occurrences:
    """The occurrences of Chiang's rules, and of rules that delete one unaligned source word."""
    word = np.flatnonzero(np.bincount(bitext.link_source, minlength=len(bitext.source.values)) == 0)
    dropped = Occurrences.without_gaps(np.stack([word, word + 1, 0 * word, 0 * word]).astype(np.int32))
    return Occurrences.concatenate([find_occurrences(bitext, settings.max_span, settings.max_symbols), dropped])


def _add_single_word_pairs(bitext: Bitext, choices: Ints) -> tuple[Bitext, Ints]:
    """The text with a one-word sentence added for each aligned use of a word that is never a phrase by itself."""
    words, linked = bitext.source.values, bitext.linked_targets()
    alone = find_occurrences(bitext, 1, 1).whole[SOURCE_START]
    known = has_own_rule(take_spans(words, alone, alone + 1), words.max() + 1)
    embedded = np.flatnonzero(~known[words] & (linked.lengths > 0))
    return bitext.add_word_pairs(embedded), np.append(choices, choices[embedded])


def _cut_into_shards(bitext: Bitext) -> Iterator[tuple[Bitext, Ints]]:
    """Yield runs of sentence pairs, each with the offsets of its first source and target word in the text."""
    source, target = bitext.source, bitext.target
    for rows in shard_rows(source.offsets, _SHARD_WORDS, most=len(source.values) + 1):
        start, stop = rows.start, rows.stop
        links = slice(*np.searchsorted(bitext.link_source, source.offsets[[start, stop]]))
        source_start, target_start = source.offsets[start], target.offsets[start]
        sides = source.slice(start, stop), target.slice(start, stop)
        shift = np.array([[source_start], [target_start]], np.int32)
        yield Bitext(*sides, bitext.link_source[links] - source_start, bitext.link_target[links] - target_start), shift


def _mix_hash(seed: Array, value: Array) -> Longs:
    product = (seed.astype(np.int64) * 0x2545F491 + value + 1) * (_HASH_BASE - 2**64)
    return (product ^ (product >> 32)) & (2**63 - 1)


def _hash_sides(bitext: Bitext, found: Occurrences) -> tuple[Longs, Longs]:
    """63-bit hashes of each occurrence's source side and target side."""

    def hash_side(words: Ints, runs: tuple[Array, Array], seed: Array) -> Longs:
        # Polynomials modulo 2**64: a difference of two running sums, divided by the power at the start.
        powers, inverses = (
            np.cumprod(np.full(len(words) + 1, base, np.uint64)).view(np.int64)
            for base in (_HASH_BASE, pow(_HASH_BASE, -1, 2**64))
        )
        running = np.append(0, np.cumsum(_mix_hash(words, words) * powers[:-1]))
        for start, end in zip(*runs, strict=True):
            seed = _mix_hash(seed, (running[end] - running[start]) * inverses[start])
        return seed

    gaps = found.count_gaps()
    target = hash_side(bitext.target.values, found.target_runs(), gaps + found.swapped())
    return hash_side(bitext.source.values, found.source_runs(), gaps), target


def _compute_features(
    bitext: Bitext, found: Occurrences, counts: Array, source_totals: Array, target_totals: Array
) -> Array:
    """A row of the features of RULE_WEIGHTS for each rule, from one occurrence, its count and its sides' counts."""

    def sum_over_runs(per_word: Array, runs: tuple[Array, Array]) -> Array:
        running = np.append(0, np.cumsum(per_word))
        return (running[runs[1]] - running[runs[0]]).sum(0)

    (source, target), source_runs, target_runs = compute_lexical_costs(bitext), found.source_runs(), found.target_runs()
    columns = {
        "rule-direct": np.log(source_totals / (counts - _DISCOUNT)),
        "rule-inverse": np.log(target_totals / (counts - _DISCOUNT)),
        "rule-lexical-direct": sum_over_runs(target.cost, target_runs),
        "rule-lexical-inverse": sum_over_runs(source.cost, source_runs),
        "rule-rarity": 1 / counts,
        "rule-count": np.ones(len(counts)),
        "rule-gaps": found.count_gaps(),
        "rule-swaps": found.swapped(),
        "rule-deleted": sum_over_runs(source.unaligned, source_runs),
        "rule-inserted": sum_over_runs(target.unaligned, target_runs),
    }
    return np.column_stack([columns[name] for name in RULE_WEIGHTS]).astype(np.float32)


def _build_rules(bitext: Bitext, choices: Ints, found: Occurrences, features: Array) -> Rules:
    """Read each rule's source symbols, target runs and choice outcomes from its occurrence in the text."""
    size, (starts, ends) = len(features), found.source_runs()
    ends[0] += found.count_gaps() > 0  # keep each gap's first word, to be replaced by GAP
    ends[1] += found.count_gaps() > 1
    lengths, positions = (ends - starts).sum(0), concatenate_ranges(starts.T.ravel(), ends.T.ravel())
    rule = np.repeat(np.arange(size), lengths)
    is_gap = (positions == found.first[SOURCE_START, rule]) | (positions == found.second[SOURCE_START, rule])
    source = Ragged.from_lengths(lengths, np.where(is_gap, GAP, bitext.source.values[positions]))
    outcomes = np.zeros((size, lengths.max(initial=0)), np.uint8)
    outcomes[rule, np.arange(len(rule)) - source.offsets[rule]] = choices[positions]
    runs = take_spans(bitext.target.values, *(bounds.T.ravel() for bounds in found.target_runs()))
    return Rules(
        np.zeros(size, np.int32), source, np.zeros((size, 2), np.int32), runs, found.swapped(), features, outcomes
    )
