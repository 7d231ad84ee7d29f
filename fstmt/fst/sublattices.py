"""Cutting pieces out of lattices."""

import numpy as np

from fstmt.core.arrays import Array, Longs
from fstmt.core.ragged import concatenate_ranges, lengths_to_offsets
from fstmt.fst.build import trim
from fstmt.fst.graph import Graph


def extract_sublattices(graph: Graph, starts: Array, finals: Array) -> tuple[Graph, Longs]:
    """A lattice of all the paths from each of `starts` to the matching one of `finals`, and each arc's origin.

    The pieces may overlap. Each must have a path.
    """
    first_state = lengths_to_offsets(finals - starts + 1)
    states = concatenate_ranges(starts, finals + 1)
    arcs = concatenate_ranges(graph.first_arc[states], graph.first_arc[states + 1])
    source = np.repeat(np.arange(len(states)), graph.first_arc[states + 1] - graph.first_arc[states])
    piece = np.searchsorted(first_state, source, "right") - 1
    inside = graph.next_state[arcs] <= finals[piece]
    arcs, shift = arcs[inside], (first_state[:-1] - starts)[piece[inside]]
    pieces, order = Graph.from_arcs(
        first_state, source[inside], graph.next_state[arcs] + shift, graph.label[arcs], graph.features[arcs]
    )
    trimmed, kept = trim(pieces, np.ones(len(arcs), np.bool_))
    return trimmed, arcs[order[kept]]
