"""Word classes by the exchange algorithm (Kneser and Ney 1993; Martin, Liermann and Ney 1998).

Each word in turn moves to the class that maximises the text's likelihood under a class bigram model. A context is a
class on one side of a word, numbered as twice the class plus the side. A delta is an increase in n ln n.
"""

from typing import NamedTuple

import numpy as np

from fstmt.classes.likelihood import add_deltas, n_log_n, n_log_n_delta, tabulate_n_log_n
from fstmt.classes.merge import merge_classes
from fstmt.classes.neighbours import AFTER, BEFORE, Neighbours, find_neighbours
from fstmt.core.arrays import Doubles, Floats, Ints, Longs, long, single, unsigned
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged
from fstmt.core.shards import count_ids
from fstmt.core.vocab import FIRST_WORD, UNKNOWN

# The passes for each of three phases: with extra classes, with fewer, and with the number wanted. A pass of k visits
# the most frequent 1/k of the words.
_PASSES = (64, 16, 4, 1, 1), (16, 1), (16, 1, 1, 1, 1, 1, 1)
_CONVERGENCE_RATIO = 32  # a phase ends once a full pass moves at most one word in this many
_SMALL_COUNTS = 4
_MIN_GAIN = 1e-5  # for each occurrence, so that rounding never moves a word


class _Clustering(NamedTuple):
    """The current class of each word, with the class unigram and bigram counts."""

    of_word: Ints
    sizes: Longs
    counts: Ints  # [context, class]: how often the class occurs in the context. Each bigram counts on both sides
    # [extra - 1, context, class]: the delta of adding `extra` to that count. Cached for small `extra`, as most words
    # occur in most contexts only once or twice.
    deltas: Floats
    n_log_n: Doubles


class _WordContexts(NamedTuple):
    """The context counts of the word being moved, leaving out bigrams of the word with itself."""

    counts: Ints  # by context
    contexts: Ints  # begins with those whose count is not zero


class _WordCounts(NamedTuple):
    """Totals for the word being moved."""

    frequency: int
    repeats: int  # how often it follows itself
    contexts: int  # the number of distinct contexts in its _WordContexts


def cluster(sentences: Ragged, vocab_size: int, classes: int) -> Ints:
    """Cluster words into `classes` classes, and return each id's class, numbered from FIRST_WORD.

    Reserved ids are their own classes, and unseen words get UNKNOWN.
    """
    if classes < 1:
        raise ValueError("there must be at least one class")
    frequency = count_ids(sentences.values, vocab_size)
    frequency[:FIRST_WORD] = 0
    words = np.argsort(-frequency, kind="stable")[: np.count_nonzero(frequency)]
    # From here on a word is its rank. Unknown words and sentence boundaries follow, each in a class that is fixed.
    rank = np.full(vocab_size, len(words), np.int32)
    rank[words] = np.arange(len(words))
    result = np.minimum(np.arange(vocab_size, dtype=np.int32), UNKNOWN)
    result[words] = FIRST_WORD + rank[words]
    if classes < len(words):
        result[words] = FIRST_WORD + _find_classes(find_neighbours(sentences, rank, len(words) + 1), classes)
    return result


def _find_classes(neighbours: Neighbours, wanted: int) -> Ints:
    """Each word's class, by exchange passes that start with extra classes and merge them down to `wanted`.

    The extra classes help because moving single words cannot separate two groups of words that share a class.
    """
    words = len(neighbours.offsets) - 3
    classes = min(wanted + wanted // 3 + 16, words)
    class_of = np.append(np.minimum(np.arange(words), classes - 1), [classes, classes + 1]).astype(np.int32)
    follows = (neighbours.context & 1) == AFTER
    left, right = np.repeat(class_of, np.diff(neighbours.offsets))[follows], class_of[neighbours.context[follows] >> 1]
    bigrams = _count_class_bigrams(left, right, neighbours.frequency[follows], classes)
    del follows, left, right
    for passes, fewer in (_PASSES[0], (2 * wanted + classes) // 3), (_PASSES[1], wanted):
        bigrams = _run_passes(neighbours, class_of, bigrams, passes)
        merged = merge_classes(bigrams, classes, fewer)
        class_of, bigrams, classes = (
            merged[class_of],
            _count_class_bigrams(merged[:, None], merged, bigrams, fewer),
            fewer,
        )
    _run_passes(neighbours, class_of, bigrams, _PASSES[2])
    return class_of[:words]


def _count_class_bigrams(left: Ints, right: Ints, counts: Ints, classes: int) -> Ints:
    """Class bigram counts, with room for the two fixed classes."""
    bigrams = np.zeros((classes + 2, classes + 2), np.int32)
    np.add.at(bigrams.ravel(), left * len(bigrams) + right, counts)
    return bigrams


def _run_passes(neighbours: Neighbours, class_of: Ints, bigrams: Ints, passes: tuple[int, ...]) -> Ints:
    """Exchange words between classes, in place. Takes and returns the class bigram counts."""
    counts = np.empty((2 * len(bigrams), len(bigrams)), np.int32)
    counts[BEFORE::2], counts[AFTER::2] = bigrams, bigrams.T
    deltas = np.array(
        [n_log_n(counts + 1 + extra_index) - n_log_n(counts) for extra_index in range(_SMALL_COUNTS)], np.float32
    )
    classes = _Clustering(class_of, bigrams.sum(axis=1), counts, deltas, tabulate_n_log_n(bigrams.sum()))
    word_contexts = _WordContexts(np.zeros(len(counts), np.int32), np.zeros(len(counts) + 1, np.int32))
    gains, size_gains = np.empty((2, len(bigrams) - 2), np.float32)
    words = len(class_of) - 2
    for one_in in passes:
        moved = _exchange_words(neighbours, classes, word_contexts, gains, size_gains, words // one_in)
        if one_in == 1 and moved <= words // _CONVERGENCE_RATIO:
            break
    return counts[BEFORE::2]


@kernel
def _exchange_words(
    neighbours: Neighbours,
    classes: _Clustering,
    word_contexts: _WordContexts,
    gains: Floats,
    size_gains: Floats,
    words: int,
) -> int:
    """One pass: move each of the `words` most frequent words to its best class. Returns how many moved."""
    moved = frequency = 0
    for rank in range(words):
        word, old = _count_word_contexts(neighbours, rank, classes.of_word, word_contexts), long(classes.of_word[rank])
        if word.frequency != frequency:  # seldom, as words are in order of frequency
            frequency = word.frequency
            for new in range(len(gains)):
                size_gains[new] = _compute_size_gain(classes, new, frequency)
        if classes.sizes[old] > frequency:
            _update_class_counts(classes, word_contexts, word, old, -1)
            _compute_gains(classes, word_contexts, word, old, size_gains, gains)
            best = _find_best_class(gains, old, single(_MIN_GAIN * frequency))
            _update_class_counts(classes, word_contexts, word, best, 1)
            if best != old:
                for changed in old, best:
                    _update_word_deltas(classes, word_contexts, word, changed)
                    size_gains[changed] = _compute_size_gain(classes, changed, frequency)
                classes.of_word[rank] = best
                moved += 1
        for index in range(word.contexts):
            word_contexts.counts[word_contexts.contexts[index]] = 0
    return moved


@inline
def _count_word_contexts(
    neighbours: Neighbours, rank: int, class_of: Ints, word_contexts: _WordContexts
) -> _WordCounts:
    """Fill `word_contexts`, which must be clear, with the contexts of word `rank` under the current classes."""
    sides = repeated_sides = contexts = 0
    for index in range(neighbours.offsets[rank], neighbours.offsets[rank + 1]):
        other, frequency = neighbours.context[unsigned(index)], neighbours.frequency[unsigned(index)]
        sides += frequency
        if other >> 1 == rank:
            repeated_sides += frequency
        else:
            context = unsigned(2 * class_of[unsigned(other >> 1)] + (other & 1))
            word_contexts.contexts[unsigned(contexts)] = context
            contexts += word_contexts.counts[context] == 0
            word_contexts.counts[context] += frequency
    return _WordCounts(sides // 2, repeated_sides // 2, contexts)


@inline
def _update_class_counts(
    classes: _Clustering, word_contexts: _WordContexts, word: _WordCounts, word_class: int, sign: int
) -> None:
    """Add the current word's counts to `word_class` if `sign` is 1, or subtract them if it is -1."""
    classes.sizes[word_class] += sign * word.frequency
    for side in BEFORE, AFTER:
        classes.counts[2 * word_class + side, word_class] += sign * word.repeats
    for index in range(word.contexts):
        context = word_contexts.contexts[index]
        classes.counts[context, word_class] += sign * word_contexts.counts[context]
        classes.counts[_mirror_context(context, word_class), context >> 1] += sign * word_contexts.counts[context]


@inline
def _mirror_context(context: int, word_class: int) -> int:
    """The same bigram seen from the other side: `word_class` as the context of the neighbour in `context`."""
    return 2 * word_class + 1 - (context & 1)


@inline
def _update_word_deltas(classes: _Clustering, word_contexts: _WordContexts, word: _WordCounts, word_class: int) -> None:
    """Recompute the cached deltas for every count of `word_class` that the word contributes to."""
    for index in range(word.contexts):
        _update_delta(classes, word_contexts.contexts[index], word_class)
    if word.repeats:
        _update_delta(classes, 2 * word_class, word_class)


@inline
def _update_delta(classes: _Clustering, context: int, word_class: int) -> None:
    """Recompute the cached deltas of one bigram count, as seen from both of its sides."""
    for extra_index in range(len(classes.deltas)):
        value = n_log_n_delta(classes.n_log_n, classes.counts[context, word_class], extra_index + 1)
        classes.deltas[extra_index, context, word_class] = classes.deltas[
            extra_index, _mirror_context(context, word_class), context >> 1
        ] = value


@inline
def _compute_size_gain(classes: _Clustering, new: int, frequency: int) -> float:
    """The class-unigram term of the gain from adding a word of this frequency to the class `new`."""
    return -2 * n_log_n_delta(classes.n_log_n, classes.sizes[new], frequency)


@inline
def _compute_gains(
    classes: _Clustering, word_contexts: _WordContexts, word: _WordCounts, old: int, size_gains: Floats, gains: Floats
) -> None:
    """Fill `gains` with the log-likelihood gain of putting the word in each class.

    The word has been removed from `old`, but the cached deltas still count it there, so those of `old` are not used.
    """
    for new in range(len(gains)):
        gains[new] = size_gains[new]
    staying = _compute_size_gain(classes, old, word.frequency)
    for index in range(word.contexts):
        context = word_contexts.contexts[index]
        count = word_contexts.counts[context]
        staying += n_log_n_delta(classes.n_log_n, classes.counts[context, old], count)
        if count > len(classes.deltas) or context >> 1 == old:
            add_deltas(gains, classes.n_log_n, classes.counts, context, count)
        else:
            for new in range(len(gains)):
                gains[new] += classes.deltas[unsigned(count - 1), unsigned(context), new]
    gains[old] = staying
    _correct_self_bigram_gains(classes, word_contexts, word, gains)


@inline
def _correct_self_bigram_gains(
    classes: _Clustering, word_contexts: _WordContexts, word: _WordCounts, gains: Floats
) -> None:
    """Correct the gains for each class's bigram with itself, to which the word's left and right contexts both add."""
    for index in range(len(gains) if word.repeats else word.contexts):
        context = 2 * index + BEFORE if word.repeats else word_contexts.contexts[index]
        new = context >> 1
        left, right = word_contexts.counts[2 * new + BEFORE], word_contexts.counts[2 * new + AFTER]
        if (word.repeats or right) and context & 1 == BEFORE and new < len(gains):
            table, inner = classes.n_log_n, classes.counts[context, new]
            gains[new] += n_log_n_delta(table, inner + left, right + word.repeats) - n_log_n_delta(table, inner, right)


@inline
def _find_best_class(gains: Floats, old: int, min_gain: float) -> int:
    """The class with the highest gain, or `old` unless another beats it by more than `min_gain`."""
    best, highest = old, gains[old] + min_gain
    # Most words do not move, so count the better classes first: that loop vectorises, and the search does not.
    better = 0
    for new in range(len(gains)):
        better += gains[new] > highest
    for new in range(len(gains) if better else 0):
        if gains[new] > highest:
            best, highest = new, gains[new]
    return best
