"""Learning, from a model's written source text, what it needs for a recogniser's lattices."""

import numpy as np

from fstmt.components.ngrams import estimate_machine
from fstmt.components.speech.preprocess import SpeechInput, SpeechSettings
from fstmt.components.speech.spelling import is_mark
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.ngram.estimate import NgramSettings

# Every translation loads this model and few use it, so it is kept small.
_LM = NgramSettings(order=3, cutoffs=(0, 0, 1))
_LM_WORDS = 1_000_000


def train_speech_input(source: Ragged, vocab: Vocab, settings: SpeechSettings) -> SpeechInput:
    """The stage, with a language model of the source and the mark that ends its sentences."""
    marks = np.array([False] * FIRST_WORD + list(map(is_mark, vocab.words)))
    endings = np.bincount(source.values[source.offsets[1:] - 1], minlength=len(vocab)) * marks
    full_stop = vocab.spellings[endings.argmax()] if 2 * endings.max() > source.size else ""
    sample = source.take(np.arange(0, source.size, len(source.values) // _LM_WORDS + 1))
    words = sample.filtered(~marks[sample.values])
    return SpeechInput(settings, estimate_machine(words, np.arange(len(vocab), dtype=np.int32), _LM), full_stop)
