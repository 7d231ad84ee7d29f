"""Expanding a machine's failure arcs for just the states and labels that one input reaches."""

from typing import Any

import numpy as np

from fstmt.core.arrays import Array, Ints, Longs, Records
from fstmt.core.hash_table import add_key, intern_keys, new_table, pair_key
from fstmt.core.jit import kernel
from fstmt.core.ragged import lengths_to_offsets
from fstmt.core.vocab import END, EPSILON
from fstmt.fst.machine import Fst, follow_label
from fstmt.fst.transducers import acceptor, output_side

_MOVE = np.dtype([("state", "i4"), ("symbol", "i4"), ("next_state", "i4"), ("cost", "f4")])


def expand_reachable(fst: Any, machine: Fst, labels: Ints, weight: float, max_states: int) -> Any | None:
    """The machine as a pynini acceptor of the symbols that `fst` writes, with no back-off and its costs times `weight`.

    It reads symbol i as `labels[i]`. The result is None if its composition with `fst` would have more than
    `max_states` states. They are counted here by breadth-first search, as pynini cannot be stopped at a budget.
    """
    side = output_side(fst)
    first_arc = lengths_to_offsets(np.bincount(side.source, minlength=len(side.final_cost)))
    arcs = first_arc, np.array(side.next_state), np.array(side.label), side.final_cost < np.inf
    room, pairs, count = 2 * len(side.final_cost) + 1000, 0, -1
    while count < 0 and pairs <= max_states:
        queue, moves = np.empty(min(room, max_states + 1), np.int64), np.empty(room, _MOVE)
        queue[0] = side.start << 32 | machine.start
        pairs, count = _explore(arcs, labels, machine.rows, queue, moves)
        room *= 4
    if pairs > max_states:
        return None
    moves = moves[:count][moves["cost"][:count] < np.inf]
    cost, ends = moves["cost"] * weight, moves["symbol"] == END
    states = np.concatenate([[machine.start], moves["state"], moves["next_state"]], dtype=np.int64)
    numbers, firsts = intern_keys(states)
    source, next_state = numbers[1:].reshape(2, -1)
    final_cost = np.full(len(firsts), np.inf)
    final_cost[source[ends]] = cost[ends]
    return acceptor(final_cost, source[~ends], next_state[~ends], moves["symbol"][~ends], cost[~ends])


@kernel
def _explore(
    arcs: tuple[Longs, Ints, Ints, Array], labels: Ints, rows: Records, queue: Longs, moves: Records
) -> tuple[int, int]:
    """Visit each pair of a lattice state and a machine state, from `queue[0]`, and list the machine's moves.

    Returns the numbers of pairs and of moves. The second is -1 if either array is too short.
    """
    first_arc, next_state, symbols, is_final = arcs
    visited, made = new_table(len(queue)), new_table(len(moves))
    done, pairs, count = 0, 1, 0
    while done < pairs:
        here, state = queue[done] >> 32, queue[done] & 0xFFFFFFFF
        done += 1
        # A final state has one more arc, which reads END and leads nowhere.
        for arc in range(first_arc[here], first_arc[here + 1] + is_final[here]):
            if pairs == len(queue) or count == len(moves):
                return pairs, -1
            is_end, move = arc == first_arc[here + 1], moves[count]
            move.state, move.symbol, move.next_state, move.cost = state, END if is_end else symbols[arc], state, 0
            if move.symbol != EPSILON:
                move.next_state, move.cost = follow_label(rows, state, END if is_end else labels[move.symbol])
                count += add_key(made, pair_key(state, move.symbol))
            if not is_end and move.cost < np.inf:
                queue[pairs] = pair_key(next_state[arc], move.next_state)
                pairs += add_key(visited, queue[pairs])
    return pairs, count
