"""Learning, from a model's written source text, what it needs for a recogniser's lattices."""

import numpy as np

from fstmt.components.ngrams import estimate_machine
from fstmt.components.speech.preprocess import SpeechInput, SpeechSettings
from fstmt.components.speech.questions import Questions
from fstmt.components.speech.spelling import find_comma, flag_words, is_mark
from fstmt.core.arrays import Bools
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.fst.machine import Fst
from fstmt.ngram.estimate import NgramSettings

# Every translation loads these models and few use them, so they are kept small.
_LM = NgramSettings(order=3, cutoffs=(0, 0, 1))
_LM_WORDS = 1_000_000


def train_speech_input(source: Ragged, vocab: Vocab, settings: SpeechSettings) -> SpeechInput:
    """The stage, with language models of the source and the mark that ends its sentences."""
    marks = flag_words(vocab, is_mark)
    endings = np.bincount(source.values[source.offsets[1:] - 1], minlength=len(vocab)) * marks
    full_stop = vocab.spellings[endings.argmax()] if 2 * endings.max() > source.size else ""
    sample = source.take(np.arange(0, source.size, len(source.values) // _LM_WORDS + 1))

    def estimate_without(skipped: Bools) -> Fst:
        return estimate_machine(sample.filtered(~skipped[sample.values]), np.arange(len(vocab), dtype=np.int32), _LM)

    comma = find_comma(vocab)
    comma_lm = estimate_without(marks & flag_words(vocab, comma.__ne__)) if comma else None
    questions = Questions.learn(sample.filtered(~marks[sample.values]), sample.values[sample.offsets[1:] - 1], vocab)
    return SpeechInput(settings, estimate_without(marks), full_stop, comma_lm, questions)
