"""Merging the orders sampled from the BTG parser into a reordering lattice."""

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, Longs, Records
from fstmt.core.hash_table import intern_keys, mix_hash, pair_keys
from fstmt.core.jit import kernel
from fstmt.core.ragged import stable_argsort
from fstmt.fst.arc_context import CENTRE, NO_ARC, Context
from fstmt.reorder.btg_parser import BtgParser
from fstmt.reorder.btg_pieces import Pieces
from fstmt.reorder.jump_model import orientations_of
from fstmt.reorder.permutation_lattice import MOVE

_WORDS_AT_ONCE = 10_000  # each has at most a step for each draw, so this bounds the memory


def preorder_pieces(pieces: Pieces, context: Context, parser: BtgParser) -> tuple[Longs, Records]:
    """Sample orders of the pieces, and merge them. Returns `first_state` and MOVEs, as `permute_lattices` does."""
    first_states, parts = [np.zeros(1, np.int64)], []
    for group in pieces.split(_WORDS_AT_ONCE):
        first_state, moves = _merge_orders(group, context, parser)
        states_before = first_states[-1][-1]
        moves["source"] += states_before
        moves["target"] += states_before
        first_states.append(first_state[1:] + states_before)
        parts.append(moves)
    return np.concatenate(first_states), np.concatenate(parts)


def _merge_orders(pieces: Pieces, context: Context, parser: BtgParser) -> tuple[Longs, Records]:
    """`preorder_pieces` for one group of lattices.

    Orders share a state where they have covered the same stretches of the input and end at the same node. The result
    therefore holds many more orders than were sampled, and combines words that were parsed in different pieces.

    A move costs -ln of the share of its state's samples that take it. That share includes the choice of the move's
    word among its rivals, which is no matter of order, so the cost of that choice is subtracted.
    """
    offsets, arcs = pieces.arcs
    steps = parser.sample_orders(offsets, context.words[arcs, CENTRE], context.classes[arcs, CENTRE])
    first_state, source, target = _number_states(steps, pieces)
    word = offsets[steps["piece"]] + steps["word"]
    costs, distinct = _compute_choice_costs(source, target, arcs[word], steps["draws"])
    word_costs, _ = _compute_choice_costs(pieces.before, pieces.after, arcs, np.ones(len(arcs)))
    kept = distinct[stable_argsort(source[distinct])]
    last, word, moves = steps["last"][kept], word[kept], np.zeros(len(kept), MOVE)
    moves["source"], moves["target"], moves["arc"] = source[kept], target[kept], arcs[word]
    moves["jump"] = jump = steps["word"][kept] - last
    moves["last_arc"] = np.where(last >= 0, arcs[word - jump], NO_ARC)
    moves["orientation"], moves["cost"] = orientations_of(jump), costs[kept] - word_costs[word]
    return first_state, moves


def _compute_choice_costs(source: Array, target: Array, arc: Ints, counts: Array) -> tuple[Doubles, Longs]:
    """For counted transitions, -ln of each one's share of all that leave its source; and where each first occurs."""
    transition, firsts = intern_keys(pair_keys(intern_keys(pair_keys(source, target))[0], arc))
    return np.log(np.bincount(source, counts)[source] / np.bincount(transition, counts)[transition]), firsts


def _number_states(steps: Records, pieces: Pieces) -> tuple[Longs, Longs, Longs]:
    """Number the states topologically. Returns each lattice's first state, and each step's source and target."""
    keys, progress = _identify_states(steps, pieces)
    state, firsts = intern_keys(keys)
    number = np.empty(len(firsts), np.int64)
    number[stable_argsort(progress[firsts])] = np.arange(len(firsts))
    target, piece_start, first_state = np.split(number[state], [len(steps), len(steps) + pieces.arcs.size])
    return first_state, np.where(steps["previous"] < 0, piece_start[steps["piece"]], target[steps["previous"]]), target


@kernel
def _identify_states(steps: Records, pieces: Pieces) -> tuple[Longs, Longs]:
    """A key and a measure of progress for the state after each step, before each piece, and before each lattice.

    Give each node a value, and each arc the difference between its ends. The sum over the covered arcs then depends
    only on where the covered stretches begin and end. With the nodes' own numbers it measures progress, and with their
    hashes, under exclusive or, it is a hash of the coverage.
    """
    offsets, first_lattice = pieces.arcs.offsets, len(steps) + len(pieces.arcs.offsets) - 1
    size = first_lattice + len(pieces.first_node)
    keys, progress, coverage = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int64)
    for state in range(len(steps), size):
        is_piece = state < first_lattice
        node = pieces.before[offsets[state - len(steps)]] if is_piece else pieces.first_node[state - first_lattice]
        progress[state], coverage[state] = node, mix_hash(0, node)
        keys[state] = mix_hash(coverage[state], node)
    for state in range(len(steps)):
        step = steps[state]
        source = step.previous if step.previous >= 0 else len(steps) + step.piece
        word, end = offsets[step.piece] + step.word, pieces.after[offsets[step.piece + 1] - 1]
        before, after = pieces.before[word], pieces.after[word]
        progress[state] = progress[source] + after - before
        coverage[state] = coverage[source] ^ mix_hash(0, after) ^ mix_hash(0, before)
        # The order within a piece is forgotten at its end.
        keys[state] = mix_hash(coverage[state], end if progress[state] == end else after)
    return keys, progress
