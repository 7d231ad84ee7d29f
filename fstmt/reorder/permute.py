"""The graph of a lattice's word orders, grown one word at a time under a constraint and a beam.

A state is a coverage: the first untranslated word, and which words after it are translated. In a lattice, "the words
after it" are those on its best way to the end. Every path of the input survives in its own order.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints, Longs, Record, Records, long
from fstmt.core.jit import inline, kernel, prefetch, with_room
from fstmt.core.loglinear import STEP, softmax
from fstmt.fst.arc_context import NO_ARC, Context
from fstmt.fst.graph import Graph
from fstmt.fst.levels import compute_levels
from fstmt.reorder.jumps import FEATURES, Coverage, find_features, orientation_of, score_of

WINDOW, IBM, ITG = range(3)
_NONE = _NO_ROOM = -1
_COST_PER_JUMPED_WORD = 0.5  # guides the beam where there is no model


class Limits(NamedTuple):
    constraint: int
    window: int  # how many words, from the first untranslated one, may come next
    max_skipped: int  # under IBM, how many untranslated words a word may overtake
    beam: float
    states_per_word: int


# With nothing skipped, a state stands at an input state, its `node`, and any arc from there can be the first word.
_STATE = np.dtype(
    [
        ("covered", "i8"),
        ("forward", "f8"),
        ("backward", "f8"),
        ("node", "i4"),
        ("first_arc", "i4"),
        ("last_arc", "i4"),
        ("last_offset", "i4"),
        ("same_level", "i4"),
        ("number", "i4"),
    ],
    align=True,
)
MOVE = np.dtype(
    [
        ("source", "i4"),
        ("target", "i4"),
        ("arc", "i4"),
        ("last_arc", "i4"),
        ("jump", "i4"),
        ("orientation", "i4"),
        ("cost", "f4"),
        ("in_order", "?"),
    ],
    align=True,
)


class _Input(NamedTuple):
    graph: Graph
    source: Ints
    level: Ints
    context: Context
    model: Array  # empty where there is none
    limits: Limits


class _Scratch(NamedTuple):
    newest_at: Ints  # for each level, the head of its list of states
    ahead: Longs  # the arc at each offset
    offsets: Longs
    costs: Floats
    probabilities: Floats
    slots: Longs  # a row for each choice


def permute(graph: Graph, context: Context, model: Array, limits: Limits) -> tuple[Longs, Records]:
    """The new graph's `first_state`, and a MOVE for each of its arcs, sorted by source."""
    return _permute_all(_Input(graph, graph.sources(), compute_levels(graph), context, model, limits))


@kernel
def _permute_all(given: _Input) -> tuple[Longs, Records]:
    graph, window = given.graph, given.limits.window
    scratch = _Scratch(
        np.empty(len(given.level), np.int32),
        np.empty(window + 1, np.int64),
        np.empty(window, np.int64),
        np.empty(window, np.float32),
        np.empty(window, np.float32),
        np.empty((window, FEATURES), np.int64),
    )
    first_state = np.zeros(len(graph.first_state), np.int64)
    states, moves, kept = np.empty(4096, _STATE), np.empty(4096 + 4 * len(graph.label), MOVE), long(0)
    lattice = long(0)
    while lattice < len(first_state) - 1:
        made = _grow(given, scratch, lattice, states, moves, kept)
        if made == _NO_ROOM:
            states, moves = with_room(states, len(states) + 1), with_room(moves, len(moves) + 1)
        else:
            first_state[lattice + 1], kept = _prune(given, states, moves, kept, made, first_state[lattice])
            lattice += 1
    return first_state, moves[:kept]


@inline
def _grow(given: _Input, scratch: _Scratch, lattice: int, states: Records, moves: Records, made: int) -> int:
    """Append a lattice's moves, level by level. Returns their new end, or _NO_ROOM. The start is state 0."""
    first_arc, limits, newest_at = given.graph.first_arc, given.limits, scratch.newest_at
    start, final = given.graph.first_state[lattice], given.graph.first_state[lattice + 1] - 1
    for level in range(given.level[final] + 1):
        newest_at[level] = _NONE
    _, count = _state_for(states, long(0), newest_at, long(0), start, Coverage(NO_ARC, 0, NO_ARC, -1), 0.0)
    for level in range(given.level[final]):
        best, cutoff = _cutoff(states, newest_at[level], limits)
        state = newest_at[level]
        while state != _NONE:
            node, first = states[state].node, states[state].first_arc
            survives = states[state].forward <= cutoff
            slack = best + limits.beam - states[state].forward if survives else -np.inf
            for arc in range(first_arc[node], first_arc[node + 1]):
                if first == NO_ARC or (first == arc and survives):
                    if count + limits.window > len(states) or made + limits.window > len(moves):
                        return _NO_ROOM
                    count, made = _expand(given, scratch, states, count, moves, made, state, arc, level, slack)
            state = states[state].same_level
    return made


@inline
def _cutoff(states: Records, newest: int, limits: Limits) -> tuple[float, float]:
    """The best forward cost of a level, and the worst that is worth expanding."""
    best, state, size = np.inf, newest, 0
    while state != _NONE:
        best, state, size = min(best, states[state].forward), states[state].same_level, size + 1
    width = limits.beam
    while size > limits.states_per_word and width > 0.01:
        state, size = newest, 0
        while state != _NONE:
            size, state = size + (states[state].forward <= best + width), states[state].same_level
        if size > limits.states_per_word:
            width = 0.85 * min(width, 100.0)
    return best, best + width


@inline
def _expand(
    given: _Input,
    scratch: _Scratch,
    states: Records,
    count: int,
    moves: Records,
    made: int,
    state: int,
    first: int,
    level: int,
    slack: float,
) -> tuple[int, int]:
    """Add the moves from `state`, with `first` as the first untranslated word, that cost at most `slack` extra."""
    here, context, ahead = states[state], given.context, scratch.ahead
    at = Coverage(first, here.covered, long(here.last_arc), long(here.last_offset))
    choices = _rate_choices(given, scratch, at)
    regret = context.regret[first] if here.first_arc == NO_ARC else 0.0
    cheapest = scratch.costs[0]
    for choice in range(choices):
        cheapest = min(cheapest, scratch.costs[choice])
    for choice in range(choices):
        offset, cost = scratch.offsets[choice], scratch.costs[choice]
        in_order = offset == 0 and at.covered == 0
        if not in_order and cost - cheapest + regret > slack:
            continue
        arc, covered, advance = ahead[offset], at.covered | 1 << offset, 0
        while covered >> advance & 1:
            advance += 1
        node = given.source[first] if advance == 0 else given.graph.next_state[ahead[advance - 1]]
        after = Coverage(ahead[advance] if covered >> advance else NO_ARC, covered >> advance, arc, offset - advance)
        if given.graph.first_arc[node] == given.graph.first_arc[node + 1]:
            after = Coverage(NO_ARC, 0, NO_ARC, -1)
        elif after.covered == 0 and after.last_offset == -1:
            after = Coverage(NO_ARC, 0, long(context.best_in[node]), -1)
        next_level = level + given.level[given.graph.next_state[arc]] - given.level[given.source[arc]]
        move, forward = moves[made], here.forward + regret + cost
        move.target, count = _state_for(states, count, scratch.newest_at, next_level, node, after, forward)
        move.source, move.arc, move.last_arc, move.cost = state, arc, at.last_arc, cost
        move.jump, move.orientation = offset - at.last_offset, orientation_of(offset - at.last_offset)
        move.in_order = in_order
        made += 1
    return count, made


@inline
def _rate_choices(given: _Input, scratch: _Scratch, at: Coverage) -> int:
    """Put the offsets that may come next, and their costs, in `scratch`. Returns how many there are."""
    arc, choices, limits = at.first_arc, 0, given.limits
    for offset in range(limits.window):
        if arc == NO_ARC:
            break
        scratch.ahead[offset] = arc
        if not at.covered >> offset & 1 and _allows(limits, at, offset):
            scratch.offsets[choices] = offset
            if len(given.model):
                find_features(given.context, at, arc, offset, len(given.model), scratch.slots[choices])
                for feature in range(FEATURES):
                    prefetch(given.model, scratch.slots[choices, feature])
            else:
                scratch.costs[choices] = _COST_PER_JUMPED_WORD * abs(offset - at.last_offset - 1)
            choices += 1
        arc = given.context.best_out[given.graph.next_state[arc]]
    if len(given.model):
        for choice in range(choices):
            scratch.costs[choice] = STEP * score_of(given.model, scratch.slots[choice])
        normaliser = softmax(scratch.costs, choices, scratch.probabilities)
        for choice in range(choices):
            scratch.costs[choice] = normaliser - scratch.costs[choice]
    return choices


@inline
def _allows(limits: Limits, at: Coverage, offset: int) -> bool:
    if limits.constraint == IBM:
        skipped = 0
        for before in range(offset):
            skipped += not at.covered >> before & 1
        return skipped <= limits.max_skipped
    if limits.constraint == ITG:
        # Between the last word and the next, no translated word may follow an untranslated one (Zens et al. 2004).
        direction, passed_gap = 1 if offset > at.last_offset else -1, False
        for between in range(max(at.last_offset, -1) + direction, offset, direction):
            if passed_gap and at.covered >> between & 1:
                return False
            passed_gap |= not at.covered >> between & 1
    return True


@inline
def _state_for(
    states: Records, count: int, newest_at: Ints, level: int, node: int, at: Coverage, forward: float
) -> tuple[int, int]:
    """Find or add the state, and note that it can be reached for `forward`. Returns it and the number of states."""
    index = newest_at[level]
    while index != _NONE:
        state = states[index]
        if state.last_arc == at.last_arc and state.covered == at.covered and _same_place(state, node, at):
            state.forward = min(state.forward, forward)
            return long(index), count
        index = state.same_level
    state = states[count]
    state.node, state.first_arc, state.covered = node, at.first_arc, at.covered
    state.last_arc, state.last_offset = at.last_arc, at.last_offset
    state.forward, state.backward, state.number, state.same_level = forward, np.inf, _NONE, newest_at[level]
    newest_at[level] = count
    return count, count + 1


@inline
def _same_place(state: Record, node: int, at: Coverage) -> bool:
    return state.node == node and state.first_arc == at.first_arc and state.last_offset == at.last_offset


@inline
def _prune(given: _Input, states: Records, moves: Records, kept: int, made: int, number: int) -> tuple[int, int]:
    """Of `moves[kept:made]`, keep those on a path within the beam, and number their states from `number`.

    Returns the next free state number and the new end of the moves.
    """
    if made == kept:
        return number + 1, kept
    first, final = kept, states[moves[made - 1].target]
    final.backward = 0
    for index in range(made - 1, first - 1, -1):
        source = states[moves[index].source]
        source.backward = min(source.backward, _onward_cost(given, states, moves[index]))
    reached = -2
    states[0].number = reached
    for index in range(first, made):
        move = moves[index]
        source, onward = states[move.source], _onward_cost(given, states, move)
        good = onward <= source.backward or source.forward + onward <= states[0].backward + given.limits.beam
        if source.number != _NONE and onward < np.inf and (good or move.in_order):
            if source.number == reached:
                source.number = number
                number += 1
            states[move.target].number = reached
            moves[kept] = move
            kept += 1
    final.number = number
    for index in range(first, kept):
        move = moves[index]
        move.source, move.target = states[move.source].number, states[move.target].number
    return number + 1, kept


@inline
def _onward_cost(given: _Input, states: Records, move: Record) -> float:
    return given.context.regret[move.arc] + np.float64(move.cost) + states[move.target].backward
