"""Preparing a model that learns from text for a recogniser's lattices."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.ngram.estimate import NgramSettings
from fstmt.pipeline.stages import ngram_machine
from fstmt.system.inputs import Block, tokenise
from fstmt.system.model import Model
from fstmt.system.results import Results
from fstmt.system.source import prepare
from fstmt.system.speech.spoken import SpeechSettings, Spoken, is_mark

# Every translation loads this model and few use it, so it is kept small.
_LM = NgramSettings(order=3, cutoffs=(0, 0, 1))
_LM_WORDS = 1_000_000
_NET_WORD_COST = 1.3  # what translating a word of a lattice should cost on average, once its bonus is counted
_SAMPLE_LINES = 200


def learn_spoken(source: Ragged, vocab: Vocab, settings: SpeechSettings) -> Spoken:
    marks = np.array([False] * FIRST_WORD + list(map(is_mark, vocab.words)))
    endings = np.bincount(source.values[source.offsets[1:] - 1], minlength=len(vocab)) * marks
    full_stop = vocab.spellings[endings.argmax()] if 2 * endings.max() > source.size else ""
    sample = source.take(np.arange(0, source.size, len(source.values) // _LM_WORDS + 1))
    words = sample.filtered(~marks[sample.values])
    return Spoken(settings, ngram_machine(words, np.arange(len(vocab), dtype=np.int32), _LM), full_stop)


def with_word_bonus(model: Model, dev: Sequence[Block]) -> Model:
    """Text cannot tune what a source word costs, as all its translations have the same; in a lattice it matters.

    So, after tuning on text, `input-words` offsets most of that cost. Otherwise short paths would win.
    """
    lines = [line for block in dev if isinstance(block, Sequence) for line in block]
    sample = lines[:: len(lines) // _SAMPLE_LINES + 1]
    if not (words := sum(len(model.text.source_tokens(line)) for line in sample)):
        return model
    results = Results.of(model, prepare(model, tokenise(model, sample).tokens))
    cost = results.features().sum(axis=0, dtype=np.float64) * model.weights_of(results.source.all_feature_names(model))
    return replace(model, weights=model.weights | {"input-words": _NET_WORD_COST - float(cost.sum()) / words})
