"""From lines of parallel text to the ids that training works on."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from fstmt.cascade.corpus import Corpus
from fstmt.core.arrays import Bools, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.fst.lattice import LatticeBatch
from fstmt.text.processor import TextProcessor, TextSettings

_MAX_LENGTH_RATIO = 9


class DevSet(NamedTuple):
    """Blocks of lines or lattices, and a list of lines for each set of references. A blank one is missing."""

    source: list[Sequence[str] | LatticeBatch]
    references: list[list[str]]

    def select(self, wanted: Sequence[bool] | Bools) -> "DevSet":
        """The sentences that are marked."""
        if all(wanted):
            return self
        marks = np.split(np.array(wanted), np.cumsum(list(map(len, self.source)))[:-1])
        blocks: list[Sequence[str] | LatticeBatch] = [
            block.take(np.flatnonzero(kept).tolist())[0]
            if isinstance(block, LatticeBatch)
            else [*compress(block, kept)]
            for block, kept in zip(self.source, marks, strict=True)
            if kept.any()
        ]
        return DevSet(blocks, [list(compress(lines, wanted)) for lines in self.references])


def encode_corpus(
    source_lines: Sequence[str],
    target_lines: Sequence[str],
    extra_lines: Sequence[str],
    settings: TextSettings,
    workers: Workers = ONE_THREAD,
) -> Corpus:
    """Learn the text processing from the lines, and tokenise them. `extra_lines` are monolingual target text."""
    text, source, target = TextProcessor.learn(source_lines, target_lines, settings, workers)
    if extra_lines:
        extra = text.encode_target(extra_lines, workers)
        target = target.followed_by(extra.take(np.flatnonzero(extra.sentences.lengths)))
    source, target = workers.together(source.by_frequency, target.by_frequency)
    parts = (
        target.sentences.slice(0, len(target_lines)),
        target.sentences.slice(len(target_lines), target.sentences.size),
    )
    return Corpus(text, source.vocab, target.vocab, source.sentences, *parts)


def usable_pairs(corpus: Corpus, max_words: int) -> tuple[Longs, dict[str, int]]:
    """The pairs to train on, and how many others there are for each reason."""
    shorter, longer = np.sort([corpus.source.lengths, corpus.target.lengths], axis=0)
    faults = {
        "a blank side": shorter == 0,
        f"more than {max_words} words on a side": longer > max_words,
        "one side far longer than the other": longer > _MAX_LENGTH_RATIO * (shorter + 1),
    }
    usable, dropped = np.ones(len(shorter), np.bool_), {}
    for reason, faulty in faults.items():
        if count := int(np.count_nonzero(faulty & usable)):
            dropped[reason] = count
        usable &= ~faulty
    if not usable.any():
        reasons = ", ".join(f"{count:,} with {reason}" for reason, count in dropped.items())
        raise FstmtError(f"there are no sentence pairs to train on{reasons and ': ' + reasons}")
    return np.flatnonzero(usable), dropped
