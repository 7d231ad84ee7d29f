"""Sentences that have been composed with the units, the target grammars and the constraints, as pynini machines.

Composing a rewriting grammar last would pair every path of the scored lattice with many of its own. So each sentence is
an acceptor of *steps*, each of which is a unit together with what is finally written for it.
"""

from typing import Any

import numpy as np

from fstmt.cascade.constrained.guide import Guide
from fstmt.cascade.pynini_cascade import PyniniCascade
from fstmt.core.ragged import Ragged, intern_parallel_rows
from fstmt.fst.transducers import acceptor, only_final, rewrites, singles


class Steps:
    """The steps of an unpruned guide, numbered from 1."""

    def __init__(self, guide: Guide, cascade: PyniniCascade) -> None:
        self._guide, self._options = guide, guide.list_exact_options()
        units = cascade.number_units(self._options.units, self._options.graph.label)
        tuples = Ragged.concatenate([Ragged.from_rows([[]]), cascade.unit_tuples]).take(units)
        words = guide.lattices.moves.words.take(guide.moves)
        self._numbers, firsts = intern_parallel_rows(tuples, words)
        self._tuples, self._words, self.count = tuples.take(firsts), words.take(firsts), len(firsts)

    def build_sentence(self, sentence: int) -> Any:
        """Its paths bear every cost but those of the machines. There are none if it cannot meet the constraints."""
        graph, arcs = self._options.graph.take(np.array([sentence]))
        final_cost = only_final(graph.states, -1 if sentence in self._guide.rejections else graph.states - 1)
        return acceptor(
            final_cost, graph.sources(), graph.next_state, self._numbers[arcs] + 1, self._options.costs[arcs]
        )

    def build_to_tuples(self) -> Any:
        return rewrites(singles(np.arange(self.count) + 1), self._tuples)

    def build_to_words(self) -> Any:
        return rewrites(singles(np.arange(self.count) + 1), self._words)
