"""Cutting long lattices into pieces that are parsed separately, so that no chart is large."""

import numpy as np

from fstmt.core.arrays import Longs
from fstmt.fst.graph import Graph

PIECE_STATES = 200


def split_lattices(graph: Graph) -> tuple[Graph, Longs]:
    """Split lattices about every PIECE_STATES states, at states that every path visits. Arcs keep their numbers.

    Also returns the indices of the pieces that end at a split, for `join_lattices`.
    """
    states, sizes = np.arange(graph.states), np.diff(graph.first_state)
    start, final = np.repeat(graph.first_state[:-1], sizes), np.repeat(graph.first_state[1:] - 1, sizes)
    reach = np.maximum.accumulate(np.append(0, graph.next_state))[graph.first_arc[:-1]]
    shared = np.flatnonzero((reach == states) & (states - start >= PIECE_STATES) & (states < final))
    cuts = shared[np.unique(shared - (shared - start[shared]) % PIECE_STATES, return_index=True)[1]]
    new_starts = cuts + np.arange(1, len(cuts) + 1)
    first_state = np.union1d(graph.first_state + np.searchsorted(cuts, graph.first_state), new_starts)
    pieces = graph._replace(
        first_state=first_state,
        first_arc=np.insert(graph.first_arc, cuts, graph.first_arc[cuts]),
        next_state=(graph.next_state + np.searchsorted(cuts, graph.next_state)).astype(np.int32),
    )
    return pieces, np.searchsorted(first_state, new_starts) - 1


def join_lattices(pieces: Graph, unfinished: Longs) -> Graph:
    """Undo `split_lattices`: the final state of each `unfinished` piece becomes the start of the next."""
    seams, first_state = pieces.first_state[unfinished + 1] - 1, np.delete(pieces.first_state, unfinished + 1)
    return pieces._replace(
        first_state=first_state - np.searchsorted(seams, first_state),
        first_arc=np.delete(pieces.first_arc, seams),
        next_state=(pieces.next_state - np.searchsorted(seams, pieces.next_state)).astype(np.int32),
    )
