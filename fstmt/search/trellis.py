"""The part of the composition that a search has visited."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs, Records, long, unsigned
from fstmt.core.jit import inline, routine, with_room
from fstmt.core.table import VACANT, slot_of
from fstmt.search.chart import NONE

# An input state with a state for each machine: those that its best edge, like any edge into it, ends in.
HYPOTHESIS = np.dtype(
    [
        ("cost", "f8"),
        ("rest", "f8"),
        ("state", "u4"),
        ("best_edge", "u4"),
        ("runner_up", "i4"),
        ("number", "i4"),
        ("lattice", "i4"),
        ("lead", "f4"),  # over the runner-up
    ]
)
EDGE = np.dtype([("source", "u4"), ("target", "i4"), ("match", "u4"), ("unit", "u4"), ("cost", "f4")])
_MULTIPLIER = 0x2545F4914F6CDD1D


class Trellis(NamedTuple):
    """Hypotheses and edges are numbered depth by depth. The first edges come from nowhere, into the starts."""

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
    for machine in range(unsigned(0) if is_final else machines):
        signature = signature * _MULTIPLIER + trellis.machine_states[edge * machines + machine]
    signature &= 0x7FFFFFFFFFFFFFFF
    slot, source = unsigned(slot_of(trellis.signatures, signature)), trellis.hypotheses[trellis.edges[edge].source]
    is_new, cost = trellis.signatures[slot] == VACANT, source.cost + trellis.edges[edge].cost
    index = hypotheses if is_new else trellis.hypothesis_in[slot]
    trellis.signatures[slot], trellis.hypothesis_in[slot], trellis.edges[edge].target = signature, index, index
    target = trellis.hypotheses[unsigned(index)]
    if is_new | (cost < target.cost):
        target.cost, target.best_edge, target.state, target.lattice = cost, edge, state, source.lattice
    return hypotheses + is_new


@inline
def close_level(trellis: Trellis, first: int, end: int) -> None:
    """List the level's hypotheses under their states, for later levels to build on."""
    hypotheses = trellis.hypotheses
    for index in range(first, end):
        new = hypotheses[unsigned(index)]
        better, worse = NONE, trellis.best_at[new.state]
        while worse != NONE and hypotheses[unsigned(worse)].cost <= new.cost:
            better, worse = worse, hypotheses[unsigned(worse)].runner_up
        new.runner_up, new.lead = worse, np.inf if worse == NONE else hypotheses[unsigned(worse)].cost - new.cost
        if better == NONE:
            trellis.best_at[new.state] = index
        else:
            ahead = hypotheses[unsigned(better)]
            ahead.runner_up, ahead.lead = index, new.cost - ahead.cost
    for slot in range(len(trellis.signatures)):
        trellis.signatures[slot] = VACANT
