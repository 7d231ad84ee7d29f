"""Word classes by the exchange algorithm (Kneser and Ney 1993; Martin, Liermann and Ney 1998).

Each word in turn moves to the class that makes the text likeliest under a class bigram model. Up to a constant,
that log likelihood is the sum of n ln n over class bigram counts, less twice the same over class counts.
"""

from typing import NamedTuple

import numpy as np

from fstmt.classes.merge import merge_classes, n_log_n
from fstmt.core.arrays import Doubles, Ints, Longs
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, offsets_of
from fstmt.core.table import pair_keys
from fstmt.core.vocab import FIRST_WORD, UNKNOWN

_TABULATED = 1 << 20
_LEAST_GAIN = 1e-6  # so that rounding never moves a word


class _Neighbours(NamedTuple):
    """The other words on one side of each word, and how often they stand there."""

    offsets: Longs
    word: Ints
    frequency: Ints


class _Side(NamedTuple):
    """The text read in one direction."""

    neighbours: _Neighbours
    pairs: Longs  # [c, k]: how often a word of class c stands on this side of one of class k
    tally: Longs  # the neighbours of the word in hand, by class


class _Text(NamedTuple):
    frequency: Longs
    repeats: Longs  # how often each word follows itself
    before: _Neighbours
    after: _Neighbours


def cluster(sentences: Ragged, vocab_size: int, classes: int) -> Ints:
    """Each id's class, from FIRST_WORD up. Reserved ids are their own classes; unseen words get UNKNOWN."""
    if classes < 1:
        raise ValueError("there must be at least one class")
    frequency = np.bincount(sentences.values, minlength=vocab_size)
    frequency[:FIRST_WORD] = 0
    words = np.argsort(-frequency, kind="stable")[: np.count_nonzero(frequency)]
    # From here on a word is its rank. Sentence boundaries and unknown words follow, each in a class that is fixed.
    rank = np.full(vocab_size, len(words) + 1, np.int32)
    rank[words] = np.arange(len(words))
    text = _read_bigrams(np.insert(rank[sentences.values], sentences.offsets, len(words)), len(words) + 2)
    result = np.minimum(np.arange(vocab_size, dtype=np.int32), UNKNOWN)
    result[words] = FIRST_WORD + (_search(text, classes) if classes < len(words) else rank[words])
    return result


def _search(text: _Text, wanted: int) -> Ints:
    """Moving single words cannot part two kinds of word that share a class, so start with spare classes and merge."""
    words = len(text.frequency) - 2
    classes = min(wanted + wanted // 3 + 16, words)
    class_of = np.append(np.minimum(np.arange(words), classes - 1), [classes, classes + 1]).astype(np.int32)
    for passes, fewer in (4, (2 * wanted + classes) // 3), (2, wanted):
        pairs = _improve(text, class_of, classes, passes)
        class_of, classes = merge_classes(pairs, classes, fewer)[class_of], fewer
    _improve(text, class_of, classes, passes=6)
    return class_of[:words]


def _read_bigrams(tokens: Ints, words: int) -> _Text:
    def neighbours(word: Ints, other: Ints) -> _Neighbours:
        keys, count = np.unique(pair_keys(word, other)[word != other], return_counts=True)
        offsets = offsets_of(np.bincount(keys >> 32, minlength=words))
        return _Neighbours(offsets, keys.astype(np.int32), count.astype(np.int32))

    left, right = tokens[:-1], tokens[1:]
    frequency, repeats = np.bincount(left, minlength=words), np.bincount(left[left == right], minlength=words)
    return _Text(frequency, repeats, neighbours(right, left), neighbours(left, right))


def _improve(text: _Text, class_of: Ints, classes: int, passes: int) -> Longs:
    """Exchange words between classes, in place. Returns the class bigram counts."""
    pairs = np.zeros((classes + 2, classes + 2), np.int64)
    np.add.at(
        pairs, (np.repeat(class_of, np.diff(text.after.offsets)), class_of[text.after.word]), text.after.frequency
    )
    np.add.at(pairs, (class_of, class_of), text.repeats)
    before = _Side(text.before, pairs, np.zeros(classes + 2, np.int64))
    after = _Side(text.after, pairs.T.copy(), np.zeros(classes + 2, np.int64))
    sizes, gains = pairs.sum(axis=1), np.empty(classes)
    table = n_log_n(np.arange(min(_TABULATED, text.frequency.sum() + 1)))
    for _ in range(passes):
        if not _exchange(text, before, after, sizes, class_of, gains, table):
            break
    return pairs


@kernel
def _exchange(
    text: _Text, before: _Side, after: _Side, sizes: Longs, class_of: Ints, gains: Doubles, table: Doubles
) -> int:
    """Give each word its best class. Returns how many moved."""
    moved = 0
    for word in range(len(class_of) - 2):
        old, frequency, repeats = class_of[word], text.frequency[word], text.repeats[word]
        if sizes[old] == frequency:
            continue
        _tally(before, word, class_of)
        _tally(after, word, class_of)
        _count_in(before, after, old, repeats, -1)
        sizes[old] -= frequency
        for new in range(len(gains)):
            gains[new] = -2 * _rise(table, sizes[new], frequency)
            # A class's pairs with itself grow from both sides at once, which `_add_gains` takes one at a time.
            inner, left, right = before.pairs[new, new], before.tally[new], after.tally[new]
            if repeats or (left and right):
                gains[new] += _rise(table, inner + left, right + repeats) - _rise(table, inner, right)
        _add_gains(before, gains, table)
        _add_gains(after, gains, table)
        best = old
        for new in range(len(gains)):
            if gains[new] > gains[best] + _LEAST_GAIN:
                best = new
        _count_in(before, after, best, repeats, 1)
        sizes[best] += frequency
        class_of[word] = best
        moved += best != old
    return moved


@inline
def _tally(side: _Side, word: int, class_of: Ints) -> None:
    for other in range(len(side.tally)):
        side.tally[other] = 0
    for index in range(side.neighbours.offsets[word], side.neighbours.offsets[word + 1]):
        side.tally[class_of[side.neighbours.word[index]]] += side.neighbours.frequency[index]


@inline
def _count_in(before: _Side, after: _Side, own: int, repeats: int, sign: int) -> None:
    """Add the bigrams of the word in hand to the class `own`, or take them away."""
    before.pairs[own, own] += sign * repeats
    after.pairs[own, own] += sign * repeats
    for other in range(len(before.tally)):
        if before.tally[other]:
            after.pairs[own, other] = before.pairs[other, own] = before.pairs[other, own] + sign * before.tally[other]
        if after.tally[other]:
            before.pairs[own, other] = after.pairs[other, own] = after.pairs[other, own] + sign * after.tally[other]


@inline
def _add_gains(side: _Side, gains: Doubles, table: Doubles) -> None:
    for other in range(len(side.tally)):
        count = side.tally[other]
        if count:
            for new in range(len(gains)):
                gains[new] += _rise(table, side.pairs[other, new], count)


@inline
def _rise(table: Doubles, count: int, extra: int) -> float:
    """How much n ln n grows as n goes from `count` to `count + extra`."""
    total = count + extra
    if total < len(table):
        return table[np.uint64(total)] - table[np.uint64(count)]
    return total * np.log(total) - count * np.log(max(count, 1))
