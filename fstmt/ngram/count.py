"""Counting n-grams by sorting, in shards.

A shard has all the occurrences of some words, each with the word before it and the words after it. So it knows all that
smoothing asks about the n-grams that begin with those words, and rare n-grams need never leave it.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Ints, Longs, Records, long, unsigned
from fstmt.core.errors import FstmtError
from fstmt.core.jit import inline, kernel, prefetch
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged
from fstmt.core.shards import positions_of, word_shards
from fstmt.core.vocab import END, EPSILON, START, UNKNOWN

MAX_TOKENS = 2**31 - 1
_SPECTRUM = 6
_LOOK_AHEAD = 16

# `context` indexes the order below. `evidence` is what the n-gram's own probability rests on, and `demand` is the total
# that the n-grams which extend it are divided by.
COUNT = np.dtype([("context", "i4"), ("word", "i4"), ("count", "i4"), ("evidence", "i4"), ("demand", "u4")])


class Counting(NamedTuple):
    cutoffs: Longs  # by order, from 0 to the highest: n-grams seen this often or less are dropped, but for unigrams
    # Kneser-Ney's evidence below the highest order is the number of different words before. Witten-Bell's is the count,
    # and each kind of n-gram adds one to its context's demand.
    is_kneser_ney: bool


class Counted(NamedTuple):
    orders: list[Records]  # from unigrams up, sorted by context, then word. Unigram i is word i.
    spectra: Longs  # [order, n]: how many n-grams, kept or not, have an evidence of n; the last column has the rest
    demand: int  # of the empty context


def count_ngrams(sentences: Ragged, vocab_size: int, counting: Counting, workers: Workers = ONE_THREAD) -> Counted:
    """The n-grams of each order, with START and END around every sentence."""
    if len(sentences.values) + 2 * sentences.size > MAX_TOKENS:
        raise FstmtError(f"the text has more than the limit of {MAX_TOKENS:,} tokens")
    if len(sentences.values) and not UNKNOWN <= sentences.values.min() <= sentences.values.max() < vocab_size:
        raise ValueError("a word id is reserved or outside the vocabulary")
    text = sentences.framed([START], [END]).values
    shards = list(workers.map(partial(_count_shard, text, vocab_size, counting), word_shards(text, vocab_size)))
    orders, below = [], [0] * len(shards)
    while shards[0].orders:
        parts = [shard.orders.pop(0) for shard in shards]
        for part, before in zip(parts, below, strict=True):
            part["context"] += before
        below = np.cumsum([0, *map(len, parts[:-1])]).tolist()
        orders.append(np.concatenate([part.view(np.int32) for part in parts]).view(COUNT))
    return Counted(orders, np.sum([shard.spectra for shard in shards], axis=0), sum(shard.demand for shard in shards))


class _Tally(NamedTuple):
    """Sorted windows are read in turn. Each array is indexed by order."""

    first_row: Longs  # of the n-gram in hand
    predecessors: Longs  # how many different words have come before it
    demand: Longs
    kept: Records
    sizes: Longs
    spectra: Longs


def _count_shard(text: Ints, vocab_size: int, counting: Counting, words: range) -> Counted:
    positions, orders = positions_of(text, words), len(counting.cutoffs)
    first_row, predecessors, demand, sizes = np.zeros((4, orders + 1), np.int64)
    kept, spectra = np.empty((orders, len(positions)), COUNT), np.zeros((orders, _SPECTRUM), np.int64)
    _count(text, positions, vocab_size, counting, _Tally(first_row, predecessors, demand, kept, sizes, spectra))
    seen, *longer = (kept[order, : sizes[order]].view(np.int32).copy().view(COUNT) for order in range(1, orders))
    unigrams = np.zeros(len(words), COUNT)
    unigrams["word"] = np.arange(words.start, words.stop)
    unigrams[seen["word"] - words.start] = seen
    for bigrams in longer[:1]:
        bigrams["context"] = seen["word"][bigrams["context"]] - words.start
    return Counted([unigrams, *longer], spectra, int(demand[0]))


@kernel
def _count(text: Ints, positions: Longs, vocab_size: int, counting: Counting, tally: _Tally) -> None:
    highest = len(counting.cutoffs) - 1
    windows = np.empty((len(positions), highest + 1), np.int32)
    rows, spare = np.empty(len(positions), np.int32), np.empty(len(positions), np.int32)
    by_word = np.empty(vocab_size, np.int32)
    _gather(text, positions, windows, rows)
    for column in range(highest, 0, -1):
        _sort_by(windows, column, rows, spare, by_word)
        rows, spare = spare, rows
    _read(windows, rows, counting, by_word, tally)


@inline
def _gather(text: Ints, positions: Longs, windows: Ints, rows: Ints) -> None:
    """A window has the word before, and then the longest n-gram, filled out with EPSILON after END."""
    for row in range(len(positions)):
        prefetch(text, positions[min(row + _LOOK_AHEAD, len(positions) - 1)])
        position, word = positions[row], long(START)
        rows[row], windows[row, 0] = row, text[max(position - 1, 0)]
        for column in range(1, windows.shape[1]):
            word = long(text[unsigned(position + column - 1)] if word != END and word != EPSILON else EPSILON)
            windows[row, column] = word


@inline
def _sort_by(windows: Ints, column: int, rows: Ints, ordered: Ints, next_place: Ints) -> None:
    """One pass of a radix sort."""
    for word in range(len(next_place)):
        next_place[word] = 0
    for row in range(len(rows)):
        next_place[unsigned(windows[row, column])] += 1
    used = 0
    for word in range(len(next_place)):
        next_place[word], used = used, used + next_place[word]
    for index in range(len(rows)):
        prefetch(windows, long(rows[min(index + _LOOK_AHEAD, len(rows) - 1)]) * windows.shape[1] + column)
        word = unsigned(windows[unsigned(rows[index]), column])
        ordered[unsigned(next_place[word])] = rows[index]
        next_place[word] += 1


@inline
def _read(windows: Ints, rows: Ints, counting: Counting, last_row_after: Ints, tally: _Tally) -> None:
    for word in range(len(last_row_after)):
        last_row_after[word] = -1
    highest = windows.shape[1] - 1
    for row in range(len(rows)):
        prefetch(windows, long(rows[min(row + _LOOK_AHEAD, len(rows) - 1)]) * (highest + 1))
        window, following = windows[unsigned(rows[row])], windows[unsigned(rows[min(row + 1, len(rows) - 1)])]
        # Nothing can come before START, so there the plain count stands.
        last_alike = -1 if window[1] == START else last_row_after[unsigned(window[0])]
        last_row_after[unsigned(window[0])], shared = row, 0
        for order in range(1, highest + 1):
            tally.predecessors[order] += last_alike < tally.first_row[order]
            shared += (shared == order - 1) & (window[order] == following[order])
        for order in range(highest, shared if row + 1 < len(rows) else 0, -1):
            if window[order] != EPSILON:
                _close(tally, counting, order, long(window[order]), row + 1 - tally.first_row[order])
            tally.first_row[order], tally.predecessors[order], tally.demand[order] = row + 1, 0, 0


@inline
def _close(tally: _Tally, counting: Counting, order: int, word: int, count: int) -> None:
    """Record an n-gram, after its last occurrence."""
    evidence = tally.predecessors[order] if counting.is_kneser_ney and order + 1 < len(counting.cutoffs) else count
    if word == START:
        evidence = 0
    tally.spectra[order, min(evidence, _SPECTRUM - 1)] += 1
    tally.demand[order - 1] += evidence + (evidence > 0 and not counting.is_kneser_ney)
    if count > counting.cutoffs[order] or order == 1:
        ngram = tally.kept[order, tally.sizes[order]]
        ngram.context, ngram.word, ngram.count = tally.sizes[order - 1], word, count
        ngram.evidence, ngram.demand = evidence, tally.demand[order]
        tally.sizes[order] += 1
