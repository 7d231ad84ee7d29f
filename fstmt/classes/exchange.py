"""Word classes by the exchange algorithm (Kneser and Ney 1993; Martin, Liermann and Ney 1998).

Each word in turn moves to the class that makes the text likeliest under a class bigram model.
A context is a class on one side of a word, numbered as twice the class plus the side.
"""

from typing import NamedTuple

import numpy as np

from fstmt.classes.likelihood import add_rises, n_log_n, n_log_n_table, rise
from fstmt.classes.merge import merge_classes
from fstmt.classes.neighbours import AFTER, BEFORE, Neighbours, find_neighbours
from fstmt.core.arrays import Doubles, Floats, Ints, Longs, long, single, unsigned
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged
from fstmt.core.shards import frequencies
from fstmt.core.vocab import FIRST_WORD, UNKNOWN

# The passes with spare classes, with fewer, and with none. Each visits the commonest one in so many words.
_PASSES = (64, 16, 4, 1, 1), (16, 1), (16, 1, 1, 1, 1, 1, 1)
_SETTLED = 32  # passes end once no more than one word in so many moves
_SMALL_COUNTS = 4
_LEAST_GAIN = 1e-5  # for each occurrence, so that rounding never moves a word


class _Classes(NamedTuple):
    of_word: Ints
    sizes: Longs
    counts: Ints  # [context, class]: how often the class stands in the context. Each bigram is here from both sides
    # [extra - 1, context, class]: the rise from that count. Most words are in most contexts only once or twice.
    rises: Floats
    n_log_n: Doubles


class _Tally(NamedTuple):
    """The contexts of the word in hand, apart from the word itself."""

    counts: Ints  # by context
    contexts: Ints  # begins with those whose count is not zero


class _Word(NamedTuple):
    frequency: int
    repeats: int  # how often it follows itself
    contexts: int  # how many the tally lists


def cluster(sentences: Ragged, vocab_size: int, classes: int) -> Ints:
    """Each id's class, from FIRST_WORD up. Reserved ids are their own classes; unseen words get UNKNOWN."""
    if classes < 1:
        raise ValueError("there must be at least one class")
    frequency = frequencies(sentences.values, vocab_size)
    frequency[:FIRST_WORD] = 0
    words = np.argsort(-frequency, kind="stable")[: np.count_nonzero(frequency)]
    # From here on a word is its rank. Unknown words and sentence boundaries follow, each in a class that is fixed.
    rank = np.full(vocab_size, len(words), np.int32)
    rank[words] = np.arange(len(words))
    result = np.minimum(np.arange(vocab_size, dtype=np.int32), UNKNOWN)
    result[words] = FIRST_WORD + rank[words]
    if classes < len(words):
        result[words] = FIRST_WORD + _search(find_neighbours(sentences, rank, len(words) + 1), classes)
    return result


def _search(text: Neighbours, wanted: int) -> Ints:
    """Moving single words cannot part two kinds of word that share a class, so start with spare classes and merge."""
    words = len(text.offsets) - 3
    classes = min(wanted + wanted // 3 + 16, words)
    class_of = np.append(np.minimum(np.arange(words), classes - 1), [classes, classes + 1]).astype(np.int32)
    follows = (text.context & 1) == AFTER
    left, right = np.repeat(class_of, np.diff(text.offsets))[follows], class_of[text.context[follows] >> 1]
    pairs = _summed(left, right, text.frequency[follows], classes)
    del follows, left, right
    for passes, fewer in (_PASSES[0], (2 * wanted + classes) // 3), (_PASSES[1], wanted):
        pairs = _improve(text, class_of, pairs, passes)
        merged = merge_classes(pairs, classes, fewer)
        class_of, pairs, classes = merged[class_of], _summed(merged[:, None], merged, pairs, fewer), fewer
    _improve(text, class_of, pairs, _PASSES[2])
    return class_of[:words]


def _summed(left: Ints, right: Ints, counts: Ints, classes: int) -> Ints:
    """Class bigram counts, with room for the two fixed classes."""
    pairs = np.zeros((classes + 2, classes + 2), np.int32)
    np.add.at(pairs.ravel(), left * len(pairs) + right, counts)
    return pairs


def _improve(text: Neighbours, class_of: Ints, pairs: Ints, passes: tuple[int, ...]) -> Ints:
    """Exchange words between classes, in place. Takes and returns the class bigram counts."""
    counts = np.empty((2 * len(pairs), len(pairs)), np.int32)
    counts[BEFORE::2], counts[AFTER::2] = pairs, pairs.T
    rises = np.array([n_log_n(counts + 1 + less) - n_log_n(counts) for less in range(_SMALL_COUNTS)], np.float32)
    classes = _Classes(class_of, pairs.sum(axis=1), counts, rises, n_log_n_table(pairs.sum()))
    tally = _Tally(np.zeros(len(counts), np.int32), np.zeros(len(counts) + 1, np.int32))
    gains, size_gains = np.empty((2, len(pairs) - 2), np.float32)
    words = len(class_of) - 2
    for one_in in passes:
        moved = _exchange(text, classes, tally, gains, size_gains, words // one_in)
        if one_in == 1 and moved <= words // _SETTLED:
            break
    return counts[BEFORE::2]


@kernel
def _exchange(text: Neighbours, classes: _Classes, tally: _Tally, gains: Floats, size_gains: Floats, words: int) -> int:
    """Give each of the first `words` its best class. Returns how many moved."""
    moved = frequency = 0
    for rank in range(words):
        word, old = _read_word(text, rank, classes.of_word, tally), long(classes.of_word[rank])
        if word.frequency != frequency:  # seldom, as words are in order of frequency
            frequency = word.frequency
            for new in range(len(gains)):
                size_gains[new] = _size_gain(classes, new, frequency)
        if classes.sizes[old] > frequency:
            _count_in(classes, tally, word, old, -1)
            _find_gains(classes, tally, word, old, size_gains, gains)
            best = _best_class(gains, old, single(_LEAST_GAIN * frequency))
            _count_in(classes, tally, word, best, 1)
            if best != old:
                for changed in old, best:
                    _update_rises(classes, tally, word, changed)
                    size_gains[changed] = _size_gain(classes, changed, frequency)
                classes.of_word[rank] = best
                moved += 1
        for index in range(word.contexts):
            tally.counts[tally.contexts[index]] = 0
    return moved


@inline
def _read_word(text: Neighbours, rank: int, class_of: Ints, tally: _Tally) -> _Word:
    sides = repeated_sides = contexts = 0
    for index in range(text.offsets[rank], text.offsets[rank + 1]):
        other, frequency = text.context[unsigned(index)], text.frequency[unsigned(index)]
        sides += frequency
        if other >> 1 == rank:
            repeated_sides += frequency
        else:
            context = unsigned(2 * class_of[unsigned(other >> 1)] + (other & 1))
            tally.contexts[unsigned(contexts)] = context
            contexts += tally.counts[context] == 0
            tally.counts[context] += frequency
    return _Word(sides // 2, repeated_sides // 2, contexts)


@inline
def _count_in(classes: _Classes, tally: _Tally, word: _Word, own: int, sign: int) -> None:
    """Add the word in hand to the class `own`, or take it away."""
    classes.sizes[own] += sign * word.frequency
    for side in BEFORE, AFTER:
        classes.counts[2 * own + side, own] += sign * word.repeats
    for index in range(word.contexts):
        context = tally.contexts[index]
        classes.counts[context, own] += sign * tally.counts[context]
        classes.counts[_facing(context, own), context >> 1] += sign * tally.counts[context]


@inline
def _facing(context: int, own: int) -> int:
    """The context that the class `own` gives to a neighbour in `context`."""
    return 2 * own + 1 - (context & 1)


@inline
def _update_rises(classes: _Classes, tally: _Tally, word: _Word, own: int) -> None:
    for index in range(word.contexts):
        _update_rise(classes, tally.contexts[index], own)
    if word.repeats:
        _update_rise(classes, 2 * own, own)


@inline
def _update_rise(classes: _Classes, context: int, own: int) -> None:
    for less in range(len(classes.rises)):
        value = rise(classes.n_log_n, classes.counts[context, own], less + 1)
        classes.rises[less, context, own] = classes.rises[less, _facing(context, own), context >> 1] = value


@inline
def _size_gain(classes: _Classes, new: int, frequency: int) -> float:
    return -2 * rise(classes.n_log_n, classes.sizes[new], frequency)


@inline
def _find_gains(classes: _Classes, tally: _Tally, word: _Word, old: int, size_gains: Floats, gains: Floats) -> None:
    """What each class gains by the word, which has left `old`. The tabulated gains of `old` still count it there."""
    for new in range(len(gains)):
        gains[new] = size_gains[new]
    staying = _size_gain(classes, old, word.frequency)
    for index in range(word.contexts):
        context = tally.contexts[index]
        count = tally.counts[context]
        staying += rise(classes.n_log_n, classes.counts[context, old], count)
        if count > len(classes.rises) or context >> 1 == old:
            add_rises(gains, classes.n_log_n, classes.counts, context, count)
        else:
            for new in range(len(gains)):
                gains[new] += classes.rises[unsigned(count - 1), unsigned(context), new]
    gains[old] = staying
    _mend_inner_gains(classes, tally, word, gains)


@inline
def _mend_inner_gains(classes: _Classes, tally: _Tally, word: _Word, gains: Floats) -> None:
    """A class's pairs with itself grow from both sides at once, which the gains have taken one at a time."""
    for index in range(len(gains) if word.repeats else word.contexts):
        context = 2 * index + BEFORE if word.repeats else tally.contexts[index]
        new = context >> 1
        left, right = tally.counts[2 * new + BEFORE], tally.counts[2 * new + AFTER]
        if (word.repeats or right) and context & 1 == BEFORE and new < len(gains):
            table, inner = classes.n_log_n, classes.counts[context, new]
            gains[new] += rise(table, inner + left, right + word.repeats) - rise(table, inner, right)


@inline
def _best_class(gains: Floats, old: int, least_gain: float) -> int:
    best, highest = old, gains[old] + least_gain
    # Most words stay, and counting vectorises where searching does not.
    better = 0
    for new in range(len(gains)):
        better += gains[new] > highest
    for new in range(len(gains) if better else 0):
        if gains[new] > highest:
            best, highest = new, gains[new]
    return best
