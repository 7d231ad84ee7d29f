"""Bridging the gap between what a recogniser writes and the text that a model was trained on."""

from dataclasses import replace
from itertools import compress

import numpy as np

from fstmt.core.arrays import Array, Bools, Floats
from fstmt.core.vocab import EPSILON, FIRST_WORD, Vocab
from fstmt.fst.build import trim
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.paths import best_paths
from fstmt.fst.pruning import Budget
from fstmt.reorder.forks import move_forks_earlier
from fstmt.system.model import Model
from fstmt.system.speech.spoken import is_mark

# Each feature's weight before tuning. A recogniser's score enters already scaled as its format prescribes.
INPUT_WEIGHTS = {
    "input-acoustic": 1.5,
    "input-lm": 1.5,
    "input-posterior": 1.5,
    "input-source-lm": 1.0,
    "input-words": -1.0,
    "input-unknown": 1.0,
}
_ACOUSTIC, _LM, _POSTERIOR, _SOURCE_LM, _WORDS, _UNKNOWN = range(len(INPUT_WEIGHTS))
_COLUMNS = {"acoustic": _ACOUSTIC, "lm": _LM, "words": _LM, "source-lm": _SOURCE_LM}  # a word penalty goes with the LM
_LM_BEAM = 2.0  # times the beam: a path that the recogniser thinks little of may yet be the LM's favourite
_LM_HISTORIES = 8  # for each state


def heard(model: Model, lattices: LatticeBatch) -> LatticeBatch:
    """The lattices pruned, in the model's own tokens, and with features that it has weights for."""
    settings, letters, lattices = model.spoken.settings, model.text.letters, _with_own_words(lattices)
    lattices = (
        lattices.respelled(letters.arc_tokens) if letters else _unshouted(lattices).respelled(model.speller.tokens)
    )
    lacks_lm = "acoustic" in lattices.weights and "lm" not in lattices.weights
    if settings.source_lm == "always" or (settings.source_lm == "auto" and lacks_lm):
        lattices = _rescored(model, lattices)
    if settings.confusion_network:
        lattices = lattices.confusion_network()
    lattices = _unless_silent(lattices.simplified(Budget(settings.beam, settings.arcs_per_word)))
    if model.reorderer:
        lattices = move_forks_earlier(lattices)
    graph = lattices.graph._replace(features=_features(model, lattices))
    if settings.full_stop and model.spoken.full_stop:
        graph = _closed(graph, lattices.vocab, model.spoken.full_stop)
    return replace(lattices, graph=graph, weights={name: model.weights[name] for name in INPUT_WEIGHTS})


def _with_own_words(lattices: LatticeBatch) -> LatticeBatch:
    """A lattice that was taken from a batch comes with the words of them all, and each would be respelled."""
    is_used = np.bincount(lattices.graph.label, minlength=len(lattices.vocab)) > 0
    is_used[:FIRST_WORD] = True
    vocab = Vocab(compress(lattices.vocab.words, is_used[FIRST_WORD:].tolist()))
    label = (np.cumsum(is_used, dtype=np.int32) - 1)[lattices.graph.label]
    return replace(lattices, graph=lattices.graph._replace(label=label), vocab=vocab)


def _by_label(values: Array | list[bool]) -> Bools:
    """A fact about each word of a vocabulary as a fact about each label."""
    return np.concatenate([np.zeros(FIRST_WORD, np.bool_), np.array(values, np.bool_)])


def _unshouted(lattices: LatticeBatch) -> LatticeBatch:
    """Those lattices that are in capitals throughout, in lower case."""
    graph, words = lattices.graph, lattices.vocab.words
    if not any(map(str.isupper, words)):
        return lattices
    owner = graph.owners()
    has_lower = _by_label([word != word.upper() for word in words])[graph.label]
    shouted = np.bincount(owner[has_lower], minlength=graph.size) == 0
    lowered = [word.replace("İ", "i").lower() for word in words]
    vocab = Vocab([*words, *lowered])
    quiet = np.append(np.arange(FIRST_WORD, dtype=np.int32), vocab.lookup(lowered))
    return replace(
        lattices, graph=graph._replace(label=np.where(shouted[owner], quiet[graph.label], graph.label)), vocab=vocab
    )


def _rescored(model: Model, lattices: LatticeBatch) -> LatticeBatch:
    from fstmt.fst.compose import compose

    lm, settings = model.spoken.lm, model.spoken.settings
    if lm is None:
        return lattices
    labels = lattices.vocab.ids_in(model.source_vocab)
    labels[_by_label(list(map(is_mark, lattices.vocab.words)))] = EPSILON
    scale, beam = settings.source_lm_scale, _LM_BEAM * settings.beam
    graph, _ = compose(lattices.graph, lattices.costs(), lm, labels, scale, beam, _LM_HISTORIES)
    return replace(lattices, graph=graph, weights=lattices.weights | {"source-lm": scale})


def _unless_silent(lattices: LatticeBatch) -> LatticeBatch:
    """The empty sentence stays only if the recogniser likes it best: costing nothing to translate, it would win."""
    keep = lattices.graph.label != EPSILON
    if keep.all():
        return lattices
    keep[best_paths(lattices.graph, lattices.costs()).arcs.values] = True
    return replace(lattices, graph=trim(lattices.graph, keep)[0])


def _features(model: Model, lattices: LatticeBatch) -> Floats:
    graph = lattices.graph
    features = np.zeros((len(graph.label), len(INPUT_WEIGHTS)), np.float32)
    for given, (name, scale) in enumerate(lattices.weights.items()):
        features[:, _COLUMNS.get(name, _POSTERIOR)] += np.float32(scale) * graph.features[:, given]
    features[:, _WORDS] = graph.label != EPSILON
    features[:, _UNKNOWN] = _by_label(~model.units.translatable[model.source_vocab.lookup(lattices.vocab.words)])[
        graph.label
    ]
    return features


def _closed(graph: Graph, vocab: Vocab, full_stop: str) -> Graph:
    """A full stop after each path that ends in a word. The vocabulary gains it."""
    stop, finals = vocab.add(full_stop), graph.first_state[1:] - 1
    is_word = _by_label([not is_mark(word) for word in vocab.words])[graph.label]
    # Each lattice gets a new final state, and the old one leads there by the full stop.
    owner = graph.owners()
    is_closed = (graph.next_state == finals[owner]) & ~is_word
    has_arcs = np.diff(graph.arc_offsets) > 0
    added = np.append(0, np.cumsum(has_arcs))
    old_finals = (finals + added[:-1])[has_arcs]
    wider, _ = Graph.from_arcs(
        graph.first_state + added,
        np.append(graph.sources() + added[owner], old_finals),
        np.append(graph.next_state + added[owner] + is_closed, old_finals + 1),
        np.append(graph.label, np.full(len(old_finals), stop)),
        np.pad(graph.features, ((0, len(old_finals)), (0, 0))),
    )
    return trim(wider, np.ones(len(wider.label), np.bool_))[0]
