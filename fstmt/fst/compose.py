"""Composing lattices with a deterministic machine, such as a language model."""

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs, Records
from fstmt.core.jit import inline, kernel, with_room
from fstmt.core.ragged import Ragged
from fstmt.core.table import VACANT, new_table, slot_of
from fstmt.core.vocab import END, EPSILON
from fstmt.fst.build import LatticeError, trim
from fstmt.fst.graph import Graph
from fstmt.fst.machine import Fst, step
from fstmt.fst.pruning import prune

# A state of the result pairs a state of the lattice with one of the machine. `number` is its place once pruned.
_PAIR = np.dtype([("cost", "f8"), ("machine_state", "i4"), ("number", "i4")])
_ARC = np.dtype([("source", "i4"), ("next_state", "i4"), ("origin", "i4"), ("cost", "f4")])
_DROPPED = -1


def compose(
    graph: Graph, costs: Floats, fst: Fst, labels: Ints, weight: float, beam: float, max_states: int
) -> tuple[Graph, Longs]:
    """The paths that `fst` accepts, with its cost, END included, as one more feature; and each arc's origin.

    The machine reads `labels[label]` for each label, and passes over epsilons. Under `costs` plus `weight` times the
    machine's, each state splits into at most `max_states`, and only paths within `beam` of the best stay.
    A lone state has no arc to bear a cost, and stays as it is. Raises LatticeError if a lattice is left with no path.
    """
    costs, read = np.array(costs, np.float32), np.where(graph.label == EPSILON, EPSILON, labels[graph.label])
    incoming = Ragged.from_lengths(
        np.bincount(graph.next_state, minlength=graph.states), np.argsort(graph.next_state, kind="stable")
    )
    steps = np.rec.fromarrays([graph.sources(), read, costs], dtype=[("source", "i4"), ("label", "i4"), ("cost", "f4")])
    first_pair = np.zeros(graph.states + 1, np.int64)
    limits = float(weight), float(beam), int(max_states)
    arcs = _pair_up(graph.first_arc, incoming, np.asarray(steps), fst.rows, int(fst.start), limits, first_pair)
    if not (accepted := np.diff(first_pair)[graph.first_state[1:] - 1]).all():
        raise LatticeError(int(accepted.argmin()), "the machine accepts no path of the lattice")
    # Features join once the pruning is done, as they are most of an arc's bytes.
    paired, order = Graph.from_arcs(
        first_pair[graph.first_state], arcs["source"], arcs["next_state"], arcs["origin"], arcs["cost"][:, None]
    )
    if beam < np.inf:
        paired, _ = prune(paired, costs[paired.label] + np.float32(weight) * paired.features[:, 0], beam)
    else:
        paired, _ = trim(paired, np.ones(len(order), np.bool_))
    origin = paired.label.astype(np.int64)
    features = np.hstack([graph.features[origin], paired.features])
    return paired._replace(label=graph.label[origin], features=features), origin


@kernel
def _pair_up(
    first_arc: Longs,
    incoming: Ragged,
    steps: Records,
    rows: Records,
    start: int,
    limits: tuple[float, float, int],
    first_pair: Longs,
) -> Records:
    """The result's arcs. State s of the lattices becomes the states `first_pair[s]:first_pair[s + 1]`."""
    weight, beam, max_states = limits
    pairs, arcs, arc_count = np.empty(0, _PAIR), np.empty(0, _ARC), 0
    for state in range(len(first_arc) - 1):
        ways_in, most = incoming.values[incoming.offsets[state] : incoming.offsets[state + 1]], 1
        for origin in ways_in:
            most += first_pair[steps[origin].source + 1] - first_pair[steps[origin].source]
        pairs, arcs = with_room(pairs, first_pair[state] + most), with_room(arcs, arc_count + most)
        new_pairs, new_arcs, found, made = pairs[first_pair[state] :], arcs[arc_count:], 0, 0
        if len(ways_in) == 0:
            new_pairs[0].cost, new_pairs[0].machine_state, found = 0.0, start, 1
        table = new_table(most)
        pair_in = np.empty(len(table), np.int32)
        for origin in ways_in:
            way = steps[origin]
            for source in range(first_pair[way.source], first_pair[way.source + 1]):
                is_last = first_arc[state] == first_arc[state + 1]
                machine_state, cost = _read(rows, pairs[source].machine_state, way.label, is_last)
                if cost == np.inf:
                    continue
                slot = slot_of(table, machine_state)
                if table[slot] == VACANT:
                    table[slot], pair_in[slot] = machine_state, found
                    new_pairs[found].cost, new_pairs[found].machine_state = np.inf, machine_state
                    found += 1
                pair, arc = new_pairs[pair_in[slot]], new_arcs[made]
                pair.cost = min(pair.cost, pairs[source].cost + way.cost + weight * cost)
                arc.source, arc.next_state, arc.origin, arc.cost = source, pair_in[slot], origin, cost
                made += 1
        first_pair[state + 1] = first_pair[state] + _choose(new_pairs[:found], beam, max_states)
        arc_count += _close_ranks(new_pairs[:found], new_arcs[:made], first_pair[state])
    return arcs[:arc_count]


@inline
def _read(rows: Records, state: int, label: int, is_last: bool) -> tuple[int, np.float32]:
    cost = np.float32(0)
    if label != EPSILON:
        state, cost = step(rows, state, label)
    if is_last and cost < np.inf:
        return 0, cost + step(rows, state, END)[1]
    return state, cost


@inline
def _choose(pairs: Records, beam: float, max_states: int) -> int:
    """Number the pairs that stay, and return how many they are."""
    best, worst = np.inf, -np.inf
    for pair in pairs:
        best, worst = min(best, pair.cost), max(worst, pair.cost)
    # All below `sure` stay, and those up to `limit` while there is room. Bisection brings the two together.
    sure, limit = best, min(worst, best + beam)
    for _ in range(24 if len(pairs) > max_states else 0):
        middle = (sure + limit) / 2
        sure, limit = (middle, limit) if _count_below(pairs, middle) <= max_states else (sure, middle)
    room, kept = max_states - _count_below(pairs, sure), 0
    for pair in pairs:
        doubtful = sure <= pair.cost <= limit and room > 0
        room -= doubtful
        pair.number = kept if doubtful or pair.cost < sure else _DROPPED
        kept += pair.number != _DROPPED
    return kept


@inline
def _count_below(pairs: Records, limit: float) -> int:
    count = 0
    for pair in pairs:
        count += pair.cost < limit
    return count


@inline
def _close_ranks(pairs: Records, arcs: Records, first_state: int) -> int:
    """Move the pairs that stay to the front, and the arcs into them likewise. Returns how many arcs these are."""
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
