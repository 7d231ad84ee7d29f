"""Counting n-grams by sorting, in shards.

A shard holds every occurrence of some words, each with the word before it and the words after it. That is all that
smoothing needs for the n-grams that begin with those words, so cut-offs apply inside the shard and no counts are
merged.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Ints, Longs, Records, long, unsigned
from fstmt.core.errors import FstmtError
from fstmt.core.jit import inline, kernel, prefetch
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged
from fstmt.core.shards import find_word_positions, shard_vocabulary
from fstmt.core.vocab import END, EPSILON, START, UNKNOWN

MAX_TOKENS = 2**31 - 1
_COUNT_BUCKETS = 6
_PREFETCH_DISTANCE = 16

# `context` indexes the order below. `adjusted_count` is the count that smoothing uses for the n-gram. `denominator` is
# what the adjusted counts of the n-grams that extend it are divided by.
NGRAM_COUNT = np.dtype(
    [("context", "i4"), ("word", "i4"), ("count", "i4"), ("adjusted_count", "i4"), ("denominator", "u4")]
)


class CountSettings(NamedTuple):
    """Which n-grams to keep, and which smoothing to count for."""

    cutoffs: Longs  # by order, from 0 to the highest: n-grams seen this often or less are dropped, but for unigrams
    # Below the highest order, Kneser-Ney's adjusted count is the number of distinct preceding words. Witten-Bell's is
    # the plain count, and each distinct n-gram adds one to its context's denominator.
    is_kneser_ney: bool


class NgramCounts(NamedTuple):
    """The n-grams of a text, with the statistics that smoothing needs."""

    orders: list[Records]  # from unigrams up, sorted by context, then word. Unigram i is word i.
    counts_of_counts: Longs  # [order, n]: n-grams, kept or not, with adjusted count n; the last column has the rest
    denominator: int  # of the empty context


def count_ngrams(
    sentences: Ragged, vocab_size: int, settings: CountSettings, workers: Workers = ONE_THREAD
) -> NgramCounts:
    """Count the n-grams of each order, with START and END around every sentence."""
    if len(sentences.values) + 2 * sentences.size > MAX_TOKENS:
        raise FstmtError(f"the text has more than the limit of {MAX_TOKENS:,} tokens")
    if len(sentences.values) and not UNKNOWN <= sentences.values.min() <= sentences.values.max() < vocab_size:
        raise ValueError("a word id is reserved or outside the vocabulary")
    text = sentences.framed([START], [END]).values
    shards = list(workers.map(partial(_count_shard, text, vocab_size, settings), shard_vocabulary(text, vocab_size)))
    orders, context_offsets = [], [0] * len(shards)
    while shards[0].orders:
        parts = [shard.orders.pop(0) for shard in shards]
        for part, offset in zip(parts, context_offsets, strict=True):
            part["context"] += offset
        context_offsets = np.cumsum([0, *map(len, parts[:-1])]).tolist()
        orders.append(np.concatenate([part.view(np.int32) for part in parts]).view(NGRAM_COUNT))
    return NgramCounts(
        orders, np.sum([shard.counts_of_counts for shard in shards], axis=0), sum(shard.denominator for shard in shards)
    )


class _RunningTotals(NamedTuple):
    """The state of a scan over sorted windows. Each array is indexed by order."""

    first_row: Longs  # of the current n-gram
    predecessors: Longs  # the number of distinct words seen before it
    denominator: Longs
    kept: Records
    sizes: Longs
    counts_of_counts: Longs


def _count_shard(text: Ints, vocab_size: int, settings: CountSettings, words: range) -> NgramCounts:
    """Count the n-grams that begin with one of `words`. Context indices are local to the shard."""
    positions, orders = find_word_positions(text, words), len(settings.cutoffs)
    first_row, predecessors, denominator, sizes = np.zeros((4, orders + 1), np.int64)
    kept, counts_of_counts = (
        np.empty((orders, len(positions)), NGRAM_COUNT),
        np.zeros((orders, _COUNT_BUCKETS), np.int64),
    )
    _sort_and_count(
        text,
        positions,
        vocab_size,
        settings,
        _RunningTotals(first_row, predecessors, denominator, kept, sizes, counts_of_counts),
    )
    seen, *longer = (kept[order, : sizes[order]].view(np.int32).copy().view(NGRAM_COUNT) for order in range(1, orders))
    unigrams = np.zeros(len(words), NGRAM_COUNT)
    unigrams["word"] = np.arange(words.start, words.stop)
    unigrams[seen["word"] - words.start] = seen
    for bigrams in longer[:1]:
        bigrams["context"] = seen["word"][bigrams["context"]] - words.start
    return NgramCounts([unigrams, *longer], counts_of_counts, int(denominator[0]))


@kernel
def _sort_and_count(
    text: Ints, positions: Longs, vocab_size: int, settings: CountSettings, totals: _RunningTotals
) -> None:
    """Cut a window of text at each position, radix-sort the windows, and count runs of equal n-grams."""
    highest = len(settings.cutoffs) - 1
    windows = np.empty((len(positions), highest + 1), np.int32)
    rows, spare = np.empty(len(positions), np.int32), np.empty(len(positions), np.int32)
    by_word = np.empty(vocab_size, np.int32)
    _fill_windows(text, positions, windows, rows)
    for column in range(highest, 0, -1):
        _sort_by_column(windows, column, rows, spare, by_word)
        rows, spare = spare, rows
    _scan_sorted_windows(windows, rows, settings, by_word, totals)


@inline
def _fill_windows(text: Ints, positions: Longs, windows: Ints, rows: Ints) -> None:
    """A window holds the preceding word and then the longest n-gram, padded with EPSILON after END."""
    for row in range(len(positions)):
        prefetch(text, positions[min(row + _PREFETCH_DISTANCE, len(positions) - 1)])
        position, word = positions[row], long(START)
        rows[row], windows[row, 0] = row, text[max(position - 1, 0)]
        for column in range(1, windows.shape[1]):
            word = long(text[unsigned(position + column - 1)] if word != END and word != EPSILON else EPSILON)
            windows[row, column] = word


@inline
def _sort_by_column(windows: Ints, column: int, rows: Ints, ordered: Ints, next_place: Ints) -> None:
    """One stable pass of a radix sort: write `rows` into `ordered`, by their word in `column`."""
    for word in range(len(next_place)):
        next_place[word] = 0
    for row in range(len(rows)):
        next_place[unsigned(windows[row, column])] += 1
    used = 0
    for word in range(len(next_place)):
        next_place[word], used = used, used + next_place[word]
    for index in range(len(rows)):
        prefetch(windows, long(rows[min(index + _PREFETCH_DISTANCE, len(rows) - 1)]) * windows.shape[1] + column)
        word = unsigned(windows[unsigned(rows[index]), column])
        ordered[unsigned(next_place[word])] = rows[index]
        next_place[word] += 1


@inline
def _scan_sorted_windows(
    windows: Ints, rows: Ints, settings: CountSettings, last_row_after: Ints, totals: _RunningTotals
) -> None:
    """Count predecessors, and record each n-gram at the last window that begins with it."""
    for word in range(len(last_row_after)):
        last_row_after[word] = -1
    highest = windows.shape[1] - 1
    for row in range(len(rows)):
        prefetch(windows, long(rows[min(row + _PREFETCH_DISTANCE, len(rows) - 1)]) * (highest + 1))
        window, following = windows[unsigned(rows[row])], windows[unsigned(rows[min(row + 1, len(rows) - 1)])]
        # No word precedes START, so n-grams that begin with it keep their plain counts.
        last_row_with_predecessor = -1 if window[1] == START else last_row_after[unsigned(window[0])]
        last_row_after[unsigned(window[0])], shared = row, 0
        for order in range(1, highest + 1):
            totals.predecessors[order] += last_row_with_predecessor < totals.first_row[order]
            shared += (shared == order - 1) & (window[order] == following[order])
        for order in range(highest, shared if row + 1 < len(rows) else 0, -1):
            if window[order] != EPSILON:
                _record_ngram(totals, settings, order, long(window[order]), row + 1 - totals.first_row[order])
            totals.first_row[order], totals.predecessors[order], totals.denominator[order] = row + 1, 0, 0


@inline
def _record_ngram(totals: _RunningTotals, settings: CountSettings, order: int, word: int, count: int) -> None:
    """Add a fully counted n-gram to the statistics, and keep it if it passes the cut-off."""
    adjusted_count = (
        totals.predecessors[order] if settings.is_kneser_ney and order + 1 < len(settings.cutoffs) else count
    )
    if word == START:
        adjusted_count = 0
    totals.counts_of_counts[order, min(adjusted_count, _COUNT_BUCKETS - 1)] += 1
    totals.denominator[order - 1] += adjusted_count + (adjusted_count > 0 and not settings.is_kneser_ney)
    if count > settings.cutoffs[order] or order == 1:
        ngram = totals.kept[order, totals.sizes[order]]
        ngram.context, ngram.word, ngram.count = totals.sizes[order - 1], word, count
        ngram.adjusted_count, ngram.denominator = adjusted_count, totals.denominator[order]
        totals.sizes[order] += 1
