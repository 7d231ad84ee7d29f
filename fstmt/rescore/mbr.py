"""Lattice MBR with the linear approximation of BLEU (Tromble et al., 2008)."""

import numpy as np

from fstmt.core.arrays import Array, Doubles, Longs
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph
from fstmt.fst.paths import Paths, best_paths
from fstmt.rescore.histories import split_by_history
from fstmt.rescore.posteriors import ngram_posteriors
from fstmt.rescore.settings import MbrSettings

FLOOR = 1e-3  # a 4-gram less probable than this is neither evidence nor a candidate


def risk_graph(graph: Graph, costs: Array, scale: float, floor: float = FLOOR) -> tuple[Graph, Longs]:
    """The lattices with the parts of the risk as features, in the order of `risk_weights`; and each arc's origin."""
    chain = split_by_history(graph, scale * costs, floor)
    columns = [-ngram_posteriors(chain), chain.graph.label != EPSILON, costs[chain.origin]]
    return chain.graph._replace(features=np.column_stack(columns).astype(np.float32)), chain.origin


def risk_weights(settings: MbrSettings) -> Doubles:
    return np.array([*settings.ngrams, settings.length, settings.model])


def least_risk(graph: Graph, costs: Array, settings: MbrSettings, floor: float = FLOOR) -> Paths:
    """Each lattice's path with the highest expected gain. Its cost is that gain, negated."""
    risks, origin = risk_graph(graph, costs, settings.scale, floor)
    paths = best_paths(risks, risks.costs(risk_weights(settings)))
    return paths._replace(arcs=paths.arcs.mapped(origin.astype(np.int32)))
