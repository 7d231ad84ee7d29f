"""What a model can tell a reader of CTC posteriors about its source language."""

from itertools import chain

from fstmt.cascade.contracts import SourceStage
from fstmt.cascade.model import Model
from fstmt.components.speech.preprocess import SpeechInput
from fstmt.core.vocab import Vocab
from fstmt.formats.source_lm import SourceLm


def get_source_lm(model: Model) -> SourceLm:
    """The model's source words, LM and terms. A model of letters has no words."""
    if model.text.letters:
        return SourceLm(Vocab())
    phrases = chain.from_iterable(stage.get_phrases() for stage in model.select(SourceStage))
    return SourceLm(model.source_vocab, next((stage.lm for stage in model.select(SpeechInput)), None), tuple(phrases))
