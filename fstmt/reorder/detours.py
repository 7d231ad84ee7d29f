"""Looking ahead along every branch of a lattice, in the search for word orders.

A route is the best path from a word, except for at most one other arc, its detour. So each arc can change places with
the words before it, without the search having to list the exponentially many paths through a window.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Ints, Longs, long
from fstmt.core.jit import inline
from fstmt.core.ragged import lengths_to_offsets
from fstmt.fst.arc_context import NO_ARC, Context
from fstmt.fst.graph import Graph


class Route(NamedTuple):
    """The path along which a search state looks ahead."""

    first_arc: int  # the first untranslated word
    detour: int  # NO_ARC if there is none
    nearest: int  # the lowest offset to move to; a move that stops short of a new detour belongs to the plain route
    regret: float  # of those two arcs, unless the state has paid for them already


@inline
def find_next_route(
    graph: Graph, context: Context, window: int, covered: int, route: Route, regret: float, slack: float
) -> Route:
    """The route after `route` from the same word, whose own `regret` is given. Its `first_arc` is NO_ARC at the end.

    A detour must fit in the `slack`, and start beyond all the offsets that are `covered`.
    """
    best = route.first_arc
    for offset in range(1, window if regret <= slack else 0):
        node = graph.next_state[best]
        best = long(context.best_out[node])
        if best == NO_ARC:
            break
        if covered >> offset == 0:
            # Arcs are numbered in the order of their states, so those up to the last detour have had their turn.
            for arc in range(max(graph.first_arc[node], route.detour + 1), graph.first_arc[node + 1]):
                if arc != best and regret + context.regret[arc] <= slack:
                    return Route(route.first_arc, arc, offset, regret + context.regret[arc])
    return Route(long(NO_ARC), long(NO_ARC), long(0), 0.0)


def count_rivals(graph: Graph, level: Ints, window: int) -> Longs:
    """For each level, how many arcs start within `window` levels of it, besides one at each.

    Each lattice's levels are counted from its first state.
    """
    sizes, here = np.diff(graph.first_state), np.arange(graph.states)
    start, end = np.repeat(graph.first_state[:-1], sizes), np.repeat(graph.first_state[1:], sizes)
    arcs_at = np.bincount((start + level)[graph.sources()], minlength=graph.states)
    rivals_before = lengths_to_offsets(np.maximum(arcs_at - 1, 0))
    return rivals_before[np.minimum(here + window, end)] - rivals_before[np.maximum(here - window, start)]
