"""Making sure that a line with a word in it does not come out without one."""

import re
from dataclasses import replace

import numpy as np

from fstmt.core.vocab import END, FIRST_WORD, UNKNOWN
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs
from fstmt.fst.paths import backward_costs
from fstmt.search.decoder import SearchSettings
from fstmt.search.network import Scorer
from fstmt.system.model import Model

has_word = re.compile(r"[^\W_]").search
_WORD, _MARK = FIRST_WORD, FIRST_WORD + 1
_SEARCH = SearchSettings(beam=1000.0, expansions=200)


def may_be_silent(lattices: LatticeBatch) -> bool:
    """Whether the first lattice has a path with no word, as speech has where the recogniser heard nothing."""
    is_word = np.array([False] * FIRST_WORD + [bool(has_word(word)) for word in lattices.vocab.words], np.float32)
    return bool(backward_costs(lattices.graph, is_word[lattices.graph.label])[0] == 0)


def require_word(model: Model) -> Model:
    """The model with an acceptor of the sentences that have a word, and a search wide enough to find one."""
    labels = np.array([_WORD if has_word(word) else _MARK for word in model.target_vocab.spellings], np.int32)
    labels[UNKNOWN] = _WORD
    arcs = np.array([(0, END, 0), (0, _WORD, 1), (0, _MARK, 0), (1, END, 1), (1, _WORD, 1), (1, _MARK, 1)], np.int32)
    costs = np.array([np.inf, 0, 0, 0, 0, 0], np.float32)
    no_failures = np.full(2, NO_STATE, np.int32), np.zeros(2, np.float32)
    source, label, next_state = np.ascontiguousarray(arcs.T)
    acceptor = Fst.from_arcs(MachineArcs(source, label, next_state, costs, *no_failures, 0))
    scorers = [*model.scorers, Scorer("has-word", "words", acceptor, labels)]
    return replace(model, scorers=scorers, weights=model.weights | {"has-word": 1.0}, search=_SEARCH)
