"""Lattice MBR with the linear approximation of BLEU (Tromble et al., 2008)."""

import numpy as np

from fstmt.core.arrays import Array, Doubles, Longs
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph
from fstmt.fst.paths import Paths, best_paths
from fstmt.rescore.history_expansion import split_by_history
from fstmt.rescore.ngram_posteriors import compute_ngram_posteriors
from fstmt.rescore.settings import MbrSettings

MIN_POSTERIOR = 1e-3  # a 4-gram less probable than this is pruned from both the evidence and the hypothesis space


def build_risk_graph(graph: Graph, costs: Array, scale: float, floor: float = MIN_POSTERIOR) -> tuple[Graph, Longs]:
    """Expand lattices so that the linear risk is a sum over arcs. Returns the graph and each arc's origin.

    The features are the negated 1- to 4-gram posteriors, the word count and the model's cost.
    """
    expanded = split_by_history(graph, scale * costs, floor)
    columns = [-compute_ngram_posteriors(expanded), expanded.graph.label != EPSILON, costs[expanded.origin]]
    return expanded.graph._replace(features=np.column_stack(columns).astype(np.float32)), expanded.origin


def get_risk_weights(settings: MbrSettings) -> Doubles:
    """The weights for the features of `build_risk_graph`."""
    return np.array([*settings.ngrams, settings.length, settings.model])


def find_mbr_paths(graph: Graph, costs: Array, settings: MbrSettings, floor: float = MIN_POSTERIOR) -> Paths:
    """Each lattice's path with the least risk. Its cost is the negated expected gain."""
    risks, origin = build_risk_graph(graph, costs, settings.scale, floor)
    paths = best_paths(risks, risks.costs(get_risk_weights(settings)))
    return paths._replace(arcs=paths.arcs.mapped(origin.astype(np.int32)))
