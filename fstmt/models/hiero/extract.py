"""Counting, scoring and pruning the rules of word-aligned text.

Most rules occur once and are dropped, and they would not all fit in memory. So the text is read in shards three times:
for the hashes of all the rules, for an example of each that is frequent enough, and for the counts of their sides.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Ints, Longs
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.memory_pages import release_freed_memory
from fstmt.core.parallel import ONE_THREAD, Result, Workers
from fstmt.core.ragged import Ragged, find_sorted, rank_within_groups, take_spans
from fstmt.core.shards import shard_rows
from fstmt.models.bitext import Bitext, LexicalCosts, compute_lexical_costs
from fstmt.models.counterparts import Counterparts
from fstmt.models.hiero.grammar import Rules, SharedRows, has_own_rule
from fstmt.models.hiero.occurrences import MAX_TARGET_WORDS, ParsedText, PhrasePairs
from fstmt.models.hiero.settings import HieroSettings, SyntaxSettings
from fstmt.models.hiero.trees import NONE, UNLABELLED, hash_rows
from fstmt.models.phrases import find_consistent_spans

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
LABEL_WEIGHTS = {"rule-labelling": 0.05, "rule-unlabelled": 0.0}
_DISCOUNT = 0.6
_SHARD_WORDS = 2000
_Settings = tuple[HieroSettings, SyntaxSettings]


class _Examples(NamedTuple):
    """An occurrence of each of some labelled rules."""

    rule: Ints  # a number that the labellings of one rule share
    labelling: Longs  # a hash, or UNLABELLED
    uses: Ints  # of this labelling
    members: Ints


class _Extraction(NamedTuple):
    """A text in shards, and the ways to go through them."""

    shards: list[ParsedText]
    shifts: Longs  # for each, the positions in the text of its first source word and its first target word
    settings: _Settings
    workers: Workers

    def map(self, function: Callable[..., Result], *shared: Any) -> Iterator[Result]:
        """`function(settings, *shared, shard)` for each shard, on the cluster if there is one."""
        return self.workers.map(partial(function, self.settings, *shared), self.shards)

    def revisit(self, function: Callable[..., Result], shard_of: Ints, *columns: Array) -> list[Result]:
        """Call a function on each shard's phrase pairs, its shift, and its rows of the columns, which are by shard."""
        bounds = np.searchsorted(shard_of, np.arange(len(self.shards) + 1))

        def visit(shard: int) -> Result:
            own = (column[bounds[shard] : bounds[shard + 1]] for column in columns)
            return function(PhrasePairs.of(self.shards[shard], *self.settings), self.shifts[shard], *own)

        return list(self.workers.map_here(visit, range(len(self.shards))))


def get_rule_weights(syntax: SyntaxSettings) -> dict[str, float]:
    """The features of extracted rules, with their weights before tuning."""
    return RULE_WEIGHTS | LABEL_WEIGHTS if syntax.uses_trees else RULE_WEIGHTS


def extract_rules(
    text: ParsedText,
    choices: Ints,
    settings: HieroSettings,
    syntax: SyntaxSettings,
    counterparts: Counterparts | None = None,
    workers: Workers = ONE_THREAD,
) -> Rules:
    """Extract the rules, with the features of `get_rule_weights`, and keep the best few for each source side.

    `choices` has each source word's outcome in the choice model. With `counterparts`, only trusted rules are kept.
    """
    bitext, choices = _add_single_word_pairs(text.bitext, choices)
    rows = shard_rows(bitext.source.offsets, _SHARD_WORDS, most=len(bitext.source.values) + 1)
    shards, starts = list(map(text._replace(bitext=bitext).slice, rows)), [each.start for each in rows]
    shifts = np.c_[bitext.source.offsets[starts], bitext.target.offsets[starts]]
    extraction = _Extraction(shards, shifts, (settings, syntax), workers)

    def build(pairs: PhrasePairs, shift: Longs, members: Ints, features: Array) -> Rules:
        return _build_rules(pairs, members, choices[shift[0] :], features)

    costs = compute_lexical_costs(bitext)
    return Rules.concatenate(extraction.revisit(build, *_select_rules(extraction, costs, counterparts)))


def _select_rules(
    extraction: _Extraction, costs: tuple[LexicalCosts, ...], counterparts: Counterparts | None
) -> tuple[Ints, Ints, Array]:
    """The shard, the members and the features of each labelled rule that is kept."""
    settings, syntax = extraction.settings
    keys, counts = _keep_frequent(extraction.map(_list_keys), settings.min_count)
    examples, shard_of, sides = _merge_examples(extraction.map(_find_examples, keys), len(keys), syntax.uses_trees)
    totals, source_of = _total_sides(extraction, sides)
    del keys, sides

    def score(pairs: PhrasePairs, shift: Longs, members: Ints, rule: Ints) -> Array:
        features = _compute_features(pairs, members, costs, shift, counts[rule], totals[:, rule])
        if counterparts:
            source, target = (side.filtered(side.values >= 0) for side in pairs.list_sides(members))
            features[~counterparts.find_trusted(source, target, counts[rule], totals[0, rule])] = np.nan
        return features

    # The labellings of a rule share its features and its fate, which are those of its first example.
    firsts = np.sort(np.unique(examples.rule, return_index=True)[1])
    features, rule = np.empty((len(counts), len(RULE_WEIGHTS)), np.float16), examples.rule[firsts]
    features[rule] = np.concatenate(extraction.revisit(score, shard_of[firsts], examples.members[firsts], rule))
    rule_costs = np.einsum("rf,f->r", features, np.array([*RULE_WEIGHTS.values()], np.float32))
    is_kept = (rank_within_groups(source_of, rule_costs) < settings.max_translations) & ~np.isnan(rule_costs)
    kept = np.flatnonzero(is_kept[examples.rule])
    if not syntax.uses_trees:
        return shard_of[kept], examples.members[kept], features[examples.rule[kept]]
    kept = kept[rank_within_groups(examples.rule[kept], -examples.uses[kept]) < syntax.max_labellings]
    rule = examples.rule[kept]
    own = np.log(counts[rule] / examples.uses[kept]), examples.labelling[kept] == UNLABELLED
    return shard_of[kept], examples.members[kept], np.hstack([features[rule], np.column_stack(own)], dtype=np.float16)


def _add_single_word_pairs(bitext: Bitext, choices: Ints) -> tuple[Bitext, Ints]:
    """The text with a one-word sentence added for each aligned use of a word that is never a phrase by itself."""
    words, linked = bitext.source.values, bitext.linked_targets()
    alone = find_consistent_spans(bitext, 1, MAX_TARGET_WORDS, 0).source_start
    known = has_own_rule(take_spans(words, alone, alone + 1), words.max() + 1)
    embedded = np.flatnonzero(~known[words] & (linked.lengths > 0))
    return bitext.add_word_pairs(embedded), np.append(choices, choices[embedded])


def _hash_rules(settings: _Settings, shard: ParsedText) -> tuple[PhrasePairs, Ints, Longs, Longs]:
    """A shard's occurrences of rules: their members, the hashes of their two sides, and the rules' keys.

    The key of a plain phrase pair is odd.
    """
    pairs = PhrasePairs.of(shard, *settings)
    members = pairs.find_rules()
    source, target = pairs.list_sides(members)
    sides, is_phrase = np.stack([hash_rows(source), hash_rows(target)]), (members[:, 1] == NONE) & (target.lengths > 0)
    return pairs, members, sides, _combine_hashes(*sides) & ~1 | is_phrase


def _combine_hashes(first: Array, second: Array) -> Longs:
    return (first.astype(np.int64) * 0x2545F4914F6CDD1D + second) & (2**63 - 1)


def _find_sightings(pairs: PhrasePairs, members: Ints, keys: Longs) -> Longs:
    """The first occurrence of each key in each sentence. A rule counts once there, however its gaps can be filled."""
    return intern_keys(_combine_hashes(keys, pairs.sentence[members[:, 0]]))[1]


def _list_keys(settings: _Settings, shard: ParsedText) -> Longs:
    pairs, members, _, keys = _hash_rules(settings, shard)
    return keys[_find_sightings(pairs, members, keys)]


def _keep_frequent(parts: Iterable[Longs], min_count: int) -> tuple[Longs, Ints]:
    """The keys of the phrase pairs and of the other rules that are frequent enough, sorted, and their counts."""
    keys = np.concatenate(list(parts))
    release_freed_memory()
    keys.sort()
    is_kept = keys.astype(np.uint8) & 1 > 0
    if min_count <= len(keys):
        is_kept[: len(keys) + 1 - min_count] |= keys[min_count - 1 :] == keys[: len(keys) + 1 - min_count]
    is_kept[1:] &= keys[1:] != keys[:-1]
    kept = keys[is_kept]
    return kept, (np.searchsorted(keys, kept, "right") - np.flatnonzero(is_kept)).astype(np.int32)


def _find_examples(settings: _Settings, wanted: Longs, shard: ParsedText) -> tuple[_Examples, Longs]:
    """The shard's first example of each labelling of each wanted rule, and the hashes of its sides."""
    pairs, members, sides, keys = _hash_rules(settings, shard)
    rule = find_sorted(wanted, keys)
    found = np.flatnonzero(rule != NONE)
    members, rule, labelling = members[found], rule[found], np.zeros(len(found), np.int64)
    if pairs.syntax.uses_trees:
        source, target = pairs.find_source_patterns(members), np.maximum(pairs.target.find_patterns(members), 0)
        if pairs.syntax.target == "composite":  # any of its members may have no label
            target = reduce(_combine_hashes, pairs.target.get_labels(members).T)
        labelling = _combine_hashes(source, target)
    numbers, firsts = intern_keys(labelled := _combine_hashes(labelling, rule))
    counts = np.bincount(numbers[_find_sightings(pairs, members, labelled)]).astype(np.int32)
    return _Examples(rule[firsts].astype(np.int32), labelling[firsts], counts, members[firsts]), sides[:, found[firsts]]


def _merge_examples(
    parts: Iterable[tuple[_Examples, Longs]], rules: int, is_labelled: bool
) -> tuple[_Examples, Ints, Longs]:
    """The text's first example of each labelled rule, and its shard; and the hashes of each rule's sides."""
    sides, shards = np.zeros((2, rules), np.int64), []
    for examples, own_sides in parts:
        is_needed = is_labelled | (sides[0, examples.rule] == 0)  # only labellings have still to be counted
        shards.append(_Examples._make(column[is_needed] for column in examples))
        sides[:, examples.rule] = own_sides
    shard_of = np.repeat(np.arange(len(shards), dtype=np.int32), [len(each.rule) for each in shards])
    examples = _Examples(*map(np.concatenate, zip(*shards, strict=True)))
    shards.clear()
    release_freed_memory()
    numbers, firsts = intern_keys(_combine_hashes(examples.labelling, examples.rule))
    counts = np.bincount(numbers, examples.uses).astype(np.int32)
    merged = _Examples(examples.rule[firsts], examples.labelling[firsts], counts, examples.members[firsts])
    return merged, shard_of[firsts], sides


def _total_sides(extraction: _Extraction, sides: Longs) -> tuple[Ints, Longs]:
    """For each rule, the counts of its two sides over all rules, rare ones too; and a number for its source side."""
    wanted, numbers = zip(*(np.unique(side, return_inverse=True) for side in sides), strict=True)
    totals = [np.zeros(len(side), np.int32) for side in wanted]
    for found in extraction.map(_find_sides, wanted):
        for total, places in zip(totals, found, strict=True):
            np.add.at(total, places, np.int32(1))
    return np.stack([total[places] for total, places in zip(totals, numbers, strict=True)]), numbers[0]


def _find_sides(settings: _Settings, wanted: tuple[Longs, ...], shard: ParsedText) -> list[Longs]:
    """For each side, the place among the wanted hashes of every sighting that has one."""
    pairs, members, sides, keys = _hash_rules(settings, shard)
    found = map(find_sorted, wanted, sides[:, _find_sightings(pairs, members, keys)])
    return [places[places != NONE] for places in found]


def _compute_features(
    pairs: PhrasePairs, members: Ints, costs: tuple[LexicalCosts, ...], shift: Longs, counts: Array, totals: Array
) -> Array:
    """A row of the features of RULE_WEIGHTS for each rule. `shift` places its shard in the text that `costs` are of."""
    positions = pairs.list_positions(members)

    def sum_over_words(side: int, values: Array) -> Array:
        words = positions[side].filtered(positions[side].values >= 0)
        return np.bincount(words.owners(), values[words.values + shift[side]], len(members))

    starts = pairs.target.words[members[:, 1:], 0]
    columns = {
        "rule-direct": np.log(totals[0] / (counts - _DISCOUNT)),
        "rule-inverse": np.log(totals[1] / (counts - _DISCOUNT)),
        "rule-lexical-direct": sum_over_words(1, costs[1].cost),
        "rule-lexical-inverse": sum_over_words(0, costs[0].cost),
        "rule-rarity": 1 / counts,
        "rule-count": np.ones(len(counts)),
        "rule-gaps": (members[:, 1:] != NONE).sum(1),
        "rule-swaps": ((starts[:, 1:] < starts[:, :-1]) & (members[:, 2:] != NONE)).sum(1),
        "rule-deleted": sum_over_words(0, costs[0].unaligned),
        "rule-inserted": sum_over_words(1, costs[1].unaligned),
    }
    return np.column_stack([columns[name] for name in RULE_WEIGHTS]).astype(np.float16)


def _build_rules(pairs: PhrasePairs, members: Ints, choices: Ints, features: Array) -> Rules:
    """Read each rule's symbols, labels, links and choice outcomes from its example."""
    (source, target), bitext = pairs.list_positions(members), pairs.bitext
    rule = source.owners()
    symbol, is_word = np.arange(len(rule)) - source.offsets[rule], source.values >= 0
    outcomes = np.zeros((len(members), pairs.settings.max_symbols), np.uint8)
    outcomes[rule[is_word], symbol[is_word]] = choices[source.values[is_word]]
    fertility = np.bincount(bitext.link_source, minlength=len(bitext.source.values))
    partners = Ragged.from_lengths(fertility, bitext.link_target).take(source.values[is_word])
    linked = np.flatnonzero(is_word)[partners.owners()]
    # A word's links stay within its rule, whose target words are in order of position.
    words = np.flatnonzero(target.values >= 0)
    places = pair_keys(rule[linked], partners.values)
    reached = words[np.searchsorted(pair_keys(target.owners()[words], target.values[words]), places)]
    links = np.c_[symbol[linked], reached - target.offsets[rule[linked]]].ravel()
    own_links = Ragged.from_lengths(2 * np.bincount(rule[linked], minlength=len(members)), links)
    rules = Rules.of(*pairs.list_sides(members), pairs.target.get_labels(members), features, own_links)
    fragments = SharedRows.of(pairs.target.cut_fragments(members))
    return rules._replace(choices=outcomes, patterns=pairs.find_source_patterns(members), fragments=fragments)
