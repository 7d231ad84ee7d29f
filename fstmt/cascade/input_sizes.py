"""The limits on the length of what is translated, and on how much of it is searched at once."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.source import Block, NumberedLines
from fstmt.core.errors import FstmtError, InputError
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.levels import compute_levels

MAX_LINE_CHARACTERS = 1_000_000
MAX_PATH_ARCS = 200_000  # a day of speech
MAX_SENTENCE_TOKENS = 60_000  # a token whose place is in doubt takes up to 14 KB
_TOKENS_AT_ONCE = 20_000  # more than a block of ordinary text has


def check_lengths(block: Block) -> None:
    """Refuse a line or a lattice that is too long to translate."""
    if not isinstance(block, LatticeBatch):
        if len(longest := max(block, key=len, default="")) > MAX_LINE_CHARACTERS:
            problem = f"the line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
            raise _refuse(block, block.index(longest), problem)
    elif block.graph.states > MAX_PATH_ARCS:
        lengths = compute_levels(block.graph)[block.graph.first_state[1:] - 1]
        if lengths.max() > MAX_PATH_ARCS:
            lattice = f"utterance {name}" if (name := block.names[int(lengths.argmax())]) else "a lattice"
            raise FstmtError(f"{lattice} has a path longer than the limit of {MAX_PATH_ARCS:,} arcs; split it")


def check_token_counts(block: Block, first_sentence: Sequence[int], sentences: Batch, as_whole_lines: bool) -> None:
    """Refuse a sentence of text that is too long to search, or a line if its sentences are searched together."""
    offsets = sentences.lattices.graph.arc_offsets
    if offsets[-1] <= MAX_SENTENCE_TOKENS or not sentences.is_text:
        return
    for index in np.flatnonzero(np.diff(offsets[first_sentence] if as_whole_lines else offsets) > MAX_SENTENCE_TOKENS):
        line = int(index) if as_whole_lines else bisect_right(first_sentence, index) - 1
        what = "the line, which a constraint keeps whole," if as_whole_lines else "a sentence"
        raise _refuse(block, line, f"{what} is longer than the limit of {MAX_SENTENCE_TOKENS:,} tokens")


def split_batch(sentences: Batch) -> Iterator[Batch]:
    """The batch in parts that are small enough to search. Readers of lattices close their batches in time."""
    offsets = sentences.lattices.graph.arc_offsets
    if offsets[-1] <= _TOKENS_AT_ONCE or not sentences.is_text or sentences.notices:
        yield sentences
        return
    start = 0
    while start < len(sentences.lines):
        end = max(int(offsets.searchsorted(offsets[start] + _TOKENS_AT_ONCE, "right")) - 1, start + 1)
        yield sentences.take(range(start, end))
        start = end


def _refuse(block: Block, index: int, problem: str) -> InputError:
    file, first = (block.file, block.first) if isinstance(block, NumberedLines) else (None, 1)
    return InputError(file or "the input", first + index, f"{problem}; break it into shorter lines")
