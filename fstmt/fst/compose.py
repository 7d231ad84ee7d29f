"""Composing lattices with a deterministic machine, such as a language model."""

import numpy as np

from fstmt.core.arrays import Bools, Floats, Ints, Longs, Records
from fstmt.core.hash_table import VACANT, find_slot, new_table
from fstmt.core.jit import ensure_capacity, inline, kernel
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END, EPSILON
from fstmt.fst.build import LatticeError, trim
from fstmt.fst.graph import Graph
from fstmt.fst.machine import Fst, follow_label
from fstmt.fst.pruning import prune

# A state of the result pairs a lattice state with a machine state. `cost` is its best forward cost, and `number` its
# index among the pairs of that lattice state that survive pruning.
_PAIR = np.dtype([("cost", "f8"), ("machine_state", "i4"), ("number", "i4")])
_ARC = np.dtype([("source", "i4"), ("next_state", "i4"), ("origin", "i4"), ("cost", "f4")])
_DROPPED = -1


def compose(
    graph: Graph, costs: Floats, fst: Fst, labels: Ints, weight: float, beam: float, max_states: int
) -> tuple[Graph, Longs]:
    """Compose lattices with a machine, with pruning. Returns the graph and each arc's origin.

    The machine's cost, END included, becomes one more feature. It reads `labels[label]` for each label, and skips
    epsilons. Under `costs` plus `weight` times the machine's cost, each state splits into at most `max_states`, and
    only paths within `beam` of the best are kept. A lattice of one state has no arc to carry a cost, and is unchanged.
    Raises LatticeError if a lattice is left with no path.
    """
    costs, is_word = np.array(costs, np.float32), np.arange(len(labels)) != EPSILON
    phrases = Ragged.from_lengths(is_word, labels[is_word])
    paired, accepted = _pair_states(graph, costs, fst, phrases, (float(weight), float(beam), int(max_states)))
    if not accepted.all():
        raise LatticeError(int(accepted.argmin()), "the machine accepts no path of the lattice")
    if beam < np.inf:
        paired, _ = prune(paired, costs[paired.label] + np.float32(weight) * paired.features[:, 0], beam)
    else:
        paired, _ = trim(paired, np.ones(len(paired.label), np.bool_))
    origin = paired.label.astype(np.int64)
    features = np.hstack([graph.features[origin], paired.features])
    return paired._replace(label=graph.label[origin], features=features), origin


def intersect(graph: Graph, fst: Fst, phrases: Ragged) -> tuple[Graph, Bools]:
    """The paths to which a machine gives a finite cost, where it reads `phrases.row(label)` on each arc.

    Also returns which lattices have any. The others are left out.
    """
    paired, accepted = _pair_states(graph, np.zeros(len(graph.label), np.float32), fst, phrases, (0.0, np.inf, 2**31))
    paired = paired.take(np.flatnonzero(accepted))[0]
    paired = trim(paired, np.ones(len(paired.label), np.bool_))[0]
    return paired._replace(label=graph.label[paired.label], features=graph.features[paired.label]), accepted


def _pair_states(
    graph: Graph, costs: Floats, fst: Fst, phrases: Ragged, limits: tuple[float, float, int]
) -> tuple[Graph, Bools]:
    """The composition with its dead ends, and which lattices have a complete path.

    Its labels are the arcs' origins, and its one feature the machine's cost. Other features would be most of its bytes.
    """
    incoming = Ragged.from_lengths(
        np.bincount(graph.next_state, minlength=graph.states), np.argsort(graph.next_state, kind="stable")
    )
    columns = [("source", "i4"), ("label", "i4"), ("cost", "f4")]
    input_arcs = np.asarray(np.rec.fromarrays([graph.sources(), graph.label, costs], dtype=columns))
    first_pair = np.zeros(graph.states + 1, np.int64)
    arcs = _compose_states(graph.first_arc, incoming, input_arcs, phrases, fst.rows, int(fst.start), limits, first_pair)
    paired, _ = Graph.from_arcs(
        first_pair[graph.first_state], arcs["source"], arcs["next_state"], arcs["origin"], arcs["cost"][:, None]
    )
    return paired, np.diff(first_pair)[graph.first_state[1:] - 1] > 0


@kernel
def _compose_states(
    first_arc: Longs,
    incoming: Ragged,
    input_arcs: Records,
    phrases: Ragged,
    rows: Records,
    start: int,
    limits: tuple[float, float, int],
    first_pair: Longs,
) -> Records:
    """Expand states in topological order, pruning each one's pairs, and return the arcs of the result.

    Fills in `first_pair`: lattice state s becomes the states `first_pair[s]:first_pair[s + 1]`.
    """
    weight, beam, max_states = limits
    pairs, arcs, arc_count = np.empty(0, _PAIR), np.empty(0, _ARC), 0
    for state in range(len(first_arc) - 1):
        arcs_in, max_new = incoming.values[incoming.offsets[state] : incoming.offsets[state + 1]], 1
        for origin in arcs_in:
            max_new += first_pair[input_arcs[origin].source + 1] - first_pair[input_arcs[origin].source]
        pairs, arcs = ensure_capacity(pairs, first_pair[state] + max_new), ensure_capacity(arcs, arc_count + max_new)
        new_pairs, new_arcs, new_pair_count, new_arc_count = pairs[first_pair[state] :], arcs[arc_count:], 0, 0
        if len(arcs_in) == 0:
            new_pairs[0].cost, new_pairs[0].machine_state, new_pair_count = 0.0, start, 1
        table = new_table(max_new)
        pair_at_slot = np.empty(len(table), np.int32)
        for origin in arcs_in:
            input_arc = input_arcs[origin]
            for source in range(first_pair[input_arc.source], first_pair[input_arc.source + 1]):
                is_last = first_arc[state] == first_arc[state + 1]
                machine_state, cost = _advance_machine(
                    rows, pairs[source].machine_state, phrases, input_arc.label, is_last
                )
                if cost == np.inf:
                    continue
                slot = find_slot(table, machine_state)
                if table[slot] == VACANT:
                    table[slot], pair_at_slot[slot] = machine_state, new_pair_count
                    new_pairs[new_pair_count].cost, new_pairs[new_pair_count].machine_state = np.inf, machine_state
                    new_pair_count += 1
                pair, arc = new_pairs[pair_at_slot[slot]], new_arcs[new_arc_count]
                pair.cost = min(pair.cost, pairs[source].cost + input_arc.cost + weight * cost)
                arc.source, arc.next_state, arc.origin, arc.cost = source, pair_at_slot[slot], origin, cost
                new_arc_count += 1
        first_pair[state + 1] = first_pair[state] + _select_pairs(new_pairs[:new_pair_count], beam, max_states)
        arc_count += _compact_survivors(new_pairs[:new_pair_count], new_arcs[:new_arc_count], first_pair[state])
    return arcs[:arc_count]


@inline
def _advance_machine(rows: Records, state: int, phrases: Ragged, label: int, is_last: bool) -> tuple[int, np.float32]:
    """The machine's next state and cost after a phrase, and then after END if the arc enters the final state."""
    cost = np.float32(0)
    for position in range(phrases.offsets[label], phrases.offsets[label + 1]):
        state, own = follow_label(rows, state, phrases.values[position])
        cost += own
    if is_last and cost < np.inf:
        return 0, cost + follow_label(rows, state, END)[1]
    return state, cost


@inline
def _select_pairs(pairs: Records, beam: float, max_states: int) -> int:
    """Beam and histogram pruning: number the pairs that survive, mark the rest _DROPPED, and count the survivors."""
    best, worst = np.inf, -np.inf
    for pair in pairs:
        best, worst = min(best, pair.cost), max(worst, pair.cost)
    # Pairs below `threshold` survive, and those up to `limit` while there is room. Bisection closes the gap.
    threshold, limit = best, min(worst, best + beam)
    for _ in range(24 if len(pairs) > max_states else 0):
        middle = (threshold + limit) / 2
        threshold, limit = (middle, limit) if _count_below(pairs, middle) <= max_states else (threshold, middle)
    room, kept = max_states - _count_below(pairs, threshold), 0
    for pair in pairs:
        is_borderline = threshold <= pair.cost <= limit and room > 0
        room -= is_borderline
        pair.number = kept if is_borderline or pair.cost < threshold else _DROPPED
        kept += pair.number != _DROPPED
    return kept


@inline
def _count_below(pairs: Records, limit: float) -> int:
    count = 0
    for pair in pairs:
        count += pair.cost < limit
    return count


@inline
def _compact_survivors(pairs: Records, arcs: Records, first_state: int) -> int:
    """Move the surviving pairs, and the arcs into them, to the front. Returns the number of those arcs."""
    kept = 0
    for arc in arcs:
        if pairs[arc.next_state].number != _DROPPED:
            arc.next_state = first_state + pairs[arc.next_state].number
            arcs[kept] = arc
            kept += 1
    for pair in pairs:
        if pair.number != _DROPPED:
            pairs[pair.number] = pair
    return kept
