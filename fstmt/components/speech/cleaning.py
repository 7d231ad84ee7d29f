"""The first steps for a recogniser's lattices: their vocabulary, their case, a language model, and silence."""

from dataclasses import replace
from itertools import compress

import numpy as np

from fstmt.components.speech.spelling import flag_words, is_mark
from fstmt.core.vocab import EPSILON, FIRST_WORD, Vocab
from fstmt.fst.build import trim
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.machine import Fst
from fstmt.fst.paths import best_paths

_LM_BEAM = 2.0  # times the beam: the LM may prefer a path that the recogniser scores badly
_LM_HISTORIES = 8  # for each state


def drop_unused_words(lattices: LatticeBatch) -> LatticeBatch:
    """The lattices with only their own words in the vocabulary. One taken from a batch has those of the whole batch."""
    is_used = np.bincount(lattices.graph.label, minlength=len(lattices.vocab)) > 0
    is_used[:FIRST_WORD] = True
    vocab = Vocab(compress(lattices.vocab.words, is_used[FIRST_WORD:].tolist()))
    label = (np.cumsum(is_used, dtype=np.int32) - 1)[lattices.graph.label]
    return replace(lattices, graph=lattices.graph._replace(label=label), vocab=vocab)


def lowercase_if_all_caps(lattices: LatticeBatch) -> LatticeBatch:
    """The batch, with each lattice that has no lower-case letter put in lower case."""
    graph, words = lattices.graph, lattices.vocab.words
    if not any(map(str.isupper, words)):
        return lattices
    owner = graph.owners()
    has_lower = flag_words(lattices.vocab, lambda word: word != word.upper())[graph.label]
    is_upper = np.bincount(owner[has_lower], minlength=graph.size) == 0
    lowered = [word.replace("İ", "i").lower() for word in words]
    vocab = Vocab([*words, *lowered])
    to_lower = np.append(np.arange(FIRST_WORD, dtype=np.int32), vocab.lookup(lowered))
    label = np.where(is_upper[owner], to_lower[graph.label], graph.label)
    return replace(lattices, graph=graph._replace(label=label), vocab=vocab)


def add_source_lm(lattices: LatticeBatch, lm: Fst, scale: float, beam: float, source_vocab: Vocab) -> LatticeBatch:
    """The lattices composed with the source language model, whose cost is the feature `source-lm`. It skips marks."""
    from fstmt.fst.compose import compose

    labels = lattices.vocab.ids_in(source_vocab)
    labels[flag_words(lattices.vocab, is_mark)] = EPSILON
    graph, origin = compose(lattices.graph, lattices.costs(), lm, labels, scale, _LM_BEAM * beam, _LM_HISTORIES)
    return replace(lattices.with_graph(graph, origin), weights=lattices.weights | {"source-lm": scale})


def drop_unlikely_silence(lattices: LatticeBatch) -> LatticeBatch:
    """The lattices without the empty sentence, unless that is the best path. Being free to translate, it would win."""
    keep = lattices.graph.label != EPSILON
    if keep.all():
        return lattices
    keep[best_paths(lattices.graph, lattices.costs()).arcs.values] = True
    return lattices.with_graph(*trim(lattices.graph, keep))
