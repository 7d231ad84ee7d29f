"""Turning lines of parallel text into a corpus of token ids."""

from collections.abc import Sequence

import numpy as np

from fstmt.cascade.corpus import Corpus
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.text.processor import TextProcessor, TextSettings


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
