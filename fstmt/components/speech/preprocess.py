"""Preparing a speech recogniser's lattices for a model that was trained on written text."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le

from fstmt.cascade.batch import NO_ARC, Batch
from fstmt.cascade.contracts import SourceStage
from fstmt.cascade.model import Feature, Model, Position
from fstmt.cascade.search import Search
from fstmt.cascade.source import expose_branches, find_untranslatable, prepare_source
from fstmt.components.speech.spelling import SpokenWordSpeller, is_mark
from fstmt.core.arrays import Array, Bools, Floats, Longs
from fstmt.core.vocab import EPSILON, FIRST_WORD, Vocab
from fstmt.fst.build import trim
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.machine import Fst
from fstmt.fst.paths import best_paths
from fstmt.fst.pruning import Budget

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
_COLUMNS = {"acoustic": _ACOUSTIC, "lm": _LM, "words": _LM, "source-lm": _SOURCE_LM}  # a word penalty goes with the LM
_LM_BEAM = 2.0  # times the beam: the LM may prefer a path that the recogniser scores badly
_LM_HISTORIES = 8  # for each state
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
    full_stop: bool = True  # close an utterance as the training sentences were closed
    fillers: tuple[str, ...] = ("uh", "uhm", "um", "umm", "er", "erm", "eh", "ehm", "euh", "äh", "ähm", "hm", "hmm")
    widening: Annotated[int, Ge(1), Le(1000)] = 4  # times the search's expansions, which a lattice's paths must share


@dataclass(frozen=True)
class SpeechInput(SourceStage):
    """Prunes lattices, writes them in the model's own tokens, and gives them features that it has weights for.

    Text passes unchanged. The arcs that come out count as the input's tokens for all later stages.
    """

    position = Position.INPUT
    is_optional_in_export = True
    recipe_section = "speech"
    features = _FEATURES
    settings: SpeechSettings = SpeechSettings()
    lm: Fst | None = None  # over the source words, without punctuation
    full_stop: str = ""  # the mark that ends most training sentences, if one does

    def reconfigure(self, settings: SpeechSettings) -> "SpeechInput":
        return replace(self, settings=settings)

    def get_widening(self, batch: Batch) -> int:
        return 1 if batch.is_text else self.settings.widening

    def apply(self, batch: Batch, model: Model) -> Batch:
        if batch.is_text:
            return batch
        settings, letters = self.settings, model.text.letters
        lattices = _drop_unused_words(batch.get_timed_lattices())
        if letters:
            lattices = lattices.respelled(letters.arc_tokens)
        else:
            lattices = _lowercase_if_all_caps(lattices).respelled(model.derive(_build_speller, self).spell)
        lacks_lm = "acoustic" in lattices.weights and "lm" not in lattices.weights
        if self.lm and (settings.source_lm == "always" or (settings.source_lm == "auto" and lacks_lm)):
            lattices = _add_source_lm(lattices, self.lm, settings, model.source_vocab)
        if settings.confusion_network:
            lattices = lattices.confusion_network()
        lattices = _drop_unlikely_silence(lattices.simplified(Budget(settings.beam, settings.arcs_per_word)))
        lattices = expose_branches(model, Batch.from_input(lattices, batch.lines)).get_timed_lattices()
        graph = lattices.graph._replace(features=_compute_input_features(model, lattices))
        lattices = replace(lattices, graph=graph, weights=self.get_weights(model))
        if settings.full_stop and self.full_stop:
            lattices = lattices.with_graph(*_append_full_stop(graph, lattices.vocab, self.full_stop))
        return Batch.from_input(lattices, batch.lines)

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


def _build_speller(stage: SpeechInput, model: Model) -> SpokenWordSpeller:
    return SpokenWordSpeller(model.text, model.source_vocab, stage.settings.fillers)


def _drop_unused_words(lattices: LatticeBatch) -> LatticeBatch:
    """The lattices with only their own words in the vocabulary. One taken from a batch has those of the whole batch."""
    is_used = np.bincount(lattices.graph.label, minlength=len(lattices.vocab)) > 0
    is_used[:FIRST_WORD] = True
    vocab = Vocab(compress(lattices.vocab.words, is_used[FIRST_WORD:].tolist()))
    label = (np.cumsum(is_used, dtype=np.int32) - 1)[lattices.graph.label]
    return replace(lattices, graph=lattices.graph._replace(label=label), vocab=vocab)


def _index_by_label(values: Array | list[bool]) -> Bools:
    """A flag for each word of a vocabulary as an array that labels index. The reserved labels are false."""
    return np.concatenate([np.zeros(FIRST_WORD, np.bool_), np.array(values, np.bool_)])


def _lowercase_if_all_caps(lattices: LatticeBatch) -> LatticeBatch:
    """The batch, with each lattice that has no lower-case letter put in lower case."""
    graph, words = lattices.graph, lattices.vocab.words
    if not any(map(str.isupper, words)):
        return lattices
    owner = graph.owners()
    has_lower = _index_by_label([word != word.upper() for word in words])[graph.label]
    is_upper = np.bincount(owner[has_lower], minlength=graph.size) == 0
    lowered = [word.replace("İ", "i").lower() for word in words]
    vocab = Vocab([*words, *lowered])
    to_lower = np.append(np.arange(FIRST_WORD, dtype=np.int32), vocab.lookup(lowered))
    label = np.where(is_upper[owner], to_lower[graph.label], graph.label)
    return replace(lattices, graph=graph._replace(label=label), vocab=vocab)


def _add_source_lm(lattices: LatticeBatch, lm: Fst, settings: SpeechSettings, source_vocab: Vocab) -> LatticeBatch:
    """The lattices composed with the source language model, whose cost is the feature `source-lm`. It skips marks."""
    from fstmt.fst.compose import compose

    labels = lattices.vocab.ids_in(source_vocab)
    labels[_index_by_label(list(map(is_mark, lattices.vocab.words)))] = EPSILON
    scale, beam = settings.source_lm_scale, _LM_BEAM * settings.beam
    graph, origin = compose(lattices.graph, lattices.costs(), lm, labels, scale, beam, _LM_HISTORIES)
    return replace(lattices.with_graph(graph, origin), weights=lattices.weights | {"source-lm": scale})


def _drop_unlikely_silence(lattices: LatticeBatch) -> LatticeBatch:
    """The lattices without the empty sentence, unless that is the best path. Being free to translate, it would win."""
    keep = lattices.graph.label != EPSILON
    if keep.all():
        return lattices
    keep[best_paths(lattices.graph, lattices.costs()).arcs.values] = True
    return lattices.with_graph(*trim(lattices.graph, keep))


def _compute_input_features(model: Model, lattices: LatticeBatch) -> Floats:
    """The columns of INPUT_WEIGHTS for each arc, from the recogniser's scaled scores and the arc's word."""
    graph = lattices.graph
    features = np.zeros((len(graph.label), len(INPUT_WEIGHTS)), np.float32)
    for column, (name, scale) in enumerate(lattices.weights.items()):
        features[:, _COLUMNS.get(name, _POSTERIOR)] += np.float32(scale) * graph.features[:, column]
    features[:, _WORDS] = graph.label != EPSILON
    features[:, _UNKNOWN] = find_untranslatable(model, lattices.vocab)[graph.label]
    return features


def _append_full_stop(graph: Graph, vocab: Vocab, full_stop: str) -> tuple[Graph, Longs]:
    """The graph with a full stop after each path that ends in a word, and each arc's origin. `vocab` gains the mark."""
    stop, finals = vocab.add(full_stop), graph.first_state[1:] - 1
    is_word = _index_by_label([not is_mark(word) for word in vocab.words])[graph.label]
    # Each lattice gets a new final state, and the old one leads there by the full stop.
    owner = graph.owners()
    is_closed = (graph.next_state == finals[owner]) & ~is_word
    has_arcs = np.diff(graph.arc_offsets) > 0
    added = np.append(0, np.cumsum(has_arcs))
    old_finals = (finals + added[:-1])[has_arcs]
    wider, order = Graph.from_arcs(
        graph.first_state + added,
        np.append(graph.sources() + added[owner], old_finals),
        np.append(graph.next_state + added[owner] + is_closed, old_finals + 1),
        np.append(graph.label, np.full(len(old_finals), stop)),
        np.pad(graph.features, ((0, len(old_finals)), (0, 0))),
    )
    closed, kept = trim(wider, np.ones(len(wider.label), np.bool_))
    return closed, np.where(order < len(graph.label), order, NO_ARC)[kept]
