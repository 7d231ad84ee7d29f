"""Epsilon removal for acyclic lattices in the tropical semiring, in one backward pass."""

import numpy as np

from fstmt.core.arrays import Array, Floats, Longs, Records
from fstmt.core.hash_table import VACANT, find_slot, pair_key
from fstmt.core.jit import ensure_capacity, inline, kernel
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets, stable_argsort
from fstmt.core.vocab import EPSILON
from fstmt.fst.build import trim
from fstmt.fst.graph import Graph

MAX_NEW_ARCS = 100

# A route is an arc of the result: an old `arc`, followed by the route `rest` if there is one. Each route from a state
# reads one word, except the state's `exit`, which reaches the final state by epsilons alone. A route's `cost` includes
# the best cost from its end to the final state.
_ROUTE = np.dtype(
    [("cost", "f8"), ("next_state", "i4"), ("label", "i4"), ("origin", "i4"), ("arc", "i4"), ("rest", "i4")], align=True
)
_STATE = np.dtype([("first", "i8"), ("end", "i8"), ("exit", "i8"), ("onward", "f8")])  # `onward`: the best word route
_NONE = -1


def remove_epsilons(graph: Graph, costs: Array, max_new_arcs: int = MAX_NEW_ARCS) -> tuple[Graph, Longs]:
    """Remove epsilons and merge parallel arcs with the same label. Returns the graph and each arc's origin.

    Sentences keep their best costs. A lattice that accepts the empty sentence keeps one epsilon, from start to final.
    An arc's origin is the arc that held its word. A run of n optional words needs n * n / 2 arcs, so each state gains
    at most `max_new_arcs`: those on the best paths.
    """
    result, routes, picked = _remove_epsilons(graph, costs, max_new_arcs)
    return result, routes["origin"][picked].astype(np.int64)


def remove_epsilons_with_paths(graph: Graph, costs: Array, max_new_arcs: int) -> tuple[Graph, Longs, Ragged]:
    """Like `remove_epsilons`, and also returns all the old arcs that each new one stands for."""
    result, routes, route = _remove_epsilons(graph, costs, max_new_arcs)
    origin, owner, owners, arcs = (
        routes["origin"][route].astype(np.int64),
        np.arange(len(route)),
        [route[:0]],
        [route[:0]],
    )
    while len(route):
        owners.append(owner)
        arcs.append(routes["arc"][route])
        rest = routes["rest"][route]
        owner, route = owner[rest != _NONE], rest[rest != _NONE]
    owner = np.concatenate(owners)
    lengths = np.bincount(owner, minlength=len(origin))
    return result, origin, Ragged.from_lengths(lengths, np.concatenate(arcs)[stable_argsort(owner)])


def _remove_epsilons(graph: Graph, costs: Array, max_new_arcs: int) -> tuple[Graph, Records, Longs]:
    """The new graph, all routes, and each new arc's route."""
    costs, states = np.array(costs, np.float32), np.zeros(graph.states, _STATE)
    routes = _find_routes(graph, costs, max_new_arcs, states, np.empty(0, _ROUTE))
    routes = routes[: states["end"].max(initial=0)]
    counts = states["end"] - states["first"]
    first_arc, picked = lengths_to_offsets(counts), concatenate_ranges(states["first"], states["end"])
    label, no_features = routes["label"][picked], np.zeros((len(picked), 0), np.float32)
    result = Graph(graph.first_state, first_arc, routes["next_state"][picked], label, no_features)
    is_start = np.zeros(graph.states, np.bool_)
    is_start[graph.first_state[:-1]] = True
    result, kept = trim(result, (label != EPSILON) | np.repeat(is_start, counts))
    picked = picked[kept]
    features = np.empty((len(routes), graph.features.shape[1]), np.float32)
    _sum_features(routes, graph.features, features)
    return result._replace(features=features[picked]), routes, picked


@kernel
def _sum_features(routes: Records, features: Floats, sums: Floats) -> None:
    """Set each route's row of `sums` to the total features of the old arcs along it."""
    for index in range(len(routes)):
        route = routes[index]
        for column in range(features.shape[1]):
            sums[index, column] = features[route.arc, column] + (0 if route.rest == _NONE else sums[route.rest, column])


@kernel
def _find_routes(graph: Graph, costs: Floats, limit: int, states: Records, routes: Records) -> Records:
    """List each state's routes, last state first, and record their range in `states`. Returns the grown `routes`."""
    used, table = 0, np.empty(0, np.int64)
    for state in range(len(states) - 1, -1, -1):
        first_arc, end_arc = graph.first_arc[state], graph.first_arc[state + 1]
        max_routes = 2 * (end_arc - first_arc)
        for arc in range(first_arc, end_arc):
            if graph.label[arc] == EPSILON:
                max_routes += states[graph.next_state[arc]].end - states[graph.next_state[arc]].first
        routes = ensure_capacity(routes, used + max_routes)
        if len(table) < 8 * max_routes + 8:
            table = np.empty(16 * max_routes + 8, np.int64)
        end = used
        for arc in range(first_arc, end_arc):
            end = _append_routes(graph, arc, costs[arc], states, routes, end)
        end = _drop_duplicates(routes, used, end, table)
        end = _keep_cheapest(routes, used, end, end_arc - first_arc + limit)
        summary = states[state]
        summary.first, summary.end, summary.exit, summary.onward = used, end, _NONE, np.inf if end > used else 0.0
        for route in range(used, end):
            if routes[route].label == EPSILON:
                summary.exit = route
            else:
                summary.onward = min(summary.onward, routes[route].cost)
        used = end
    return routes


@inline
def _append_routes(graph: Graph, arc: int, cost: float, states: Records, routes: Records, end: int) -> int:
    """Write the routes that begin with `arc` at `end`, and return the new end."""
    label, next_state = graph.label[arc], graph.next_state[arc]
    after = states[next_state]
    first, last = after.first, after.end
    if first == last or (label != EPSILON and last - first > (after.exit != _NONE)):
        new = routes[end]
        new.cost, new.next_state, new.label = cost + after.onward, next_state, label
        new.origin, new.arc, new.rest = arc, arc, _NONE
        end += 1
    if label != EPSILON:
        first, last = after.exit, after.exit + (after.exit != _NONE)
    for rest in range(first, last):
        routes[end] = routes[rest]
        new = routes[end]
        new.cost, new.arc, new.rest = cost + new.cost, arc, rest
        if label != EPSILON:
            new.label, new.origin = label, arc
        end += 1
    return end


@inline
def _drop_duplicates(routes: Records, first: int, end: int, scratch: Longs) -> int:
    """Keep the cheapest route for each label and next state. Returns the new end of the routes."""
    size = 2
    while size < 2 * (end - first):
        size *= 2
    table, kept = scratch[:size], first
    for slot in range(size):
        table[slot] = VACANT
    for route in range(first, end):
        key = pair_key(routes[route].label, routes[route].next_state)
        slot = find_slot(table, key)
        if table[slot] == VACANT:
            table[slot], scratch[size + slot], routes[kept] = key, kept, routes[route]
            kept += 1
        elif routes[route].cost < routes[scratch[size + slot]].cost:
            routes[scratch[size + slot]] = routes[route]
    return kept


@inline
def _keep_cheapest(routes: Records, first: int, end: int, limit: int) -> int:
    """Keep the `limit` cheapest routes, finding the cost threshold by bisection. Returns the new end of the routes."""
    if end - first <= limit:
        return end
    low, high, under = np.inf, -np.inf, 0
    for route in range(first, end):
        low, high = min(low, routes[route].cost), max(high, routes[route].cost)
    for _ in range(64):
        middle, count = (low + high) / 2, 0
        for route in range(first, end):
            count += routes[route].cost < middle
        if count > limit:
            high = middle
        else:
            low, under = middle, count
        if under == limit or high - low < 1e-6:
            break
    kept, ties = first, limit - under
    for route in range(first, end):
        tied = low <= routes[route].cost <= high and ties > 0
        ties -= tied
        if tied or routes[route].cost < low:
            routes[kept] = routes[route]
            kept += 1
    return kept
