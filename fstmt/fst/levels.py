"""The level of each state: its depth in the lattice."""

import numpy as np

from fstmt.core.arrays import Ints
from fstmt.fst.graph import Graph
from fstmt.fst.paths import forward_costs


def compute_levels(graph: Graph) -> Ints:
    """The length of the longest path to each state, so that every arc leads to a higher level."""
    return -forward_costs(graph, np.full(len(graph.label), -1, np.float32)).astype(np.int32)
