"""Converting a parse chart into a recursive transition network (RTN).

Each cell has a prefix tree of its rules' target sides. An edge writes a run of words, or calls the cell that fills a
gap. Rules share their prefixes, so the choice between them is put off until their words differ.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Ints, Longs
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.ragged import lengths_to_offsets
from fstmt.core.vocab import EPSILON
from fstmt.models.hiero.parse import NONE, RuleChart

RETURN = -1  # in place of a next node


class TransitionNetwork(NamedTuple):
    """The RTN's edges, by node and best first. The input's states are the first nodes, and the cells the next."""

    first_edge: Longs
    next_node: Ints
    callee: Ints  # the node that the edge calls, or NONE
    regret: Array  # float32: how much worse than its node's best edge


class EdgeInfo(NamedTuple):
    """For each edge of the network, the run that it writes and the rule application that it belongs to."""

    label: Ints
    application: Ints  # the cheapest rule application that takes this edge; NONE for glue
    completes: Array  # whether it is the last edge of that application


def build_transition_network(chart: RuleChart) -> tuple[TransitionNetwork, EdgeInfo]:
    """Build the network: glue edges between the input's states, then all cells' prefix trees, one depth at a time."""
    applications, glue, first_cell = chart.applications, chart.glue, chart.glue.states
    order = np.argsort(applications.cost, kind="stable")
    runs, children = applications.runs.take(order, 0), applications.children.take(order, 0)
    symbols = np.stack([runs[:, 0], children[:, 0], runs[:, 1], children[:, 1], runs[:, 2]])
    present = symbols != np.array([EPSILON, NONE, EPSILON, NONE, EPSILON])[:, None]
    present[0] |= ~present.any(0)
    last = len(symbols) - 1 - present[::-1].argmax(0)
    node, nodes, best = (
        first_cell + applications.cell[order],
        first_cell + len(chart.inside),
        chart.inside[applications.cell[order]],
    )
    live = np.flatnonzero(np.bincount(applications.cell, minlength=len(chart.inside))[glue.label])
    nothing = np.full(len(live), NONE)
    calls = first_cell + glue.label[live]
    parts = [(glue.sources()[live], glue.next_state[live], calls, chart.glue_regret[live], 0 * nothing, nothing)]
    for place, symbol in enumerate(symbols):
        active = np.flatnonzero(present[place])
        ends = last[active] == place
        edge, firsts = intern_keys(pair_keys(2 * node[active] + ends, symbol[active].astype(np.uint32)))
        leader, none = active[firsts], np.full(len(firsts), NONE)
        next_node = np.where(ends[firsts], RETURN, nodes + np.arange(len(firsts)))
        callee, label = (first_cell + symbol[leader], 0 * none) if place % 2 else (none, symbol[leader])
        cost = applications.cost[order[leader]]
        parts.append((node[leader], next_node, callee, cost - best[leader], label, order[leader]))
        node[active], best[active], nodes = nodes + edge, cost[edge], nodes + len(firsts)
    columns = list(map(np.concatenate, zip(*parts, strict=True)))
    by_node = np.lexsort((columns[3], columns[0]))
    source, next_node, callee, _, label, application = (column[by_node].astype(np.int32) for column in columns)
    first_edge = lengths_to_offsets(np.bincount(source, minlength=nodes))
    network = TransitionNetwork(first_edge, next_node, callee, columns[3][by_node].astype(np.float32))
    return network, EdgeInfo(label, application, next_node == RETURN)
