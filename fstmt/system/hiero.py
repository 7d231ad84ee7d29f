"""Running a model's hierarchical rules ahead of the decoder."""

import numpy as np

from fstmt.core.arrays import Floats, Longs
from fstmt.fst.graph import Graph
from fstmt.models.hiero.expand import apply_rules
from fstmt.system.model import Model


def with_rules(model: Model, graph: Graph, names: list[str], choices: Floats) -> tuple[Graph, Longs, list[str], Floats]:
    """The lattices of target runs, their arcs' origins, their features' names, and what is left of the choice costs.

    The lattices are pruned under the model's weights.
    """
    assert model.hiero
    costs, run_costs = graph.costs(model.weights_of(names)), model.network.unit_costs[model.hiero.units, 1]
    graph, origin = apply_rules(model.hiero, graph, costs, choices, run_costs, model.weights)
    return graph, origin, [*names, *model.hiero.weights], np.zeros_like(choices)
