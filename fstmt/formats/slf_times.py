"""Word times as SLF holds them: a word lasts from the time of its link's first node to that of its second."""

import numpy as np

from fstmt.core.arrays import Doubles
from fstmt.fst.graph import Graph


def time_nodes(graph: Graph, times: Doubles) -> tuple[list[float], list[tuple[int, int]]]:
    """Each node's time, and the two nodes of each link.

    The states and the arcs come first. A word that starts or ends at another time than its state gets a further node,
    which a further link without a word joins to that state.
    """
    times, (leaving, entering) = times.round(3), np.full((2, graph.states), np.nan)
    np.fmin.at(leaving, graph.sources(), times[:, 0])
    np.fmax.at(entering, graph.next_state, times[:, 1])
    of_state = np.where(np.isnan(leaving), entering, leaving)
    of_state = np.where(np.isnan(of_state), np.nan_to_num(np.fmax.accumulate(of_state)), of_state).tolist()
    added: dict[tuple[int, float, bool], int] = {}

    def find_node(state: int, time: float, is_start: bool) -> int:
        if np.isnan(time) or time == of_state[state]:
            return state
        return added.setdefault((state, time, is_start), graph.states + len(added))

    arcs = zip(graph.sources().tolist(), graph.next_state.tolist(), times.tolist(), strict=True)
    links = [(find_node(source, start, True), find_node(target, end, False)) for source, target, (start, end) in arcs]
    links += [(state, node) if is_start else (node, state) for (state, _, is_start), node in added.items()]
    return [*of_state, *(time for _, time, _ in added)], links
