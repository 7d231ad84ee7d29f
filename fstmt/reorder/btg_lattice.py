"""Merging the orders sampled from the BTG parser into a reordering lattice."""

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, Longs, Records
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.jit import kernel
from fstmt.fst.arc_context import CENTRE, NO_ARC, Context
from fstmt.reorder.btg_parser import BtgParser
from fstmt.reorder.btg_pieces import Pieces
from fstmt.reorder.jump_model import orientations_of
from fstmt.reorder.permutation_lattice import MOVE

_DRAWS = 100
_WORDS_AT_ONCE = 2000  # each has up to _DRAWS steps, so this bounds the memory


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
    steps = parser.sample_orders(offsets, context.words[arcs, CENTRE], context.classes[arcs, CENTRE], _DRAWS)
    word = offsets[steps["piece"]] + steps["word"]
    first_state, source, target = _number_states(steps, pieces)
    costs, distinct = _compute_choice_costs(source, target, arcs[word], steps["draws"])
    word_costs, _ = _compute_choice_costs(pieces.before, pieces.after, arcs, np.ones(len(arcs)))
    kept = distinct[np.argsort(source[distinct], kind="stable")]
    steps, word, moves = steps[kept], word[kept], np.zeros(len(kept), MOVE)
    moves["source"], moves["target"], moves["arc"] = source[kept], target[kept], arcs[word]
    moves["jump"] = steps["word"] - steps["last"]
    moves["last_arc"] = np.where(steps["place"] > 0, arcs[word - moves["jump"]], NO_ARC)
    moves["orientation"], moves["cost"] = orientations_of(moves["jump"]), costs[kept] - word_costs[word]
    return first_state, moves


def _compute_choice_costs(source: Array, target: Array, arc: Ints, counts: Array) -> tuple[Doubles, Longs]:
    """For counted transitions, -ln of each one's share of all that leave its source; and where each first occurs."""
    transition, firsts = intern_keys(pair_keys(intern_keys(pair_keys(source, target))[0], arc))
    return np.log(np.bincount(source, counts)[source] / np.bincount(transition, counts)[transition]), firsts


def _number_states(steps: Records, pieces: Pieces) -> tuple[Longs, Longs, Longs]:
    """Number the states topologically. Returns each lattice's first state, and each step's source and target.

    Give each node a value, and each arc the difference between its ends. The sum over the covered arcs then depends
    only on where the covered stretches begin and end. With random values it is a hash of the coverage, and with the
    nodes' own numbers it measures progress.
    """
    first, end = pieces.arcs.offsets[steps["piece"]], pieces.arcs.offsets[steps["piece"] + 1]
    word, start, nodes = first + steps["word"], pieces.before[first], pieces.first_node

    def sum_coverage(values: Longs) -> Longs:
        """The sums before each step, after each step, and at the start of each lattice."""
        gains = values[pieces.after] - values[pieces.before]
        sums = values[start] + _sum_selected(gains, first, steps["covered"].copy())
        return np.concatenate([sums, sums + gains[word], values[nodes]])

    # The order within a piece is forgotten at its end.
    is_inside = first + steps["place"] + 1 < end
    last_before = np.where(steps["place"] > 0, pieces.after[first + steps["last"]], start)
    last_node = np.concatenate([last_before, pieces.after[np.where(is_inside, word, end - 1)], nodes])
    coverage_hash, last_hash = np.random.default_rng(0).integers(2**62, size=(2, nodes[-1] + 1))
    state, firsts = intern_keys((sum_coverage(coverage_hash) + last_hash[last_node]) & (2**63 - 1))
    number = np.empty(len(firsts), np.int64)
    number[np.argsort(sum_coverage(np.arange(nodes[-1] + 1))[firsts], kind="stable")] = np.arange(len(firsts))
    source, target, first_state = np.split(number[state], [len(steps), 2 * len(steps)])
    return first_state, source, target


@kernel
def _sum_selected(values: Longs, firsts: Longs, bit_sets: Longs) -> Longs:
    """For each bit set, the sum of the values that it selects. Its lowest bit stands for the value at `firsts`."""
    sums = np.zeros(len(firsts), np.int64)
    for index in range(len(sums)):
        place, bits = firsts[index], bit_sets[index]
        while bits:
            sums[index] += values[place] * (bits & 1)
            place, bits = place + 1, bits >> 1
    return sums
