"""Taking the finished part off the lattice that the search is building, so that the rest stays small."""

import numpy as np

from fstmt.core.arrays import Doubles, Longs, Records
from fstmt.core.jit import inline, kernel
from fstmt.formats.ctc.records import ARC, NONE, Workspace

_ROUNDING = 1e-6


@kernel
def find_cut(work: Workspace, deadline: int) -> int:
    """The state up to which the best path is to be settled.

    That is the last one that all tokens' paths share, or if later, the last whose word ended by the frame `deadline`.
    """
    shared = cut = work.tokens[0].origin
    for index in range(work.progress[0].tokens):
        other = work.tokens[index].origin
        while other != shared:
            shared, other = min(shared, other), _get_predecessor(work, max(shared, other))
    while cut > shared and work.arcs[work.states[cut].best_arc].end > deadline:
        cut = _get_predecessor(work, cut)
    return cut


@inline
def _get_predecessor(work: Workspace, state: int) -> int:
    return work.arcs[work.states[state].best_arc].source


@kernel
def trace_best_path(work: Workspace, state: int) -> Longs:
    """The arcs of the best path to a state."""
    path = np.empty(state, np.int64)
    first = len(path)
    while state > 0:
        first -= 1
        path[first], state = work.states[state].best_arc, _get_predecessor(work, state)
    return path[first:]


@kernel
def copy_good_arcs(work: Workspace, final: int, beam: float, first_state: int) -> Records:
    """The arcs of the paths to `final` that are within `beam` of the best, with states numbered from `first_state`."""
    states, arcs, limit = work.progress[0].states, work.progress[0].arcs, work.states[final].cost + beam + _ROUNDING
    backward, new_state = np.full(states, np.inf), np.empty(states, np.int32)
    backward[final] = 0
    _relax_backward(work.arcs, arcs, backward)
    for state in range(states):
        new_state[state] = first_state
        first_state += work.states[state].cost + backward[state] <= limit + _ROUNDING
    copies, count = np.empty(arcs, ARC), 0
    for index in range(arcs):
        arc = work.arcs[index]
        if work.states[arc.source].cost + arc.cost + backward[arc.next_state] <= limit:
            copies[count] = arc
            copies[count].source, copies[count].next_state = new_state[arc.source], new_state[arc.next_state]
            count += 1
    return copies[:count].copy()


@kernel
def restart_from(work: Workspace, cut: int) -> None:
    """Make `cut` state 0. Drop the tokens whose best paths avoid it, and the arcs that no token can still use."""
    progress, arcs, states = work.progress[0], work.arcs, work.states
    is_after, backward = np.zeros(progress.states, np.bool_), np.full(progress.states, np.inf)
    for state in range(cut, progress.states):
        is_after[state] = state == cut or is_after[_get_predecessor(work, state)]
    tokens, progress.tokens = progress.tokens, 0
    for index in range(tokens):
        if is_after[work.tokens[index].origin]:
            work.tokens[progress.tokens], backward[work.tokens[index].origin] = work.tokens[index], 0
            progress.tokens += 1
    _relax_backward(arcs, progress.arcs, backward)
    new_state, progress.states = np.full(progress.states, NONE), 0
    for state in range(cut, len(new_state)):
        if is_after[state] and backward[state] < np.inf:
            new_state[state], states[progress.states] = progress.states, states[state]
            progress.states += 1
    old_arcs, progress.arcs = progress.arcs, 0
    for index in range(old_arcs):
        source, next_state = new_state[arcs[index].source], new_state[arcs[index].next_state]
        if source != NONE and next_state != NONE:
            arcs[progress.arcs] = arcs[index]
            arcs[progress.arcs].source, arcs[progress.arcs].next_state = source, next_state
            if states[next_state].best_arc == index:
                states[next_state].best_arc = progress.arcs
            progress.arcs += 1
    for index in range(progress.tokens):
        work.tokens[index].origin = new_state[work.tokens[index].origin]


@inline
def _relax_backward(arcs: Records, count: int, backward: Doubles) -> None:
    for index in range(count - 1, -1, -1):
        arc = arcs[index]
        backward[arc.source] = min(backward[arc.source], arc.cost + backward[arc.next_state])
