"""Splitting a lattice's states until each knows its last three words, so that each arc ends just one 4-gram."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, Longs, Records
from fstmt.core.jit import inline, kernel, with_room
from fstmt.core.table import VACANT, mix, new_table, slot_of
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph
from fstmt.fst.paths import backward_costs

_STATE = np.dtype([("mass", "f8"), ("last", "i4"), ("second", "i4"), ("third", "i4"), ("arcs", "i4")])
# Until its target state is reached, an arc's `next_state` links it to the previous arc that waits for the same one.
_ARC = np.dtype([("chance", "f8"), ("source", "i4"), ("next_state", "i4"), ("origin", "i8")])
_NONE = -1


class Histories(NamedTuple):
    """A lattice as a Markov chain over words."""

    graph: Graph  # without features
    origin: Longs
    chance: Doubles  # of each arc, given its state
    mass: Doubles  # the probability of passing each state
    words: Ints  # three rows: each state's last word and the two before it; EPSILON where there is none


def split_by_history(graph: Graph, costs: Array, floor: float = 0.0) -> Histories:
    """A path's probability is proportional to exp(-cost). Arcs less probable than `floor` go, save each state's best.

    The floor bounds the result's size however dense the lattice is. At 0 the distribution is unchanged.
    """
    costs = np.asarray(costs, np.float32)
    onward = backward_costs(graph, costs, summed=True)
    chance = np.exp(onward[graph.sources()] - costs - onward[graph.next_state])
    first_copy, waiting = np.zeros(graph.states + 1, np.int64), np.full(graph.states, _NONE, np.int32)
    states, arcs = _split(graph.first_arc, graph.next_state, graph.label, chance, float(floor), waiting, first_copy)
    origin, first_arc = arcs["origin"].copy(), np.append(0, np.cumsum(states["arcs"], dtype=np.int64))
    no_features = np.zeros((len(arcs), 0), np.float32)
    split = Graph(first_copy[graph.first_state], first_arc, arcs["next_state"].copy(), graph.label[origin], no_features)
    words = np.array([states["last"], states["second"], states["third"]])
    return Histories(split, origin, arcs["chance"].copy(), states["mass"].copy(), words)


@kernel
def _split(
    first_arc: Longs, next_state: Ints, label: Ints, chance: Doubles, floor: float, waiting: Ints, first_copy: Longs
) -> tuple[Records, Records]:
    states, arcs, made = np.empty(0, _STATE), np.empty(0, _ARC), 0
    table, copy_in, is_start = new_table(8), np.empty(16, np.int32), True
    for old in range(len(waiting)):
        first, end, ways_in, way = first_arc[old], first_arc[old + 1], 0, waiting[old]
        while way != _NONE:
            way, ways_in = arcs[way].next_state, ways_in + 1
        if 2 * ways_in > len(table):
            table = new_table(2 * ways_in)
            copy_in = np.empty(len(table), np.int32)
        states = with_room(states, first_copy[old] + ways_in + 1)
        copies = _gather(states, first_copy[old], arcs, waiting[old], label, first == end, table, copy_in)
        if is_start:
            start = states[copies]
            start.mass, start.last, start.second, start.third, copies = 1.0, EPSILON, EPSILON, EPSILON, copies + 1
        arcs = with_room(arcs, made + (copies - first_copy[old]) * (end - first))
        for copy in range(first_copy[old], copies):
            states[copy].arcs = _branch(chance, first, end, states[copy].mass, floor, arcs[made:])
            for way in range(made, made + states[copy].arcs):
                target = next_state[arcs[way].origin]
                arcs[way].source, arcs[way].next_state, waiting[target] = copy, waiting[target], way
            made += states[copy].arcs
        first_copy[old + 1], is_start = copies, first == end
    return states[: first_copy[-1]], arcs[:made]


@inline
def _gather(
    states: Records, first: int, arcs: Records, way: int, label: Ints, is_final: bool, table: Longs, copy_in: Ints
) -> int:
    """Lead the arcs that wait for a state into a copy of it for each history. Returns the new number of states."""
    end = first
    while way != _NONE:
        arc = arcs[way]
        before, new, word = states[arc.source], states[end], label[arc.origin]
        if word == EPSILON:
            new.last, new.second, new.third = before.last, before.second, before.third
        else:
            new.last, new.second, new.third = word, before.last, before.second
        key = 0 if is_final else mix(mix(mix(0, new.last), new.second), new.third)
        slot = slot_of(table, key)
        if table[slot] == VACANT:
            table[slot], copy_in[slot], new.mass, new.arcs = key, end, 0.0, slot
            end += 1
        way, arc.next_state = arc.next_state, copy_in[slot]
        states[arc.next_state].mass += before.mass * arc.chance
    for copy in range(first, end):
        table[states[copy].arcs] = VACANT  # a state has no arcs yet, so that field has held its slot
    return end


@inline
def _branch(chance: Doubles, first: int, end: int, mass: float, floor: float, arcs: Records) -> int:
    """Copy those of the arcs `first:end` that stay, their chances made to add up to 1. Returns how many they are."""
    best, kept, total = first, 0, 0.0
    for arc in range(first, end):
        best = arc if chance[arc] > chance[best] else best
    for arc in range(first, end):
        if arc == best or mass * chance[arc] >= floor:
            arcs[kept].origin, kept, total = arc, kept + 1, total + chance[arc]
    for arc in range(kept):
        arcs[arc].chance = chance[arcs[arc].origin] / total
    return kept
