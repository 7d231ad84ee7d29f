"""Preparing a speech recogniser's lattices for a model that was trained on written text."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, cast

import numpy as np
from annotated_types import Ge, Le

from fstmt.cascade.batch import Batch
from fstmt.cascade.contracts import SourceStage, Utterances
from fstmt.cascade.model import Feature, Model, Position
from fstmt.cascade.search import Search
from fstmt.cascade.source import Block, find_untranslatable, prepare_source
from fstmt.cascade.transcripts import read_transcripts
from fstmt.components.speech.cleaning import (
    add_source_lm,
    drop_unlikely_silence,
    drop_unused_words,
    lowercase_if_all_caps,
)
from fstmt.components.speech.punctuation import append_stops, find_commas
from fstmt.components.speech.questions import Questions
from fstmt.components.speech.segmentation import cut_into_sentences
from fstmt.components.speech.source_model import Neighbours, SourceModel
from fstmt.components.speech.spelling import SpokenWordSpeller, find_comma
from fstmt.components.speech.written_forms import WrittenForms
from fstmt.core.arrays import Floats
from fstmt.core.errors import FstmtError
from fstmt.core.vocab import EPSILON
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.machine import Fst
from fstmt.fst.pruning import Budget
from fstmt.grammar.spans import Span
from fstmt.text.casing import SENTENCE_ENDS

# Each feature's weight before tuning. A recogniser's score enters already scaled as its format prescribes.
INPUT_WEIGHTS = {
    "input-acoustic": 1.5,
    "input-lm": 1.5,
    "input-posterior": 1.5,
    "input-source-lm": 1.0,
    "input-words": -1.0,
    "input-unknown": 1.0,
}
_FEATURES = {name: Feature(weight, "the recogniser's scores") for name, weight in INPUT_WEIGHTS.items()}
_ACOUSTIC, _LM, _POSTERIOR, _SOURCE_LM, _WORDS, _UNKNOWN = range(len(INPUT_WEIGHTS))
_WRITTEN_FORMS, _COMMAS = "written-forms", "commas"  # the costs of the arcs that this stage adds
_COLUMNS = {"acoustic": _ACOUSTIC, "lm": _LM, "words": _LM}  # a word penalty goes with the LM
_COLUMNS |= dict.fromkeys(("source-lm", _WRITTEN_FORMS, _COMMAS), _SOURCE_LM)
_NET_WORD_COST = 1.3  # what translating a word of a lattice should cost on average, once its bonus is counted
_SAMPLE_LINES = 200


@dataclass(frozen=True)
class SpeechSettings:
    """The `speech` section of a recipe."""

    beam: Annotated[float, Ge(0)] = 6.0  # in nats above the best path, by the recogniser's scores
    arcs_per_word: Annotated[int, Ge(1)] = 8  # for each word of the best path, and one more
    confusion_network: bool = False  # turn lattices into networks before decoding
    # Which lattices the source language model rescores. Those for "auto" have acoustic scores but none from an LM.
    source_lm: Literal["auto", "always", "never"] = "auto"
    source_lm_scale: Annotated[float, Ge(0), Le(100)] = 0.7
    full_stop: bool = True  # close each sentence as the training sentences were closed
    sentence_ends: bool = True  # look for them inside an utterance
    commas: bool = True
    written_forms: bool = True  # offer `t-shirt` for "t shirt", and `25` for "twenty five"
    max_words: Annotated[int, Ge(2), Le(1000)] = 80  # in one sentence
    transcript: bool = False  # take lines of text for speech
    fillers: tuple[str, ...] = ("uh", "uhm", "um", "umm", "er", "erm", "eh", "ehm", "euh", "äh", "ähm", "hm", "hmm")
    widening: Annotated[int, Ge(1), Le(1000)] = 6  # times the search's expansions, which a lattice's paths must share


@dataclass(frozen=True)
class SpeechInput(SourceStage):
    """Prunes lattices, writes them in the model's own tokens, and gives them features that it has weights for.

    Written text passes unchanged. The arcs that come out count as the input's tokens for all later stages.
    """

    position = Position.INPUT
    is_optional_in_export = True
    recipe_section = "speech"
    features = _FEATURES
    settings: SpeechSettings = SpeechSettings()
    lm: Fst | None = None  # over the source words, without punctuation
    full_stop: str = ""  # the mark that ends most training sentences, if one does
    comma_lm: Fst | None = None  # like `lm`, but with commas, if the source has any
    questions: Questions | None = None

    def reconfigure(self, settings: SpeechSettings) -> "SpeechInput":
        return replace(self, settings=settings)

    def get_widening(self, batch: Batch) -> int:
        return 1 if batch.is_text else self.settings.widening

    def cut_speech(self, block: Block, model: Model) -> Utterances | None:
        if model.text.letters or not (isinstance(block, LatticeBatch) or self.settings.transcript):
            return None
        lattices = self._normalise(block if isinstance(block, LatticeBatch) else read_transcripts(block), model)
        neighbours = Neighbours(model.derive(_build_source_model, self), lattices)
        guesses_ends = self.settings.sentence_ends and _writes_sentences(model)
        return cut_into_sentences(neighbours, model, self.settings.max_words, guesses_ends)

    def apply(self, batch: Batch, model: Model) -> Batch:
        if batch.is_text and not self.settings.transcript:
            return batch
        lattices = read_transcripts(cast(list[str], batch.lines)) if batch.is_text else batch.get_timed_lattices()
        if _WRITTEN_FORMS not in lattices.weights:  # the sentences from `cut_speech` have that feature
            lattices = self._normalise(lattices, model)
        if self.settings.commas and not model.text.letters and (comma := find_comma(model.source_vocab)):
            commas = find_commas(Neighbours(model.derive(_build_source_model, self), lattices), comma)
            lattices = _offer_spans(lattices, commas, _COMMAS)
        lines = [None] * len(lattices)
        graph = lattices.graph._replace(features=_compute_input_features(model, lattices))
        lattices = replace(lattices, graph=graph, weights=self.get_weights(model))
        if self.settings.full_stop and self.full_stop:
            lattices = lattices.with_graph(*append_stops(graph, lattices.vocab, self._choose_stops(lattices)))
        return Batch.from_input(lattices, lines)

    def _choose_stops(self, lattices: LatticeBatch) -> list[str]:
        if not self.questions:
            return [self.full_stop] * len(lattices)
        return [self.questions.mark if asks else self.full_stop for asks in self.questions.find(lattices)]

    def _normalise(self, lattices: LatticeBatch, model: Model) -> LatticeBatch:
        """The lattices in the model's tokens, rescored and pruned, with written forms beside the spoken ones."""
        settings, letters, lattices = self.settings, model.text.letters, drop_unused_words(lattices)
        if letters:
            lattices = lattices.respelled(letters.arc_tokens)
        else:
            lattices = lowercase_if_all_caps(lattices).respelled(model.derive(_build_speller, self).spell)
        lacks_lm = "acoustic" in lattices.weights and "lm" not in lattices.weights
        if self.lm and (settings.source_lm == "always" or (settings.source_lm == "auto" and lacks_lm)):
            lattices = add_source_lm(lattices, self.lm, settings.source_lm_scale, settings.beam, model.source_vocab)
        if settings.confusion_network:
            lattices = lattices.confusion_network()
        lattices = drop_unlikely_silence(lattices.simplified(Budget(settings.beam, settings.arcs_per_word)))
        spans = []
        if settings.written_forms and not letters and _writes_sentences(model):
            neighbours = Neighbours(model.derive(_build_source_model, self), lattices)
            spans = model.derive(_index_written_forms).find_spans(neighbours)
        return _offer_spans(lattices, spans, _WRITTEN_FORMS)

    def calibrate(self, model: Model, dev_lines: list[str]) -> dict[str, float]:
        """The weight of `input-words`, set to offset most of the mean cost of translating a word of the dev set.

        Without that bonus a lattice's short paths would win. Tuning on text cannot find it, as a line's
        translations all have the same number of source words.
        """
        sample = dev_lines[:: len(dev_lines) // _SAMPLE_LINES + 1]
        if model.text.letters or not (words := sum(len(model.text.source_tokens(line)) for line in sample)):
            return {}
        cost = Search.run(model, prepare_source(model, sample)).compute_costs().sum(dtype=np.float64)
        return {"input-words": _NET_WORD_COST - float(cost) / words}


def accept_transcripts(model: Model) -> Model:
    """The model with a speech stage that takes lines of text for speech."""
    if model.text.letters or model.text.settings.factors:
        raise FstmtError("a transcript needs a model of plain words, not one of characters or factors")
    stage = next(iter(model.select(SpeechInput)), SpeechInput())
    return model.with_component(stage.reconfigure(replace(stage.settings, transcript=True)))


def _build_speller(stage: SpeechInput, model: Model) -> SpokenWordSpeller:
    return SpokenWordSpeller(model.text, model.source_vocab, stage.settings.fillers)


def _build_source_model(stage: SpeechInput, model: Model) -> SourceModel:
    return SourceModel(model, stage.comma_lm or stage.lm, find_comma(model.source_vocab) if stage.comma_lm else "")


def _index_written_forms(model: Model) -> WrittenForms:
    return WrittenForms(model.source_vocab)


def _writes_sentences(model: Model) -> bool:
    """Whether the model's translations are punctuated, unlike those of a model that was trained on bare transcripts."""
    return any(mark in model.target_vocab for mark in SENTENCE_ENDS)


def _offer_spans(lattices: LatticeBatch, spans: list[Span], feature: str) -> LatticeBatch:
    """The lattices with the spans as alternatives, whose costs are a new feature."""
    batch = Batch.from_input(lattices, [None] * len(lattices))
    return batch.replace_spans(spans, force=False, weights={feature: 1.0}).get_timed_lattices()


def _compute_input_features(model: Model, lattices: LatticeBatch) -> Floats:
    """The columns of INPUT_WEIGHTS for each arc, from the recogniser's scaled scores and the arc's word."""
    graph = lattices.graph
    features = np.zeros((len(graph.label), len(INPUT_WEIGHTS)), np.float32)
    for column, (name, scale) in enumerate(lattices.weights.items()):
        features[:, _COLUMNS.get(name, _POSTERIOR)] += np.float32(scale) * graph.features[:, column]
    features[:, _WORDS] = graph.label != EPSILON
    features[:, _UNKNOWN] = find_untranslatable(model, lattices.vocab)[graph.label]
    return features
