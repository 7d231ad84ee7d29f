"""Pruning the orders of a lattice. It has been pruned already, so none of its words may be lost here."""

import numpy as np

from fstmt.core.arrays import Floats, Longs
from fstmt.core.ragged import rank_within_groups
from fstmt.fst.arc_context import Context
from fstmt.fst.build import trim
from fstmt.fst.graph import Graph
from fstmt.fst.pruning import compute_regrets

_REGRET_SCALE = 0.5
_LARGEST_SHARE = 0.55  # of the beam; more than half, so that two of the unlikeliest words do not fit in it together
_CLOSE_RIVALS = 4  # of a state's arcs; the others count as the unlikeliest, or a wide fork would take quadratic time
_ROUNDING = 1e-4


def soften_regrets(graph: Graph, context: Context, beam: float) -> Floats:
    """Smaller regrets, with which the best path through an arc leaves nearly half of the beam for its orders."""
    through_arc = compute_regrets(graph, context.regret)
    through_source = through_arc - context.regret
    through_arc[rank_within_groups(graph.sources(), context.regret) >= _CLOSE_RIVALS] = np.inf
    after, before = np.minimum(_REGRET_SCALE * np.array([through_arc, through_source]), _LARGEST_SHARE * beam)
    return (after - before).astype(np.float32)


def prune_keeping_words(orders: Graph, costs: Floats, origin: Longs, beam: float) -> tuple[Graph, Longs]:
    """Like `prune`, but a lattice's beam is widened until each input arc, as `origin` has them, keeps an order."""
    regret, owner = compute_regrets(orders, costs).astype(np.float32), orders.owners()
    least, beams = np.full(origin.max(initial=0) + 1, np.inf, np.float32), np.full(orders.size, beam, np.float32)
    np.minimum.at(least, origin, regret)
    np.maximum.at(beams, owner, least[origin])
    return trim(orders, regret <= beams[owner] + _ROUNDING)
