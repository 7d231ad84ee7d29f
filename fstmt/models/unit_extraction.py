"""Extracting units from a tuple corpus: the runs of consecutive tuples that occur often enough.

Work is sharded by a phrase's first word: that of the source for comparing a phrase's translations, and that of the
target for counting target phrases.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Ints
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged, intern_parallel_rows, lengths_to_offsets, stable_argsort, take_spans
from fstmt.core.shards import find_word_positions, shard_rows, shard_vocabulary
from fstmt.core.trie import Trie
from fstmt.core.vocab import EPSILON
from fstmt.models.counterparts import Counterparts
from fstmt.models.tuple_corpus import TupleCorpus
from fstmt.models.tuples import Tuples
from fstmt.models.units import (
    LINK_FEATURES,
    Units,
    UnitSettings,
    build_feature_table,
    index_units,
    select_best_translations,
)

_DISCOUNT = 0.6


class _Candidates(NamedTuple):
    """One shard's candidate units, a row for each: its tuples, its target words and its counts."""

    runs: Ragged
    words: Ragged
    occurrences: Array
    phrase: Ints  # a number that equal source phrases share
    phrase_count: Ints  # how often the source phrase occurs, as a run or not


def extract_units(
    text: TupleCorpus,
    counterparts: Counterparts | None,
    vocab_size: int,
    settings: UnitSettings,
    workers: Workers = ONE_THREAD,
) -> Units:
    """Find the frequent runs, score them as phrase pairs, and keep each source phrase's best translations."""
    source = _expand_to_words(text.sentences, text.tuples.source)
    find = partial(
        _find_candidates, text.sentences, source, text.tuples, counterparts, settings.for_text(len(source.values))
    )
    shards = list(workers.map(find, shard_vocabulary(source.values, vocab_size)))
    del source, find
    target = _expand_to_words(text.sentences, text.tuples.target)
    counts = _count_phrases(Ragged.concatenate(shard.words for shard in shards), target, workers)
    del target
    by_shard = np.split(counts, lengths_to_offsets([shard.runs.size for shard in shards])[1:-1])
    choose = partial(_select_best_candidates, text, settings.max_translations)
    best = list(workers.map_here(choose, zip(shards, by_shard, strict=True)))
    shards.clear()
    columns = list(zip(*best, strict=True))
    source, words, runs, choices = map(Ragged.concatenate, columns[:4])
    features, occurrences = map(np.concatenate, columns[4:])
    del best, columns
    return index_units(source, words, runs, choices, features, occurrences, vocab_size)


def _expand_to_words(sentences: Ragged, side: Ragged) -> Ragged:
    """Sentences of tuple ids as sentences of words, on one side of the tuples."""
    return Ragged.concatenate(
        sentences.slice(rows.start, rows.stop).expanded(side) for rows in shard_rows(sentences.offsets)
    )


def _find_candidates(
    sentences: Ragged,
    source: Ragged,
    tuples: Tuples,
    counterparts: Counterparts | None,
    settings: UnitSettings,
    words: range,
) -> _Candidates:
    """The candidate units whose source phrase begins with one of `words`."""
    wanted = np.zeros(tuples.size, np.bool_)
    wanted[find_word_positions(_first_words(tuples.source), words)] = True
    runs, occurrences = _find_frequent_runs(
        sentences, np.flatnonzero(wanted[sentences.values]), tuples.source, settings
    )
    phrases, target = runs.expanded(tuples.source), runs.expanded(tuples.target)
    trie, phrase = Trie.of(phrases)
    # Runs with the same words pool their counts, and the most frequent stands for them all.
    by_count = stable_argsort(occurrences.max(initial=0) - occurrences)
    pairs, firsts = intern_keys(pair_keys(phrase, intern_parallel_rows(target)[0])[by_count])
    kept, pooled = by_count[firsts], np.bincount(pairs, occurrences[by_count]).astype(np.int32)
    counts = trie.occurrences(source, words)
    if counterparts:
        trusted = counterparts.find_trusted(phrases.take(kept), target.take(kept), pooled, counts[phrase[kept]])
        kept, pooled = kept[trusted], pooled[trusted]
    return _Candidates(runs.take(kept), target.take(kept), pooled, phrase[kept], counts[phrase[kept]])


def _first_words(phrases: Ragged) -> Ints:
    """Each phrase's first word, or EPSILON if it is empty."""
    return np.where(phrases.lengths > 0, np.append(phrases.values, np.int32(0))[phrases.offsets[:-1]], EPSILON)


def _find_frequent_runs(
    sentences: Ragged, starts: Array, source: Ragged, settings: UnitSettings
) -> tuple[Ragged, Array]:
    """The distinct runs that begin at `starts` and occur often enough, and their counts, by Apriori pruning."""
    room = sentences.offsets[np.searchsorted(sentences.offsets, starts, "right")] - starts
    prefixes, width, widths = np.zeros(len(starts), np.int32), np.zeros(len(starts), np.int64), source.lengths
    runs, occurrences = [], []
    for length, min_count in enumerate(settings.min_counts, 1):
        last = sentences.values[starts + length - 1]
        width += widths[last]
        prefixes, firsts = intern_keys(pair_keys(prefixes, last))
        counts, fits = np.bincount(prefixes), width[firsts] <= settings.max_source_words
        kept = fits & (counts >= min_count)
        runs.append(take_spans(sentences.values, starts[firsts[kept]], starts[firsts[kept]] + length))
        occurrences.append(counts[kept])
        promising = fits & (counts >= min(settings.min_counts[length:], default=0))
        extended = np.flatnonzero(promising[prefixes] & (room > length))
        starts, room, prefixes, width = starts[extended], room[extended], prefixes[extended], width[extended]
    return Ragged.concatenate(runs), np.concatenate(occurrences)


def _count_phrases(phrases: Ragged, text: Ragged, workers: Workers) -> Ints:
    """How often each phrase occurs in the text."""
    first_words, counts = _first_words(phrases), np.empty(phrases.size, np.int32)
    shards = shard_vocabulary(text.values, int(text.values.max()) + 1)
    rows = [find_word_positions(first_words, words) for words in shards]
    items = zip(shards, map(phrases.take, rows), strict=True)
    for some, found in zip(rows, workers.map(partial(_count_shard_phrases, text), items), strict=True):
        counts[some] = found
    return counts


def _count_shard_phrases(text: Ragged, item: tuple[range, Ragged]) -> Ints:
    """Count one shard's phrases in the text. `item` is the range of their first words, and the phrases."""
    trie, nodes = Trie.of(item[1])
    return trie.occurrences(text, item[0])[nodes]


def _select_best_candidates(
    text: TupleCorpus, max_translations: int, item: tuple[_Candidates, Ints]
) -> tuple[Any, ...]:
    """Score one shard's candidates, and return the arguments of `index_units` for the best of each phrase."""
    (runs, words, occurrences, phrase, phrase_count), target_count = item
    discounted = occurrences - _DISCOUNT
    summed = np.add.reduceat(text.features[runs.values], runs.offsets[:-1]) if runs.size else text.features[:0]
    columns = {
        "direct": np.log(phrase_count / discounted),
        "inverse": np.log(np.maximum(target_count / discounted, 1)),
        "rarity": 1 / occurrences,
        "tuples": runs.lengths,
        **dict(zip(LINK_FEATURES, summed.T, strict=True)),
    }
    features = build_feature_table(columns, runs.size)
    best = select_best_translations(phrase, features, max_translations)
    runs = runs.take(best)
    sides = runs.expanded(text.tuples.source), words.take(best), runs, runs.expanded(text.choices)
    return *sides, features[best].astype(np.float16), occurrences[best]
