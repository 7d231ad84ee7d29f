"""Composing lattices with small deterministic acceptors, such as counters, whose transitions are a table.

A backward pass first finds the exact cost to finish from every pair of states. The forward pass then builds only the
arcs that lie on a good path, so the result has no dead end, and holds the best path however narrow the beam is.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Bools, Floats, Ints, Longs, single, unsigned
from fstmt.core.jit import ensure_capacity, inline, kernel
from fstmt.core.ragged import lengths_to_offsets
from fstmt.fst.graph import Graph

REJECT = -1


class TableAcceptors(NamedTuple):
    """An acceptor for each lattice. It starts in its last state, and an arc a takes q to `table[rows[a], q]`."""

    table: Ints  # of states, or REJECT
    rows: Ints
    sizes: Longs  # each acceptor's number of states
    finals: Longs  # its states below this are final
    are_counters: bool = False  # whether each row lowers all states by one amount, which is quicker to apply


class Product(NamedTuple):
    """The composition of the lattices that an acceptor did not reject."""

    graph: Graph
    origin: Longs
    acceptor_state: Ints  # for each arc, before it
    accepted: Bools  # for each of the old lattices


def compose_with_tables(graph: Graph, costs: Floats, acceptors: TableAcceptors, beam: float) -> Product:
    """Compose each lattice with its acceptor, and keep the paths within `beam` of the best."""
    states = np.zeros(graph.size, np.int64)
    cells = int((np.diff(graph.first_state) * (acceptors.sizes + 1)).max(initial=0))
    scratch = np.empty(cells, np.float32), np.empty(cells, np.float32), np.empty(cells, np.int32)
    first_arc, next_state, origin, state = _compose_all(graph, costs, acceptors, min(beam, 1e30), scratch, states)
    first_state = lengths_to_offsets(states[states > 0])
    product = Graph(first_state, first_arc, next_state, graph.label[origin], graph.features.take(origin, 0))
    return Product(product, origin, state, states > 0)


@kernel
def _compose_all(
    graph: Graph,
    costs: Floats,
    acceptors: TableAcceptors,
    beam: float,
    scratch: tuple[Floats, Floats, Ints],
    state_counts: Longs,
) -> tuple[Longs, Ints, Longs, Ints]:
    """Returns the product's `first_arc`, and each arc's next state, origin and acceptor state.

    Lattice state s, counted from its start, with acceptor state q is the cell `s * (size + 1) + q + 1` of `scratch`.
    So REJECT has a cell too, from which the cost to finish is infinite.
    """
    backward, forward, number = scratch
    first_arc, origin = np.zeros(1, np.int64), np.empty(0, np.int64)
    next_state, state_before, states, arcs = np.empty(0, np.int32), np.empty(0, np.int32), 0, 0
    for lattice in range(len(state_counts)):
        start, final = graph.first_state[lattice], graph.first_state[lattice + 1] - 1
        size, first_new_state, first_new_arc = acceptors.sizes[lattice], states, arcs
        _find_backward_costs(graph, costs, acceptors, lattice, backward)
        if not backward[size] < np.inf:
            continue
        for cell in range((final - start + 1) * (size + 1)):
            forward[cell] = np.inf
        forward[size], limit = 0, backward[size] + beam
        for state in range(start, final):
            fan_out = graph.first_arc[state + 1] - graph.first_arc[state]
            if arcs + size * fan_out > len(origin):
                origin = ensure_capacity(origin, arcs + size * fan_out)
                next_state = ensure_capacity(next_state, len(origin))
                state_before = ensure_capacity(state_before, len(origin))
            first_arc = ensure_capacity(first_arc, states + size + 2)
            for before in range(size):
                cell = unsigned((state - start) * (size + 1) + before + 1)
                if forward[cell] == np.inf:
                    continue
                allowed = max(limit - forward[cell], backward[cell])  # rounding must not make a dead end
                for arc in range(unsigned(graph.first_arc[state]), unsigned(graph.first_arc[state + 1])):
                    after = acceptors.table[unsigned(acceptors.rows[arc]), before]
                    target = unsigned((graph.next_state[arc] - start) * (size + 1) + after + 1)
                    if costs[arc] + backward[target] <= allowed:
                        forward[target] = min(forward[target], forward[cell] + costs[arc])
                        next_state[arcs], origin[arcs], state_before[arcs], arcs = target, arc, before, arcs + 1
                number[cell], first_arc[states + 1], states = states, arcs, states + 1
        for cell in range((final - start) * (size + 1), (final - start + 1) * (size + 1)):
            number[cell] = states
        first_arc = ensure_capacity(first_arc, states + 2)
        first_arc[states + 1], states = arcs, states + 1
        for new_arc in range(first_new_arc, arcs):
            next_state[new_arc] = number[next_state[new_arc]]
        state_counts[lattice] = states - first_new_state
    return first_arc[: states + 1], next_state[:arcs], origin[:arcs], state_before[:arcs]


@inline
def _find_backward_costs(graph: Graph, costs: Floats, acceptors: TableAcceptors, lattice: int, cells: Floats) -> None:
    start, final = graph.first_state[lattice], graph.first_state[lattice + 1] - 1
    size = acceptors.sizes[lattice]
    for cell in range((final - start + 1) * (size + 1)):
        cells[cell] = np.inf
    for accepting in range(acceptors.finals[lattice]):
        cells[(final - start) * (size + 1) + accepting + 1] = 0
    for state in range(final - 1, start - 1, -1):
        here = unsigned((state - start) * (size + 1) + 1)
        for arc in range(graph.first_arc[state], graph.first_arc[state + 1]):
            row, cost = unsigned(acceptors.rows[arc]), single(costs[arc])
            there = (graph.next_state[arc] - start) * (size + 1) + 1
            if acceptors.are_counters:
                count = unsigned(acceptors.table[row, size - 1] + 1)
                _relax_run(cells[here + unsigned(size) - count :], cells[unsigned(there) :], count, cost)
                continue
            for before in range(unsigned(size)):
                through = cost + cells[unsigned(there + acceptors.table[row, before])]
                cells[here + before] = through if through < cells[here + before] else cells[here + before]


@inline
def _relax_run(totals: Floats, rests: Floats, count: int, cost: float) -> None:
    for index in range(count):
        through = cost + rests[index]
        totals[index] = through if through < totals[index] else totals[index]
