"""Building the lattice of an input lattice's word orders, by beam search under a window, IBM or ITG constraint.

A state is a coverage: the first untranslated word, and which words after it are translated. In a lattice, the words
after it are those on a route from it (see `detours`). Under ITG a state also has a stack of blocks. Every path of the
input is also kept in its original order.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints, Longs, Record, Records, long
from fstmt.core.jit import ensure_capacity, inline, kernel, prefetch
from fstmt.core.loglinear import WEIGHT_STEP, softmax
from fstmt.fst.arc_context import NO_ARC, Context
from fstmt.fst.graph import Graph
from fstmt.fst.levels import compute_levels
from fstmt.reorder.detours import Route, count_rivals, find_next_route
from fstmt.reorder.itg_stack import BlockStack, can_shift, shift_and_reduce
from fstmt.reorder.jump_model import FEATURES_PER_JUMP, CoverageState, hash_jump_features, orientation_of, sum_weights

WINDOW, IBM, ITG = range(3)
_NONE = _NO_ROOM = -1
_COST_PER_JUMPED_WORD = 0.5  # guides the beam where there is no model


class PermutationLimits(NamedTuple):
    """Which orders are allowed (WINDOW, IBM or ITG), and how hard they are pruned."""

    constraint: int
    window: int  # how many words, from the first untranslated one, may come next
    max_skipped: int  # under IBM, how many untranslated words a word may overtake
    beam: float
    states_per_word: int
    takes_detours: bool  # if so, a level also has room for more states where the lattice is wide


# A search state. `node` is the input state before the first untranslated word. If no word is skipped, `first_arc` is
# NO_ARC, and any arc from `node` can be that word. `detour` is the one later arc, if any, that the state is bound to
# although it is not the best from its input state. `same_level` links a level's states; `number` is the output state.
_STATE = np.dtype(
    [
        ("covered", "i8"),
        ("forward", "f8"),
        ("backward", "f8"),
        ("block_starts", "u4"),
        ("rests_left", "u4"),
        ("node", "i4"),
        ("first_arc", "i4"),
        ("detour", "i4"),
        ("last_arc", "i4"),
        ("last_offset", "i4"),
        ("same_level", "i4"),
        ("number", "i4"),
    ],
    align=True,
)
# An arc of a reordering lattice: it translates the input's `arc` after `last_arc`, `jump` words further on.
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


class _PermutationInputs(NamedTuple):
    """What the search reads: the lattices, each arc's source state, each state's level, and the jump model."""

    graph: Graph
    source: Ints
    level: Ints
    room: Longs  # how many states to expand at each level, counting each lattice's levels from its first state
    context: Context
    model: Array  # empty where there is none
    limits: PermutationLimits


class _PermutationBuffers(NamedTuple):
    """Working arrays, reused from state to state. A choice is a word that may be translated next."""

    level_heads: Ints  # for each level, the head of its list of states
    ahead: Longs  # the arc at each offset
    offsets: Longs
    costs: Floats
    probabilities: Floats
    slots: Longs  # a row for each choice


def permute_lattices(graph: Graph, context: Context, model: Array, limits: PermutationLimits) -> tuple[Longs, Records]:
    """Find each lattice's likely orders. Returns the new graph's `first_state`, and its MOVEs sorted by source."""
    source, level, room = graph.sources(), compute_levels(graph), np.full(graph.states, limits.states_per_word)
    if limits.takes_detours:
        room += count_rivals(graph, level, limits.window)
    return _permute_all(_PermutationInputs(graph, source, level, room, context, model, limits))


@kernel
def _permute_all(inputs: _PermutationInputs) -> tuple[Longs, Records]:
    """Search and prune each lattice in turn, starting one again with larger arrays if they fill up."""
    graph, window = inputs.graph, inputs.limits.window
    scratch = _PermutationBuffers(
        np.empty(len(inputs.level), np.int32),
        np.empty(window + 1, np.int64),
        np.empty(window, np.int64),
        np.empty(window, np.float32),
        np.empty(window, np.float32),
        np.empty((window, FEATURES_PER_JUMP), np.int64),
    )
    first_state = np.zeros(len(graph.first_state), np.int64)
    states, moves, kept = np.empty(4096, _STATE), np.empty(4096 + 4 * len(graph.label), MOVE), long(0)
    lattice = long(0)
    while lattice < len(first_state) - 1:
        move_count = _search_lattice(inputs, scratch, lattice, states, moves, kept)
        if move_count == _NO_ROOM:
            states, moves = ensure_capacity(states, len(states) + 1), ensure_capacity(moves, len(moves) + 1)
        else:
            first_state[lattice + 1], kept = _prune_moves(inputs, states, moves, kept, move_count, first_state[lattice])
            lattice += 1
    return first_state, moves[:kept]


@inline
def _search_lattice(
    inputs: _PermutationInputs,
    scratch: _PermutationBuffers,
    lattice: int,
    states: Records,
    moves: Records,
    move_count: int,
) -> int:
    """Append a lattice's moves, level by level from state 0. Returns the new number of moves, or _NO_ROOM."""
    first_arc, limits, level_heads = inputs.graph.first_arc, inputs.limits, scratch.level_heads
    start, final = inputs.graph.first_state[lattice], inputs.graph.first_state[lattice + 1] - 1
    for level in range(inputs.level[final] + 1):
        level_heads[level] = _NONE
    nothing, empty = CoverageState(NO_ARC, 0, NO_ARC, -1), BlockStack(0, 0)
    _, state_count = _find_or_add_state(states, long(0), level_heads, long(0), start, nothing, empty, long(NO_ARC), 0.0)
    for level in range(inputs.level[final]):
        best, cutoff = _find_beam_cutoff(states, level_heads[level], limits.beam, inputs.room[start + level])
        state = level_heads[level]
        while state != _NONE:
            node, first = states[state].node, states[state].first_arc
            survives = states[state].forward <= cutoff
            slack = best + limits.beam - states[state].forward if survives else -np.inf
            for arc in range(first_arc[node], first_arc[node + 1]):
                if first == NO_ARC or (first == arc and survives):
                    state_count, move_count = _expand_routes(
                        inputs, scratch, states, state_count, moves, move_count, state, arc, level, slack
                    )
                    if move_count == _NO_ROOM:
                        return _NO_ROOM
            state = states[state].same_level
    return move_count


@inline
def _find_beam_cutoff(states: Records, head: int, beam: float, room: int) -> tuple[float, float]:
    """A level's best forward cost, and the worst to expand: the beam narrows until about `room` states remain."""
    best, state, size = np.inf, head, 0
    while state != _NONE:
        best, state, size = min(best, states[state].forward), states[state].same_level, size + 1
    width = beam
    while size > room and width > 0.01:
        state, size = head, 0
        while state != _NONE:
            size, state = size + (states[state].forward <= best + width), states[state].same_level
        if size > room:
            width = 0.85 * min(width, 100.0)
    return best, best + width


@inline
def _expand_routes(
    inputs: _PermutationInputs,
    scratch: _PermutationBuffers,
    states: Records,
    state_count: int,
    moves: Records,
    move_count: int,
    state: int,
    first: int,
    level: int,
    slack: float,
) -> tuple[int, int]:
    """Expand `state` along each route from the word `first`. Returns the numbers of states and moves, or _NO_ROOM."""
    here, window = states[state], inputs.limits.window
    regret = np.float64(inputs.context.regret[first]) if here.first_arc == NO_ARC else 0.0
    route = Route(first, long(here.detour), long(0), regret)
    while route.first_arc != NO_ARC:
        if state_count + window > len(states) or move_count + window > len(moves):
            return long(_NO_ROOM), long(_NO_ROOM)
        state_count, move_count = _expand_state(
            inputs, scratch, states, state_count, moves, move_count, state, route, level, slack
        )
        if here.detour != NO_ARC or not inputs.limits.takes_detours:
            break
        route = find_next_route(inputs.graph, inputs.context, window, here.covered, route, regret, slack)
    return state_count, move_count


@inline
def _expand_state(
    inputs: _PermutationInputs,
    scratch: _PermutationBuffers,
    states: Records,
    state_count: int,
    moves: Records,
    move_count: int,
    state: int,
    route: Route,
    level: int,
    slack: float,
) -> tuple[int, int]:
    """Add the moves from `state` along a route that cost at most `slack` more than its cheapest, or are monotone.

    Returns the new numbers of states and moves.
    """
    here, context, ahead = states[state], inputs.context, scratch.ahead
    first, regret = route.first_arc, route.regret
    coverage = CoverageState(first, here.covered, long(here.last_arc), long(here.last_offset))
    stack = BlockStack(long(here.block_starts), long(here.rests_left))
    choices = _score_choices(inputs, scratch, coverage, stack, route.detour)
    cheapest = scratch.costs[0]
    for choice in range(choices):
        cheapest = min(cheapest, scratch.costs[choice])
    for choice in range(choices):
        offset, cost = scratch.offsets[choice], scratch.costs[choice]
        in_order = offset == 0 and coverage.covered == 0
        if offset < route.nearest or (not in_order and cost - cheapest + regret > slack):
            continue
        arc, covered, advance = ahead[offset], coverage.covered | 1 << offset, 0
        while covered >> advance & 1:
            advance += 1
        node = inputs.source[first] if advance == 0 else inputs.graph.next_state[ahead[advance - 1]]
        after = CoverageState(
            ahead[advance] if covered >> advance else NO_ARC, covered >> advance, arc, offset - advance
        )
        if inputs.graph.first_arc[node] == inputs.graph.first_arc[node + 1]:
            after = CoverageState(NO_ARC, 0, NO_ARC, -1)
        elif after.covered == 0 and after.last_offset == -1:
            after = CoverageState(NO_ARC, 0, long(context.best_in[node]), -1)
        blocks = stack
        if inputs.limits.constraint == ITG:
            blocks = shift_and_reduce(stack, covered, coverage.last_offset, offset)
            blocks = BlockStack(blocks.starts >> advance, blocks.rests_left >> advance)
        detour = route.detour if after.covered != 0 and route.detour > after.first_arc else NO_ARC
        next_level = level + inputs.level[inputs.graph.next_state[arc]] - inputs.level[inputs.source[arc]]
        move, forward = moves[move_count], here.forward + regret + cost
        move.target, state_count = _find_or_add_state(
            states, state_count, scratch.level_heads, next_level, node, after, blocks, detour, forward
        )
        move.source, move.arc, move.last_arc, move.cost = state, arc, coverage.last_arc, cost
        move.jump, move.orientation = offset - coverage.last_offset, orientation_of(offset - coverage.last_offset)
        move.in_order = in_order
        move_count += 1
    return state_count, move_count


@inline
def _score_choices(
    inputs: _PermutationInputs, scratch: _PermutationBuffers, coverage: CoverageState, stack: BlockStack, detour: int
) -> int:
    """Put the offsets that may come next, and their costs, in `scratch`. Returns how many there are."""
    arc, choices, limits = coverage.first_arc, 0, inputs.limits
    for offset in range(limits.window):
        if arc == NO_ARC:
            break
        scratch.ahead[offset] = arc
        if not coverage.covered >> offset & 1 and _constraint_allows(limits, coverage, stack, offset):
            scratch.offsets[choices] = offset
            if len(inputs.model):
                hash_jump_features(inputs.context, coverage, arc, offset, len(inputs.model), scratch.slots[choices])
                for feature in range(FEATURES_PER_JUMP):
                    prefetch(inputs.model, scratch.slots[choices, feature])
            else:
                scratch.costs[choices] = _COST_PER_JUMPED_WORD * abs(offset - coverage.last_offset - 1)
            choices += 1
        node = inputs.graph.next_state[arc]
        arc = detour if detour != NO_ARC and inputs.source[detour] == node else long(inputs.context.best_out[node])
    if len(inputs.model):
        for choice in range(choices):
            scratch.costs[choice] = WEIGHT_STEP * sum_weights(inputs.model, scratch.slots[choice])
        normaliser = softmax(scratch.costs, choices, scratch.probabilities)
        for choice in range(choices):
            scratch.costs[choice] = normaliser - scratch.costs[choice]
    return choices


@inline
def _constraint_allows(limits: PermutationLimits, coverage: CoverageState, stack: BlockStack, offset: int) -> bool:
    """Whether the IBM or ITG constraint, if there is one, lets the word at `offset` be translated next."""
    if limits.constraint == IBM:
        skipped = 0
        for before in range(offset):
            skipped += not coverage.covered >> before & 1
        return skipped <= limits.max_skipped
    return limits.constraint != ITG or can_shift(stack, coverage.last_offset, offset)


@inline
def _find_or_add_state(
    states: Records,
    state_count: int,
    level_heads: Ints,
    level: int,
    node: int,
    coverage: CoverageState,
    stack: BlockStack,
    detour: int,
    forward: float,
) -> tuple[int, int]:
    """Find or add a state, and lower its forward cost to `forward`. Returns its index and the number of states."""
    index = level_heads[level]
    while index != _NONE:
        state = states[index]
        if (
            state.last_arc == coverage.last_arc
            and state.covered == coverage.covered
            and state.detour == detour
            and _same_position(state, node, coverage)
            and state.block_starts == stack.starts
            and state.rests_left == stack.rests_left
        ):
            state.forward = min(state.forward, forward)
            return long(index), state_count
        index = state.same_level
    state = states[state_count]
    state.node, state.first_arc, state.covered = node, coverage.first_arc, coverage.covered
    state.last_arc, state.last_offset, state.detour = coverage.last_arc, coverage.last_offset, detour
    state.block_starts, state.rests_left = stack
    state.forward, state.backward, state.number, state.same_level = forward, np.inf, _NONE, level_heads[level]
    level_heads[level] = state_count
    return state_count, state_count + 1


@inline
def _same_position(state: Record, node: int, coverage: CoverageState) -> bool:
    return state.node == node and state.first_arc == coverage.first_arc and state.last_offset == coverage.last_offset


@inline
def _prune_moves(
    inputs: _PermutationInputs, states: Records, moves: Records, kept: int, move_count: int, number: int
) -> tuple[int, int]:
    """Keep those of `moves[kept:move_count]` that are monotone or on a path within the beam (forward-backward pruning).

    Their states are numbered from `number`. Returns the next free state number and the new number of moves.
    """
    if move_count == kept:
        return number + 1, kept
    first, final = kept, states[moves[move_count - 1].target]
    final.backward = 0
    for index in range(move_count - 1, first - 1, -1):
        source = states[moves[index].source]
        source.backward = min(source.backward, _cost_to_end(inputs, states, moves[index]))
    reached = -2
    states[0].number = reached
    for index in range(first, move_count):
        move = moves[index]
        source, onward = states[move.source], _cost_to_end(inputs, states, move)
        good = onward <= source.backward or source.forward + onward <= states[0].backward + inputs.limits.beam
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
def _cost_to_end(inputs: _PermutationInputs, states: Records, move: Record) -> float:
    """The cost of the best path to the final state that begins with `move`."""
    return inputs.context.regret[move.arc] + np.float64(move.cost) + states[move.target].backward
