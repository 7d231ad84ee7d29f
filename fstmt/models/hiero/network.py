"""A chart as a recursive transition network.

Each cell has a prefix tree of its rules' target sides. An edge writes a run of words, or calls the cell that fills a
gap. As rules share their beginnings, the choice between them is put off until their words differ.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Ints, Longs
from fstmt.core.ragged import offsets_of
from fstmt.core.table import intern, pair_keys
from fstmt.core.vocab import EPSILON
from fstmt.models.hiero.parse import NONE, Chart

RETURN = -1  # in place of a next node


class Transitions(NamedTuple):
    """The input's states are the first nodes, and the cells the next. Each node's edges are listed best first."""

    first_edge: Longs
    next_node: Ints
    callee: Ints  # a node, or NONE
    regret: Array  # float32: how much worse than its node's best edge


class Meanings(NamedTuple):
    """What each edge stands for."""

    label: Ints
    use: Ints  # the best that takes this edge; NONE for glue
    completes: Array  # whether it is the last edge of that use


def build_network(chart: Chart) -> tuple[Transitions, Meanings]:
    uses, glue, first_cell = chart.uses, chart.glue, chart.glue.states
    order = np.argsort(uses.cost, kind="stable")
    runs, children = uses.runs.take(order, 0), uses.children.take(order, 0)
    symbols = np.stack([runs[:, 0], children[:, 0], runs[:, 1], children[:, 1], runs[:, 2]])
    present = symbols != np.array([EPSILON, NONE, EPSILON, NONE, EPSILON])[:, None]
    present[0] |= ~present.any(0)
    last = len(symbols) - 1 - present[::-1].argmax(0)
    node, nodes, best = first_cell + uses.cell[order], first_cell + len(chart.inside), chart.inside[uses.cell[order]]
    live = np.flatnonzero(np.bincount(uses.cell, minlength=len(chart.inside))[glue.label])
    nothing = np.full(len(live), NONE)
    calls = first_cell + glue.label[live]
    parts = [(glue.sources()[live], glue.next_state[live], calls, chart.glue_regret[live], 0 * nothing, nothing)]
    for place, symbol in enumerate(symbols):
        active = np.flatnonzero(present[place])
        ends = last[active] == place
        edge, firsts = intern(pair_keys(2 * node[active] + ends, symbol[active].astype(np.uint32)))
        leader, none = active[firsts], np.full(len(firsts), NONE)
        next_node = np.where(ends[firsts], RETURN, nodes + np.arange(len(firsts)))
        callee, label = (first_cell + symbol[leader], 0 * none) if place % 2 else (none, symbol[leader])
        cost = uses.cost[order[leader]]
        parts.append((node[leader], next_node, callee, cost - best[leader], label, order[leader]))
        node[active], best[active], nodes = nodes + edge, cost[edge], nodes + len(firsts)
    columns = list(map(np.concatenate, zip(*parts, strict=True)))
    by_node = np.lexsort((columns[3], columns[0]))
    source, next_node, callee, _, label, use = (column[by_node].astype(np.int32) for column in columns)
    first_edge = offsets_of(np.bincount(source, minlength=nodes))
    network = Transitions(first_edge, next_node, callee, columns[3][by_node].astype(np.float32))
    return network, Meanings(label, use, next_node == RETURN)
