"""Preparing a model that learns from text for a recogniser's lattices."""

import numpy as np

from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.ngram.estimate import NgramSettings
from fstmt.pipeline.stages import ngram_machine
from fstmt.system.spoken import SpeechSettings, Spoken, is_mark

# Every translation loads this model and few use it, so it is kept small.
_LM = NgramSettings(order=3, cutoffs=(0, 0, 1))
_LM_WORDS = 1_000_000


def learn_spoken(source: Ragged, vocab: Vocab, settings: SpeechSettings) -> Spoken:
    marks = np.array([False] * FIRST_WORD + list(map(is_mark, vocab.words)))
    endings = np.bincount(source.values[source.offsets[1:] - 1], minlength=len(vocab)) * marks
    full_stop = vocab.spellings[endings.argmax()] if 2 * endings.max() > source.size else ""
    sample = source.take(np.arange(0, source.size, len(source.values) // _LM_WORDS + 1))
    words = sample.filtered(~marks[sample.values])
    return Spoken(settings, ngram_machine(words, np.arange(len(vocab), dtype=np.int32), _LM), full_stop)
