"""The constraint that a line with a word in it does not come out without one. Only a line that did gets it."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.contracts import StoredMachine
from fstmt.cascade.links import sort_by_position
from fstmt.cascade.model import Model, Position
from fstmt.cascade.results import Result
from fstmt.core.vocab import END, FIRST_WORD, UNKNOWN
from fstmt.fst.acceptors import build_acceptor
from fstmt.fst.machine import NO_STATE
from fstmt.fst.paths import backward_costs, best_paths
from fstmt.search.decoder import SearchSettings
from fstmt.search.network import Scorer

has_word = re.compile(r"[^\W_]").search
_WORD, _MARK = FIRST_WORD, FIRST_WORD + 1
_SEARCH = SearchSettings(beam=1000.0, expansions=200)


class WordRequired(StoredMachine):
    """Rejects the sentences that have no word."""

    position = Position.CONSTRAINT


def find_wordless(batch: Batch, results: Sequence[Result]) -> list[int]:
    """The inputs that have a word while their results have none, though no constraint rejected them."""
    wordless = (index for index, result in enumerate(results) if not (has_word(result.text) or result.is_rejected))
    return [index for index in wordless if _must_have_word(batch.take([index]))]


def copy_input(one: Batch) -> str:
    """A batch's one input as text: the line, or the best path of the lattice."""
    arcs = sort_by_position(one, best_paths(one.lattices.graph, one.lattices.costs()).arcs.values)
    return (one.lines[0] or " ".join(one.get_words(arcs))).strip()


def _must_have_word(one: Batch) -> bool:
    """Whether every path of a batch's one input has a word to translate. Speech may have a path of silence."""
    is_word = np.array(list(map(bool, map(has_word, one.get_words()))), np.bool_) & ~one.find_forced_arcs()
    return bool(backward_costs(one.lattices.graph, is_word.astype(np.float32))[0] > 0)


def require_word(model: Model) -> Model:
    """The model with an acceptor of the sentences that have a word, and a search wide enough to find one."""
    labels = np.array([_WORD if has_word(word) else _MARK for word in model.target_vocab.spellings], np.int32)
    labels[UNKNOWN] = _WORD
    before_word = {(0, END): (0, np.inf), (0, _WORD): (1, 0.0), (0, _MARK): (0, 0.0)}
    after_word = {(1, label): (1, 0.0) for label in (END, _WORD, _MARK)}
    scorer = Scorer(
        "the need for at least one word", "words", build_acceptor(before_word | after_word, [NO_STATE] * 2), labels
    )
    return replace(model.with_component(WordRequired(scorer)), search=_SEARCH)
