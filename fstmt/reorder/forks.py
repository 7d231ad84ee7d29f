"""Letting reordering see every branch of a fork.

Reordering and word choice look ahead along a word's best continuation only, so in "brown {dig, dog}" the adjective
could change places with "dig" alone. Giving each branch its own copy of the words before it mends that.
"""

import numpy as np

from fstmt.core.arrays import Longs
from fstmt.core.ragged import concatenate_ranges, lengths_to_offsets, rank_within_groups
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.levels import compute_levels
from fstmt.fst.paths import backward_costs

_LOOK_AHEAD = 2  # words
_CLOSE = 3.0  # a branch that costs this much more than the best is not worth the copies, unless the lattice is a tree
_MOST_ARCS_PER_WORD = 8


def move_forks_earlier(lattices: LatticeBatch) -> tuple[LatticeBatch, Longs]:
    """The same paths, parting up to two words sooner as far as that keeps a lattice small; and each arc's origin."""
    origin = np.arange(len(lattices.graph.label))
    for _ in range(_LOOK_AHEAD):
        graph, parent = _split_forks(lattices)
        lattices, origin = lattices.with_graph(graph, parent), origin[parent]
    return lattices, origin


def _split_forks(lattices: LatticeBatch) -> tuple[Graph, Longs]:
    """Give each close branch of a fork a state of its own, and so its own copy of each arc that leads there."""
    graph, source, owner = lattices.graph, lattices.graph.sources(), lattices.graph.owners()
    fan_in, fan_out = np.bincount(graph.next_state, minlength=graph.states), np.diff(graph.first_arc)
    if not (fan_out > 1).any():
        return graph, np.arange(len(source))
    is_tree = ~np.logical_or.reduceat((fan_in > 1) & (fan_out > 0), graph.first_state[:-1])
    onward = backward_costs(graph, lattices.costs())
    regret = lattices.costs() + onward[graph.next_state] - onward[source]
    rank = rank_within_groups(source, regret)
    is_split = (rank > 0) & (fan_in[source] > 0) & ((regret <= _CLOSE) | is_tree[owner])
    # In a tree, copies add no more than an arc for each branch. Where paths meet again, they multiply.
    arcs_after = np.diff(graph.arc_offsets) + np.bincount(owner, is_split * fan_in[source], graph.size)
    words = compute_levels(graph)[graph.first_state[1:] - 1]
    is_split &= (is_tree | (arcs_after <= _MOST_ARCS_PER_WORD * (words + 1)))[owner]
    copies = 1 + np.bincount(source[is_split], minlength=graph.states)
    first_copy = lengths_to_offsets(copies)
    origin = np.repeat(np.arange(len(source)), copies[graph.next_state])
    next_state = concatenate_ranges(first_copy[graph.next_state], first_copy[graph.next_state + 1])
    arcs = (first_copy[source] + rank * is_split)[origin], next_state, graph.label[origin], graph.features[origin]
    graph, order = Graph.from_arcs(first_copy[graph.first_state], *arcs)
    return graph, origin[order]
