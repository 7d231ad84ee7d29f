"""The cost of text under a machine."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Records
from fstmt.core.jit import kernel
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END, UNKNOWN
from fstmt.fst.machine import Fst, step


class Perplexity(NamedTuple):
    with_unknown: float
    without_unknown: float
    unknown: int
    tokens: int  # the end of each sentence is one


def sentence_costs(fst: Fst, sentences: Ragged, start: int, close: bool) -> Floats:
    """The cost of each row, read from the state `start`, and followed by END if `close`."""
    costs = np.empty(sentences.size, np.float32)
    _walk(fst.rows, sentences, int(start), bool(close), costs, np.empty(0, np.float32))
    return costs


def word_costs(fst: Fst, sentences: Ragged, start: int, close: bool) -> Floats:
    """The cost of each word. If `close`, the cost of END follows those of each row."""
    costs = np.empty(len(sentences.values) + close * sentences.size, np.float32)
    _walk(fst.rows, sentences, int(start), bool(close), np.empty(sentences.size, np.float32), costs)
    return costs


def perplexity(fst: Fst, sentences: Ragged) -> Perplexity:
    """Perplexity over one or more sentences. Without unknown words, they still serve as context."""
    costs = word_costs(fst, sentences, fst.start, close=True)
    known = np.insert(sentences.values != UNKNOWN, sentences.offsets[1:], True)
    with np.errstate(over="ignore"):
        including, excluding = (float(np.exp(part.mean(dtype=np.float64))) for part in (costs, costs[known]))
    return Perplexity(including, excluding, int((~known).sum()), len(costs))


@kernel
def _walk(rows: Records, sentences: Ragged, start: int, close: bool, by_sentence: Floats, by_word: Floats) -> None:
    """Fill in the costs. `by_word` is empty if they are not wanted."""
    steps = 0
    for sentence in range(len(by_sentence)):
        state, total, end = start, 0.0, sentences.offsets[sentence + 1]
        for position in range(sentences.offsets[sentence], end + close):
            state, cost = step(rows, state, sentences.values[position] if position < end else END)
            total += float(cost)
            if len(by_word):
                by_word[steps] = cost
            steps += 1
        by_sentence[sentence] = total
