"""Arc posteriors and forward-backward pruning of lattices."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge

from fstmt.core.arrays import Array, Doubles, Longs
from fstmt.core.ragged import Ragged
from fstmt.fst.build import trim
from fstmt.fst.epsilons import remove_epsilons
from fstmt.fst.graph import Graph
from fstmt.fst.paths import backward_costs, best_paths, forward_costs, path_labels

_ROUNDING = 1e-6
_FIRST_PASS_FACTOR = 8  # pruning before epsilon removal keeps this many times the budget, as arcs then merge


@dataclass(frozen=True)
class Budget:
    """How much of a recogniser's lattice to keep."""

    beam: Annotated[float, Ge(0)] = 12.0  # in nats, above the best path
    arcs_per_word: Annotated[int, Ge(1)] = 20  # for each word of the best path, and one more


def compute_regrets(graph: Graph, costs: Array, log_semiring: bool = False) -> Doubles:
    """Each arc's regret: the cost of the best path through it, less that of the lattice's best path.

    With `log_semiring`, it is -ln of the arc's posterior.
    """
    costs = np.asarray(costs, np.float32)
    forward, backward = forward_costs(graph, costs, log_semiring), backward_costs(graph, costs, log_semiring)
    totals = np.repeat(backward[graph.first_state[:-1]], np.diff(graph.arc_offsets))
    return np.maximum(forward[graph.sources()] + costs + backward[graph.next_state] - totals, 0)


def posteriors(graph: Graph, costs: Array) -> Doubles:
    """The probability that a path uses each arc."""
    return np.exp(-compute_regrets(graph, costs, log_semiring=True))


def prune(graph: Graph, costs: Array, beam: float = np.inf, max_arcs: Array | int | None = None) -> tuple[Graph, Longs]:
    """Keep the arcs of paths within `beam` of the best. Returns the graph and each arc's origin.

    `max_arcs`, one number or one for each lattice, further keeps only the arcs with the least regret. The best path
    always stays whole.
    """
    regret = compute_regrets(graph, costs)
    best = best_paths(graph, costs).arcs.values
    regret[best] = -1
    keep = regret <= beam + _ROUNDING
    if max_arcs is not None:
        candidates = Ragged(graph.arc_offsets, np.arange(len(regret), dtype=np.int32)).filtered(keep)
        over_limit = candidates.lengths > max_arcs
        allowed, candidates = np.broadcast_to(max_arcs, graph.size)[over_limit], candidates.take(over_limit)
        owner = candidates.owners()
        ranked = candidates.values[np.lexsort((regret[candidates.values], owner))]
        keep[ranked[np.arange(len(owner)) - candidates.offsets[owner] >= allowed[owner]]] = False
        keep[best] = True
    return trim(graph, keep)


def simplify(graph: Graph, weights: Array, budget: Budget) -> tuple[Graph, Longs]:
    """Prune a recogniser's lattices to the budget and remove epsilons. Returns the graph and each arc's origin."""
    costs = graph.costs(weights)
    best = best_paths(graph, costs)
    max_arcs = budget.arcs_per_word * (path_labels(graph, best).lengths + 1)
    graph, origin = prune(
        graph, costs, budget.beam, _FIRST_PASS_FACTOR * budget.arcs_per_word * (best.arcs.lengths + 1)
    )
    graph, kept = remove_epsilons(graph, costs[origin])
    origin = origin[kept]
    graph, kept = prune(graph, graph.costs(weights), budget.beam, max_arcs)
    return graph, origin[kept]
