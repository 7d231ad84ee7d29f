"""The trellis: the hypotheses and edges of the composition that the search has visited."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs, Records, long, unsigned
from fstmt.core.hash_table import VACANT, find_slot
from fstmt.core.jit import ensure_capacity, inline, routine
from fstmt.search.match_chart import NONE

# A hypothesis is an input state plus a state for each machine, which are stored with its `best_edge`. `cost` is its
# Viterbi forward cost. Backtracing sets `backward_cost`, and `number`, its state in the output lattice.
HYPOTHESIS = np.dtype(
    [
        ("cost", "f8"),
        ("backward_cost", "f8"),
        ("state", "u4"),
        ("best_edge", "u4"),
        ("runner_up", "i4"),  # the next cheapest hypothesis at the same input state, or NONE
        ("number", "i4"),
        ("lattice", "i4"),
        ("runner_up_gap", "f4"),  # how much more that one costs
    ]
)
# An edge extends the hypothesis `source` by one unit of a match. `target` is NONE if it was pruned.
EDGE = np.dtype([("source", "u4"), ("target", "i4"), ("match", "u4"), ("unit", "u4"), ("cost", "f4")])
_MULTIPLIER = 0x2545F4914F6CDD1D


class Trellis(NamedTuple):
    """The search graph, with hypotheses and edges in topological order.

    Edge i, for i below the number of lattices being searched, is a dummy edge into lattice i's initial hypothesis.
    """

    hypotheses: Records
    edges: Records
    machine_states: Ints  # for each edge, one for each machine
    machine_costs: Floats
    best_hypothesis_at: Ints  # for each input state, the head of its list of hypotheses, cheapest first
    signatures: Longs  # a hash table of the current level's hypotheses, keyed by a hash of their states
    hypothesis_in_slot: Ints  # the hypothesis in each slot of that table

    @staticmethod
    def empty(states: int, machines: int, per_level: int) -> "Trellis":
        """A trellis for a batch of `states` input states, with at most `per_level` edges at each level."""
        slots = 4 << per_level.bit_length()
        return Trellis(
            hypotheses=np.empty(1, HYPOTHESIS),
            edges=np.empty(1, EDGE),
            machine_states=np.empty(machines, np.int32),
            machine_costs=np.empty(machines, np.float32),
            best_hypothesis_at=np.empty(states, np.int32),
            signatures=np.full(slots, VACANT, np.int64),
            hypothesis_in_slot=np.empty(slots, np.int32),
        )


@routine
def grow_trellis(old: Trellis, edges: int, machines: int) -> Trellis:
    """The trellis itself if it has room for this many edges, or else a larger copy."""
    if edges <= len(old.edges):
        return old
    longer = ensure_capacity(old.edges, edges)
    return Trellis(
        ensure_capacity(old.hypotheses, len(longer)),
        longer,
        ensure_capacity(old.machine_states, len(longer) * machines),
        ensure_capacity(old.machine_costs, len(longer) * machines),
        old.best_hypothesis_at,
        old.signatures,
        old.hypothesis_in_slot,
    )


@inline
def recombine(trellis: Trellis, edge: int, machines: int, state: int, is_final: bool, hypotheses: int) -> int:
    """Point the edge at the hypothesis that has its input state and machine states, creating that if need be.

    States are compared by a 63-bit hash. At a final input state all hypotheses recombine, whatever their machine
    states. Returns the new number of hypotheses.
    """
    signature = long(state)
    for machine in range(unsigned(0) if is_final else machines):
        signature = signature * _MULTIPLIER + trellis.machine_states[edge * machines + machine]
    signature &= 0x7FFFFFFFFFFFFFFF
    slot, source = unsigned(find_slot(trellis.signatures, signature)), trellis.hypotheses[trellis.edges[edge].source]
    is_new, cost = trellis.signatures[slot] == VACANT, source.cost + trellis.edges[edge].cost
    index = hypotheses if is_new else trellis.hypothesis_in_slot[slot]
    trellis.signatures[slot], trellis.hypothesis_in_slot[slot], trellis.edges[edge].target = signature, index, index
    target = trellis.hypotheses[unsigned(index)]
    if is_new | (cost < target.cost):
        target.cost, target.best_edge, target.state, target.lattice = cost, edge, state, source.lattice
    return hypotheses + is_new


@inline
def finish_level(trellis: Trellis, first: int, end: int) -> None:
    """Insert hypotheses `first:end` into their states' sorted lists, and empty the recombination table."""
    hypotheses = trellis.hypotheses
    for index in range(first, end):
        hypothesis = hypotheses[unsigned(index)]
        better, worse = NONE, trellis.best_hypothesis_at[hypothesis.state]
        while worse != NONE and hypotheses[unsigned(worse)].cost <= hypothesis.cost:
            better, worse = worse, hypotheses[unsigned(worse)].runner_up
        hypothesis.runner_up = worse
        hypothesis.runner_up_gap = np.inf if worse == NONE else hypotheses[unsigned(worse)].cost - hypothesis.cost
        if better == NONE:
            trellis.best_hypothesis_at[hypothesis.state] = index
        else:
            previous = hypotheses[unsigned(better)]
            previous.runner_up, previous.runner_up_gap = index, hypothesis.cost - previous.cost
    for slot in range(len(trellis.signatures)):
        trellis.signatures[slot] = VACANT
