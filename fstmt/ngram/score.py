"""The cost of text under a machine."""

from collections.abc import Iterable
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


def perplexity(fst: Fst, sentences: Ragged | Iterable[Ragged]) -> Perplexity:
    """Perplexity over one or more sentences, which may come in blocks. Left out, unknown words still are context."""
    totals, counts = np.zeros(2), np.zeros(2, np.int64)  # of known tokens, and of unknown ones
    for block in [sentences] if isinstance(sentences, Ragged) else sentences:
        is_unknown = np.insert(block.values == UNKNOWN, block.offsets[1:], False)
        totals += np.bincount(is_unknown, word_costs(fst, block, fst.start, close=True), 2)
        counts += np.bincount(is_unknown, minlength=2)
    with np.errstate(over="ignore"):
        including, excluding = np.exp([totals.sum() / counts.sum(), totals[0] / counts[0]]).tolist()
    return Perplexity(including, excluding, int(counts[1]), int(counts.sum()))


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
