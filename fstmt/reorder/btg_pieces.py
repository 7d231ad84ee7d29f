"""Choosing the runs of arcs that the BTG parser reads as sentences."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Bools, Ints, Longs
from fstmt.core.hash_table import intern_rows
from fstmt.core.jit import ensure_capacity, kernel
from fstmt.core.ragged import Ragged
from fstmt.fst.arc_context import CENTRE, Context
from fstmt.fst.graph import Graph
from fstmt.fst.levels import compute_levels
from fstmt.fst.paths import best_paths, nbest
from fstmt.fst.pruning import compute_regrets
from fstmt.reorder.btg_parser import MAX_PIECE, BtgParser


class Pieces(NamedTuple):
    """Runs of arcs that are parsed separately, and the nodes at which their orders may be joined.

    The nodes are the states of the input graph, so every arc leads to a later one.
    """

    arcs: Ragged  # a row for each piece, lattice by lattice
    before: Longs  # for each value of `arcs`, the node that it leaves
    after: Longs
    first_node: Longs  # for each lattice, and then the number of nodes

    def split(self, words: int) -> Iterator["Pieces"]:
        """Groups of whole lattices whose pieces have about so many words. Each numbers its nodes from 0."""
        owner = np.searchsorted(self.first_node, self.before[self.arcs.offsets[:-1]], "right") - 1
        first_piece = np.searchsorted(owner, np.arange(len(self.first_node)))
        first_word = self.arcs.offsets[first_piece]
        cuts = np.flatnonzero(np.diff(first_word[:-1] // words)) + 1
        for start, stop in pairwise([0, *cuts.tolist(), len(first_word) - 1]):
            own, shift = slice(first_word[start], first_word[stop]), self.first_node[start]
            nodes = self.before[own], self.after[own], self.first_node[start : stop + 1]
            yield Pieces(self.arcs.slice(first_piece[start], first_piece[stop]), *(each - shift for each in nodes))


def cover_lattices(graph: Graph, context: Context, parser: BtgParser) -> Pieces:
    """Pieces that hold every arc, each as a part of the best sentence through it.

    An arc adds at most one piece, of at most MAX_PIECE words, so parsing takes time linear in the number of arcs.
    """
    source, is_break = graph.sources(), _find_breaks(graph, context, parser)
    likeliest_first = np.lexsort((compute_regrets(graph, context.regret), graph.owners()))
    lengths, arcs = _cover_arcs(likeliest_first, source, graph.next_state, context.best_in, context.best_out, is_break)
    return _between_states(Ragged.from_lengths(lengths[lengths > 0], arcs), graph)


def _find_breaks(graph: Graph, context: Context, parser: BtgParser) -> Bools:
    """The states at which pieces end: where the parser would split the best path, and level with that on the others."""
    source, best = graph.sources(), best_paths(graph, context.regret).arcs
    # Each lattice's levels are numbered from its first state, so that no two lattices share one.
    level = compute_levels(graph) + np.repeat(graph.first_state[:-1], np.diff(graph.first_state))
    openers = best.values[parser.split_into_pieces(best.mapped(context.words[:, CENTRE]))[:-1]]
    cuts = np.union1d(graph.first_state[:-1], level[source[openers]])
    # Another path may have more words between two cuts than the best one has, and more than the parser can take.
    band = level - (level - cuts[np.searchsorted(cuts, level, "right") - 1]) % MAX_PIECE
    is_break = np.zeros(graph.states, np.bool_)
    is_break[graph.next_state[band[source] != band[graph.next_state]]] = True
    is_break[graph.first_state[:-1]] = is_break[graph.first_state[1:] - 1] = True
    return is_break


@kernel
def _cover_arcs(
    wanted: Longs, source: Ints, next_state: Ints, best_in: Ints, best_out: Ints, is_break: Bools
) -> tuple[Longs, Ints]:
    """For each wanted arc in turn, the best path through it from break to break, unless an earlier path holds it.

    Returns the paths' lengths, which are 0 for the arcs that need none, and their arcs.
    """
    lengths, is_covered = np.zeros(len(wanted), np.int64), np.zeros(len(source), np.bool_)
    arcs, count = np.empty(MAX_PIECE, np.int32), 0
    for turn in range(len(wanted)):
        if is_covered[wanted[turn]]:
            continue
        arcs, first = ensure_capacity(arcs, count + MAX_PIECE), count
        arcs[count], count = wanted[turn], count + 1
        while not is_break[source[arcs[count - 1]]]:
            arcs[count], count = best_in[source[arcs[count - 1]]], count + 1
        for step in range((count - first) // 2):  # those were found backwards
            arcs[first + step], arcs[count - 1 - step] = arcs[count - 1 - step], arcs[first + step]
        while not is_break[next_state[arcs[count - 1]]]:
            arcs[count], count = best_out[next_state[arcs[count - 1]]], count + 1
        for place in range(first, count):
            is_covered[arcs[place]] = True
        lengths[turn] = count - first
    return lengths, arcs[:count]


def split_readings(graph: Graph, context: Context, parser: BtgParser, readings: int) -> Pieces:
    """The distinct pieces of each line's best few readings."""
    best = nbest(graph, context.regret, readings).arcs
    pieces = Ragged(parser.split_into_pieces(best.mapped(context.words[:, CENTRE])), best.values)
    return _between_states(pieces.take(intern_rows(*pieces)[1]), graph)


def _between_states(arcs: Ragged, graph: Graph) -> Pieces:
    before, after = graph.sources()[arcs.values], graph.next_state[arcs.values]
    return Pieces(arcs, before.astype(np.int64), after.astype(np.int64), graph.first_state)
