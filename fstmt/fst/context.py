"""The words around each arc. In a sentence they are certain; in a lattice, the likeliest neighbours stand in."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles, Floats, Ints
from fstmt.core.jit import inline, kernel
from fstmt.core.vocab import END, START, UNKNOWN
from fstmt.fst.graph import Graph
from fstmt.fst.paths import backward_costs, forward_costs

NO_ARC = -1
REACH = 3  # words on either side
HERE = REACH


class WordFeatures(NamedTuple):
    """What context models see of each word id. Rare words look unknown, so that unknown ones are learned from."""

    word: Ints
    word_class: Ints


class Context(NamedTuple):
    words: Ints  # a row for each arc, with its own word in column HERE; then one row for the start of a sentence
    classes: Ints
    best_in: Ints  # for each state, the arc by which it is best reached, or NO_ARC
    best_out: Ints
    regret: Floats  # for each arc, how much worse it is than its state's best way on


def context_of(graph: Graph, costs: Floats, features: WordFeatures) -> Context:
    return _gather(graph, graph.sources(), costs, forward_costs(graph, costs), backward_costs(graph, costs), features)


@kernel
def _gather(
    graph: Graph, source: Ints, costs: Floats, forward: Doubles, backward: Doubles, features: WordFeatures
) -> Context:
    arcs = len(source)
    best_in, best_out = np.full(len(forward), NO_ARC, np.int32), np.full(len(forward), NO_ARC, np.int32)
    regret = np.empty(arcs, np.float32)
    for arc in range(arcs):
        here, there = source[arc], graph.next_state[arc]
        regret[arc] = costs[arc] + backward[there] - backward[here]
        if best_out[here] == NO_ARC or regret[arc] < regret[best_out[here]]:
            best_out[here] = arc
        rival = best_in[there]
        if rival == NO_ARC or forward[here] + costs[arc] < forward[source[rival]] + costs[rival]:
            best_in[there] = arc
    shape = (arcs + 1, 2 * REACH + 1)
    context = Context(np.full(shape, START, np.int32), np.full(shape, START, np.int32), best_in, best_out, regret)
    for arc in range(arcs):
        before = after = arc
        _describe(context, arc, HERE, graph.label[arc], features)
        for distance in range(1, REACH + 1):
            before = NO_ARC if before == NO_ARC else best_in[source[before]]
            after = NO_ARC if after == NO_ARC else best_out[graph.next_state[after]]
            _describe(context, arc, HERE - distance, START if before == NO_ARC else graph.label[before], features)
            _describe(context, arc, HERE + distance, END if after == NO_ARC else graph.label[after], features)
    return context


@inline
def _describe(context: Context, arc: int, column: int, label: int, features: WordFeatures) -> None:
    known = label if label >= 0 else UNKNOWN
    context.words[arc, column], context.classes[arc, column] = features.word[known], features.word_class[known]
