"""Splitting lattice states by their last three words, so that each arc ends exactly one 4-gram."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, Longs, Records
from fstmt.core.hash_table import VACANT, find_slot, mix_hash, new_table
from fstmt.core.jit import ensure_capacity, inline, kernel
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph
from fstmt.fst.paths import backward_costs

_STATE = np.dtype([("mass", "f8"), ("last", "i4"), ("second", "i4"), ("third", "i4"), ("arcs", "i4")])
# Until its target is expanded, an arc's `next_state` links it to the previous pending arc with the same target.
_ARC = np.dtype([("probability", "f8"), ("source", "i4"), ("next_state", "i4"), ("origin", "i8")])
_NONE = -1


class ExpandedLattices(NamedTuple):
    """Lattices whose states each have one three-word history, with probabilities normalised at every state."""

    graph: Graph  # without features
    origin: Longs
    probability: Doubles  # of each arc, given its state
    mass: Doubles  # the probability of passing each state
    words: Ints  # three rows: each state's last word and the two before it; EPSILON where there is none


def split_by_history(graph: Graph, costs: Array, floor: float = 0.0) -> ExpandedLattices:
    """Expand lattices by history. A path's probability is proportional to exp(-cost).

    Arcs whose posterior is below `floor` are dropped, except each state's best, which bounds the size of the result
    however dense the lattice is. With a floor of 0 the distribution is unchanged.
    """
    costs = np.asarray(costs, np.float32)
    backward = backward_costs(graph, costs, log_semiring=True)
    probability = np.exp(backward[graph.sources()] - costs - backward[graph.next_state])
    first_copy, pending = np.zeros(graph.states + 1, np.int64), np.full(graph.states, _NONE, np.int32)
    states, arcs = _expand_states(
        graph.first_arc, graph.next_state, graph.label, probability, float(floor), pending, first_copy
    )
    origin, first_arc = arcs["origin"].copy(), np.append(0, np.cumsum(states["arcs"], dtype=np.int64))
    no_features = np.zeros((len(arcs), 0), np.float32)
    split = Graph(first_copy[graph.first_state], first_arc, arcs["next_state"].copy(), graph.label[origin], no_features)
    words = np.array([states["last"], states["second"], states["third"]])
    return ExpandedLattices(split, origin, arcs["probability"].copy(), states["mass"].copy(), words)


@kernel
def _expand_states(
    first_arc: Longs,
    next_state: Ints,
    label: Ints,
    probability: Doubles,
    floor: float,
    pending: Ints,
    first_copy: Longs,
) -> tuple[Records, Records]:
    """The new states and arcs. Fills in `first_copy`: old state s becomes `first_copy[s]:first_copy[s + 1]`."""
    states, arcs, arc_count = np.empty(0, _STATE), np.empty(0, _ARC), 0
    table, copy_at_slot, is_start = new_table(8), np.empty(16, np.int32), True
    for old in range(len(pending)):
        first, end, in_degree, pending_arc = first_arc[old], first_arc[old + 1], 0, pending[old]
        while pending_arc != _NONE:
            pending_arc, in_degree = arcs[pending_arc].next_state, in_degree + 1
        if 2 * in_degree > len(table):
            table = new_table(2 * in_degree)
            copy_at_slot = np.empty(len(table), np.int32)
        states = ensure_capacity(states, first_copy[old] + in_degree + 1)
        copies = _create_state_copies(
            states, first_copy[old], arcs, pending[old], label, first == end, table, copy_at_slot
        )
        if is_start:
            start = states[copies]
            start.mass, start.last, start.second, start.third, copies = 1.0, EPSILON, EPSILON, EPSILON, copies + 1
        arcs = ensure_capacity(arcs, arc_count + (copies - first_copy[old]) * (end - first))
        for copy in range(first_copy[old], copies):
            states[copy].arcs = _copy_likely_arcs(probability, first, end, states[copy].mass, floor, arcs[arc_count:])
            for pending_arc in range(arc_count, arc_count + states[copy].arcs):
                target = next_state[arcs[pending_arc].origin]
                arcs[pending_arc].source, arcs[pending_arc].next_state, pending[target] = (
                    copy,
                    pending[target],
                    pending_arc,
                )
            arc_count += states[copy].arcs
        first_copy[old + 1], is_start = copies, first == end
    return states[: first_copy[-1]], arcs[:arc_count]


@inline
def _create_state_copies(
    states: Records,
    first: int,
    arcs: Records,
    pending_arc: int,
    label: Ints,
    is_final: bool,
    table: Longs,
    copy_at_slot: Ints,
) -> int:
    """Make a copy of a state for each history among its pending arcs, and point each arc at its copy.

    `pending_arc` is the head of the list of pending arcs. Returns the new number of states.
    """
    end = first
    while pending_arc != _NONE:
        arc = arcs[pending_arc]
        before, new, word = states[arc.source], states[end], label[arc.origin]
        if word == EPSILON:
            new.last, new.second, new.third = before.last, before.second, before.third
        else:
            new.last, new.second, new.third = word, before.last, before.second
        key = 0 if is_final else mix_hash(mix_hash(mix_hash(0, new.last), new.second), new.third)
        slot = find_slot(table, key)
        if table[slot] == VACANT:
            table[slot], copy_at_slot[slot], new.mass, new.arcs = key, end, 0.0, slot
            end += 1
        pending_arc, arc.next_state = arc.next_state, copy_at_slot[slot]
        states[arc.next_state].mass += before.mass * arc.probability
    for copy in range(first, end):
        table[states[copy].arcs] = VACANT  # until its arcs are made, `arcs` holds the state's slot
    return end


@inline
def _copy_likely_arcs(probability: Doubles, first: int, end: int, mass: float, floor: float, arcs: Records) -> int:
    """Copy the arcs in `first:end` that pass the floor, and renormalise their probabilities. Returns their number."""
    best, kept, total = first, 0, 0.0
    for arc in range(first, end):
        best = arc if probability[arc] > probability[best] else best
    for arc in range(first, end):
        if arc == best or mass * probability[arc] >= floor:
            arcs[kept].origin, kept, total = arc, kept + 1, total + probability[arc]
    for arc in range(kept):
        arcs[arc].probability = probability[arcs[arc].origin] / total
    return kept
