"""Scoring sentences with an n-gram model or another machine: costs and perplexity."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Records
from fstmt.core.jit import kernel
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END, UNKNOWN
from fstmt.fst.machine import Fst, follow_label


class Perplexity(NamedTuple):
    """A text's perplexity with and without its unknown words, and its numbers of unknown words and of tokens."""

    with_unknown: float
    without_unknown: float
    unknown: int
    tokens: int  # the end of each sentence is one


def score_sentences(fst: Fst, sentences: Ragged, start: int, add_end: bool) -> Floats:
    """The cost of each sentence, read from the state `start`, and followed by END if `add_end`."""
    costs = np.empty(sentences.size, np.float32)
    _fill_costs(fst.rows, sentences, int(start), bool(add_end), costs, np.empty(0, np.float32))
    return costs


def score_words(fst: Fst, sentences: Ragged, start: int, add_end: bool) -> Floats:
    """The cost of each word, in one flat array. With `add_end`, the cost of END follows those of each sentence."""
    costs = np.empty(len(sentences.values) + add_end * sentences.size, np.float32)
    _fill_costs(fst.rows, sentences, int(start), bool(add_end), np.empty(sentences.size, np.float32), costs)
    return costs


def perplexity(fst: Fst, sentences: Ragged | Iterable[Ragged]) -> Perplexity:
    """Perplexity over sentences, which may come in blocks. Unknown words serve as context even when not scored."""
    totals, counts = np.zeros(2), np.zeros(2, np.int64)  # of known tokens, and of unknown ones
    for block in [sentences] if isinstance(sentences, Ragged) else sentences:
        is_unknown = np.insert(block.values == UNKNOWN, block.offsets[1:], False)
        totals += np.bincount(is_unknown, score_words(fst, block, fst.start, add_end=True), 2)
        counts += np.bincount(is_unknown, minlength=2)
    with np.errstate(over="ignore"):
        including, excluding = np.exp([totals.sum() / counts.sum(), totals[0] / counts[0]]).tolist()
    return Perplexity(including, excluding, int(counts[1]), int(counts.sum()))


@kernel
def _fill_costs(
    rows: Records, sentences: Ragged, start: int, add_end: bool, by_sentence: Floats, by_word: Floats
) -> None:
    """Fill in each sentence's cost, and each word's unless `by_word` is empty."""
    steps = 0
    for sentence in range(len(by_sentence)):
        state, total, end = start, 0.0, sentences.offsets[sentence + 1]
        for position in range(sentences.offsets[sentence], end + add_end):
            state, cost = follow_label(rows, state, sentences.values[position] if position < end else END)
            total += float(cost)
            if len(by_word):
                by_word[steps] = cost
            steps += 1
        by_sentence[sentence] = total
