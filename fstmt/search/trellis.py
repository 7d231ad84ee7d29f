"""The part of the composition that a search has visited."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs, Records, long
from fstmt.core.jit import inline, routine, with_room
from fstmt.core.table import VACANT, mix, slot_of
from fstmt.search.chart import NONE

# An input state with a state for each machine: those that its best edge, like any edge into it, ends in.
HYPOTHESIS = np.dtype(
    [("cost", "f8"), ("rest", "f8"), ("state", "i4"), ("best_edge", "i4"), ("runner_up", "i4"), ("number", "i4")]
)
EDGE = np.dtype([("source", "i4"), ("target", "i4"), ("match", "i4"), ("unit", "i4"), ("cost", "f4")])


class Trellis(NamedTuple):
    """Hypotheses and edges are numbered level by level. Edge 0 comes from nowhere, into the start."""

    hypotheses: Records
    edges: Records
    machine_states: Ints  # for each edge, one for each machine
    machine_costs: Floats
    best_at: Ints  # for each state of the batch, the head of its list of hypotheses, cheapest first
    signatures: Longs  # a table of the hypotheses of the level being filled
    hypothesis_in: Ints  # for each of its slots

    @staticmethod
    def empty(states: int, machines: int, per_level: int) -> "Trellis":
        slots = 4 << per_level.bit_length()
        return Trellis(
            hypotheses=np.empty(1, HYPOTHESIS),
            edges=np.empty(1, EDGE),
            machine_states=np.empty(machines, np.int32),
            machine_costs=np.empty(machines, np.float32),
            best_at=np.empty(states, np.int32),
            signatures=np.full(slots, VACANT, np.int64),
            hypothesis_in=np.empty(slots, np.int32),
        )


@routine
def with_room_for(old: Trellis, edges: int, machines: int) -> Trellis:
    if edges <= len(old.edges):
        return old
    longer = with_room(old.edges, edges)
    return Trellis(
        with_room(old.hypotheses, len(longer)),
        longer,
        with_room(old.machine_states, len(longer) * machines),
        with_room(old.machine_costs, len(longer) * machines),
        old.best_at,
        old.signatures,
        old.hypothesis_in,
    )


@inline
def recombine(trellis: Trellis, edge: int, machines: int, state: int, is_final: bool, hypotheses: int) -> int:
    """Lead the edge into the hypothesis with its states, a new one if need be. Returns the number of hypotheses."""
    signature = long(state)
    for index in range(edge * machines, edge * machines if is_final else (edge + 1) * machines):
        signature = mix(signature, trellis.machine_states[index])
    slot = slot_of(trellis.signatures, signature)
    if trellis.signatures[slot] == VACANT:
        trellis.signatures[slot], trellis.hypothesis_in[slot] = signature, hypotheses
        trellis.hypotheses[hypotheses].cost, trellis.hypotheses[hypotheses].state = np.inf, state
        hypotheses += 1
    trellis.edges[edge].target = trellis.hypothesis_in[slot]
    target = trellis.hypotheses[trellis.hypothesis_in[slot]]
    cost = trellis.hypotheses[trellis.edges[edge].source].cost + trellis.edges[edge].cost
    if cost < target.cost:
        target.cost, target.best_edge = cost, edge
    return hypotheses


@inline
def close_level(trellis: Trellis, first: int, end: int) -> None:
    """List the level's hypotheses under their states, for later levels to build on."""
    hypotheses = trellis.hypotheses
    for index in range(first, end):
        new = hypotheses[index]
        better, new.runner_up = NONE, trellis.best_at[new.state]
        while new.runner_up != NONE and hypotheses[new.runner_up].cost <= new.cost:
            better, new.runner_up = new.runner_up, hypotheses[new.runner_up].runner_up
        if better == NONE:
            trellis.best_at[new.state] = index
        else:
            hypotheses[better].runner_up = index
    for slot in range(len(trellis.signatures)):
        trellis.signatures[slot] = VACANT
