"""Counting n-grams in linear time, with no hashing and no comparison sort.

Given the occurrences of all n-grams in sorted order, dealing them out by the word before each puts the occurrences
of all (n+1)-grams in sorted order: a radix sort, one pass an order.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Ints, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.jit import inline, kernel, prefetch
from fstmt.core.ragged import Ragged, offsets_of
from fstmt.core.vocab import END, START, UNKNOWN
from fstmt.ngram.model import Ngrams

MAX_TOKENS = 2**31 - 1
_LOOK_AHEAD = 16


class Counts(NamedTuple):
    ngrams: Ngrams
    frequency: Ints


class _Piles(NamedTuple):
    """Occurrences of n-grams. Those that begin with word w are in `start[w]:end[w]`."""

    start: Longs
    end: Longs
    position: Ints  # of the first word in the text
    suffix: Ints


def count_ngrams(sentences: Ragged, vocab_size: int, order: int) -> list[Counts]:
    """The n-grams of each order, with START and END around every sentence."""
    if len(sentences.values) + 2 * sentences.size > MAX_TOKENS:
        raise FstmtError(f"the text has more than the limit of {MAX_TOKENS:,} tokens")
    if len(sentences.values) and not UNKNOWN <= sentences.values.min() <= sentences.values.max() < vocab_size:
        raise ValueError("a word id is reserved or outside the vocabulary")
    text = _with_markers(sentences)
    frequency = np.bincount(text, minlength=vocab_size)
    orders = [Counts(Ngrams.unigrams(vocab_size), frequency.astype(np.int32))]
    positions = _positions_by_word(text)
    start, first_ngram = offsets_of(frequency), np.arange(vocab_size)
    piles = _Piles(start, start.copy(), np.empty_like(text), np.empty_like(text))
    while len(orders) < order:
        piles.end[:] = start
        context, word, suffix, count = (np.empty_like(text) for _ in range(4))
        size = _extend(text, positions, orders[-1], first_ngram, piles, Counts(Ngrams(context, word, suffix), count))
        for array in context, word, suffix, count:
            array.resize(size, refcheck=False)
        orders.append(Counts(Ngrams(context, word, suffix), count))
    return orders


def _with_markers(sentences: Ragged) -> Ints:
    offsets = sentences.offsets + 2 * np.arange(sentences.size + 1)
    text = np.zeros(offsets[-1], np.int32)
    text[offsets[:-1]], text[offsets[1:] - 1] = START, END
    text[text == 0] = sentences.values
    return text


def _positions_by_word(text: Ints) -> Ints:
    # Sorting numbers is several times faster than argsort.
    keys = text.astype(np.int64) << 32
    keys |= np.arange(len(text), dtype=np.int32)
    keys.sort()
    return keys.astype(np.int32)


@kernel
def _extend(text: Ints, positions: Ints, lower: Counts, first_ngram: Longs, piles: _Piles, upper: Counts) -> int:
    """Fill `upper` with the order above `lower`, and return its size.

    `positions` lists the occurrences of each n-gram in turn, and `first_ngram` has the first n-gram that begins with
    each word. Both describe `lower` on entry and `upper` on return.
    """
    _deal(text, positions, lower.frequency, piles)
    size = occurrences = 0
    for first_word in range(len(first_ngram)):
        context, first_ngram[first_word] = first_ngram[first_word], size
        previous = -1
        for place in range(piles.start[first_word], piles.end[first_word]):
            suffix = piles.suffix[place]
            if suffix != previous:
                # The context's suffix is the suffix's context, and contexts come in the order of their n-grams.
                while lower.ngrams.suffix[context] != lower.ngrams.context[suffix]:
                    context += 1
                upper.ngrams.context[size], upper.ngrams.suffix[size] = context, suffix
                upper.ngrams.word[size], upper.frequency[size] = lower.ngrams.word[suffix], 0
                size, previous = size + 1, suffix
            upper.frequency[size - 1] += 1
            positions[occurrences] = piles.position[place]
            occurrences += 1
    return size


@inline
def _deal(text: Ints, positions: Ints, counts: Ints, piles: _Piles) -> None:
    """Put each occurrence on the pile of the word before it."""
    occurrence = 0
    for ngram in range(len(counts)):
        for _ in range(counts[ngram]):
            prefetch(text, positions[min(occurrence + _LOOK_AHEAD, len(positions) - 1)])
            position = positions[occurrence]
            occurrence += 1
            if text[position] != START:
                word = text[position - 1]
                piles.position[piles.end[word]], piles.suffix[piles.end[word]] = position - 1, ngram
                piles.end[word] += 1
