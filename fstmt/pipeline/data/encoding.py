"""Dev and test sets, and turning lines of parallel text into a corpus of ids."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from fstmt.cascade.corpus import Corpus
from fstmt.cascade.source import Block
from fstmt.core.arrays import Bools
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.fst.lattice import LatticeBatch
from fstmt.text.processor import TextProcessor, TextSettings


class DevSet(NamedTuple):
    """A dev or test set: blocks of lines or lattices, and sets of references. A blank reference is missing."""

    source: list[Block]
    references: list[list[str]]

    @property
    def lines(self) -> list[str]:
        """The inputs that are text, without the lattices."""
        return [line for block in self.source if not isinstance(block, LatticeBatch) for line in block]

    def select(self, wanted: Sequence[bool] | Bools) -> "DevSet":
        """The set with only the inputs for which `wanted` is true."""
        if all(wanted):
            return self
        marks = np.split(np.array(wanted), np.cumsum(list(map(len, self.source)))[:-1])
        blocks: list[Block] = [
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
    paired = target.sentences.slice(0, len(target_lines))
    monolingual = target.sentences.slice(len(target_lines), target.sentences.size)
    return Corpus(text, source.vocab, target.vocab, source.sentences, paired, monolingual)
