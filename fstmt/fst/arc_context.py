"""The window of words around each arc, which context models read.

In a lattice, an arc's neighbours are taken from the best path through it.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles, Floats, Ints
from fstmt.core.invariants import check_indices, check_lengths
from fstmt.core.jit import inline, kernel
from fstmt.core.vocab import END, START, UNKNOWN
from fstmt.fst.graph import Graph
from fstmt.fst.paths import backward_costs, forward_costs

NO_ARC = -1
CONTEXT_WIDTH = 3  # words on either side
CENTRE = CONTEXT_WIDTH


class WordFeatures(NamedTuple):
    """For each word id, the word and class that context models see.

    Rare words map to UNKNOWN, so that training has examples of unknown words.
    """

    word: Ints
    word_class: Ints

    def check_invariants(self) -> None:
        check_lengths(len(self.word), word_class=self.word_class)
        check_indices(len(self.word), word=self.word)
        check_indices(2**31, word_class=self.word_class)


class Context(NamedTuple):
    """The words and classes around each arc of a graph, and the best arcs into and out of each state."""

    words: Ints  # a row for each arc, with its own word in column CENTRE; then one row for the start of a sentence
    classes: Ints
    best_in: Ints  # for each state, the arc by which it is best reached, or NO_ARC
    best_out: Ints
    regret: Floats  # for each arc, how much more it costs to finish by it than by the best arc from its state


def compute_context(graph: Graph, costs: Floats, features: WordFeatures) -> Context:
    """The Context of every arc, with neighbours chosen by `costs`. Windows are padded with START and END."""
    return _fill_context(
        graph, graph.sources(), costs, forward_costs(graph, costs), backward_costs(graph, costs), features
    )


@kernel
def _fill_context(
    graph: Graph, source: Ints, costs: Floats, forward: Doubles, backward: Doubles, features: WordFeatures
) -> Context:
    """Find each state's best arcs in and out, and follow them to fill each arc's window."""
    arcs = len(source)
    best_in, best_out = np.full(len(forward), NO_ARC, np.int32), np.full(len(forward), NO_ARC, np.int32)
    regret = np.empty(arcs, np.float32)
    for arc in range(arcs):
        state, next_state = source[arc], graph.next_state[arc]
        regret[arc] = costs[arc] + backward[next_state] - backward[state]
        if best_out[state] == NO_ARC or regret[arc] < regret[best_out[state]]:
            best_out[state] = arc
        best_so_far = best_in[next_state]
        if best_so_far == NO_ARC or forward[state] + costs[arc] < forward[source[best_so_far]] + costs[best_so_far]:
            best_in[next_state] = arc
    shape = (arcs + 1, 2 * CONTEXT_WIDTH + 1)
    context = Context(np.full(shape, START, np.int32), np.full(shape, START, np.int32), best_in, best_out, regret)
    for arc in range(arcs):
        before = after = arc
        _set_window_word(context, arc, CENTRE, graph.label[arc], features)
        for distance in range(1, CONTEXT_WIDTH + 1):
            before = NO_ARC if before == NO_ARC else best_in[source[before]]
            after = NO_ARC if after == NO_ARC else best_out[graph.next_state[after]]
            _set_window_word(
                context, arc, CENTRE - distance, START if before == NO_ARC else graph.label[before], features
            )
            _set_window_word(context, arc, CENTRE + distance, END if after == NO_ARC else graph.label[after], features)
    return context


@inline
def _set_window_word(context: Context, arc: int, column: int, label: int, features: WordFeatures) -> None:
    """Put a label's word and class in one column of an arc's window. A negative label counts as UNKNOWN."""
    known = label if label >= 0 else UNKNOWN
    context.words[arc, column], context.classes[arc, column] = features.word[known], features.word_class[known]
