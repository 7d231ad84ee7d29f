"""Translating with hierarchical rules: parse, then expand the recursive transition network into a pruned lattice.

A lattice state is a network node together with the state to return to. Arcs are added best first, by regret (the extra
cost over the best path). Each is followed at once by its best continuation, so that every state reaches the end
whenever the budget of arcs runs out.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs, Records, long, single
from fstmt.core.hash_table import VACANT, find_slot, new_table, pair_key
from fstmt.core.heap import remove_min, sift_up
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import lengths_to_offsets
from fstmt.fst.build import UnsortedGraph, untangle
from fstmt.fst.graph import Graph
from fstmt.fst.levels import compute_levels
from fstmt.fst.pruning import prune
from fstmt.models.hiero.grammar import PARSE_WEIGHTS, RuleTable
from fstmt.models.hiero.parse import NONE, ParseCosts, RuleChart, parse_lattices
from fstmt.models.hiero.pieces import join_lattices, split_lattices
from fstmt.models.hiero.transition_network import RETURN, EdgeInfo, TransitionNetwork, build_transition_network

INPUT_ARCS_PER_WORD = 3
# A derivation has at most two rules of five edges, and one glue edge, for each input arc.
_EDGES_PER_ARC = 11
_STATES_PER_BATCH = 400

_STATE = np.dtype([("node", "i4"), ("caller", "i4"), ("reached", "?")], align=True)
# A heap entry: an `edge` to follow from a `state` whose regret is `base`. `priority` adds the edge's own regret.
_QUEUED_EDGE = np.dtype([("priority", "f4"), ("base", "f4"), ("state", "i4"), ("edge", "i4")])


class _StateTable(NamedTuple):
    """The lattice states found so far, with a hash table from (node, caller) to state number."""

    table: Longs
    number_in: Ints  # for each slot of the table
    records: Records
    size: Longs  # one number


def apply_rules(
    grammar: RuleTable, graph: Graph, costs: Floats, choices: Floats, run_costs: Floats, weights: Mapping[str, float]
) -> tuple[Graph, Longs]:
    """Translate `graph` into lattices whose labels are runs of target words (see `index_rules`).

    Also returns, for each arc, an input arc that its rule covers. The features are those of `graph`, then
    `grammar.weights`. `costs` and `choices` belong to the input's arcs, and `run_costs` estimates each run's cost.
    """
    graph, kept = prune(graph, costs, max_arcs=INPUT_ARCS_PER_WORD * _longest_path_lengths(graph))
    graph, unfinished = split_lattices(graph)
    rule_weights = np.array([weights[name] for name in grammar.starting_weights], np.float32)
    choice_weight, glue_weight = (weights[name] for name in PARSE_WEIGHTS)
    parts, origins = [], []
    # A few lattices at a time keep the chart in the processor's cache.
    firsts = np.unique(graph.first_state[:-1] // _STATES_PER_BATCH, return_index=True)[1]
    for rows in np.split(np.arange(graph.size), firsts[1:]):
        batch, arcs = graph.take(rows)
        arcs = kept[arcs]
        parse_costs = ParseCosts(costs[arcs], choices[arcs], rule_weights, choice_weight, glue_weight, run_costs)
        part, origin = _translate_batch(grammar, batch, parse_costs)
        parts.append(part)
        origins.append(arcs[origin])
    return join_lattices(Graph.concatenate(parts), unfinished), np.concatenate(origins)


def _longest_path_lengths(graph: Graph) -> Ints:
    return compute_levels(graph)[graph.first_state[1:] - 1]


def _translate_batch(grammar: RuleTable, graph: Graph, parse_costs: ParseCosts) -> tuple[Graph, Longs]:
    """Parse and expand a few lattices. Returns what `apply_rules` does."""
    chart, settings = parse_lattices(grammar, graph, parse_costs), grammar.settings
    network, edge_info = build_transition_network(chart)
    found, finals, sizes = [], [], []
    for start, end, length in zip(
        graph.first_state, graph.first_state[1:], _longest_path_lengths(graph).tolist(), strict=False
    ):
        budget = settings.arcs_per_word * length
        arcs = np.empty((budget + _EDGES_PER_ARC * length + 1, 3), np.int32)
        states, count = _expand_network(network, start, end - 1, budget, float(settings.beam), arcs)
        found.append(arcs[:count])
        finals.append(end - start > 1)
        sizes.append(states)
    first_state = lengths_to_offsets(sizes)
    source, target, edge = np.concatenate(found).T
    shift = np.repeat(first_state[:-1], list(map(len, found)))
    ends, bare = (first_state[:-1], first_state[:-1] + finals), np.zeros((len(edge), 0), np.float32)
    expanded, _ = untangle(UnsortedGraph(int(first_state[-1]), *ends, source + shift, target + shift, edge, bare))
    used, numbers = np.unique(expanded.label, return_inverse=True)
    features, origin = _edge_features(grammar, graph, chart, EdgeInfo(*(column[used] for column in edge_info)))
    return expanded._replace(label=edge_info.label[expanded.label], features=features[numbers]), origin[numbers]


def _edge_features(grammar: RuleTable, graph: Graph, chart: RuleChart, edge_info: EdgeInfo) -> tuple[Floats, Longs]:
    """Each edge's features and input arc. A rule's features are on its last edge."""
    inherited, last = graph.features.shape[1], np.flatnonzero(edge_info.completes)
    features = np.zeros((len(edge_info.application), inherited + len(grammar.weights)), np.float32)
    uses = chart.applications.take(edge_info.application[last])
    features[last, :inherited] = np.vstack([graph.features, np.zeros((1, inherited))])[uses.arcs].sum(1)
    features[last[uses.rule != NONE], inherited:-2] = grammar.features[uses.rule[uses.rule != NONE]]
    features[last, -2], features[:, -1] = uses.choice_cost, edge_info.application == NONE
    # Glue edges and rules with no source words cover no input arc, so their origin is the first arc of a cell.
    cell_start = np.zeros(len(chart.inside), np.int64)
    cell_start[chart.glue.label] = graph.first_arc[chart.glue.sources()]
    origin = chart.applications.arcs[edge_info.application].max(1, initial=NONE)
    return features, np.where(origin == NONE, cell_start[chart.applications.cell[edge_info.application]], origin)


@inline
def _find_or_add_state(states: _StateTable, node: int, caller: int) -> int:
    """The number of the state at `node` that returns to the state `caller`."""
    key = pair_key(node, caller)
    slot = find_slot(states.table, key)
    if states.table[slot] == VACANT:
        new = states.records[states.size[0]]
        new.node, new.caller, new.reached = node, caller, False
        states.table[slot], states.number_in[slot] = key, states.size[0]
        states.size[0] += 1
    return long(states.number_in[slot])


@inline
def _follow_edge(network: TransitionNetwork, states: _StateTable, state: int, edge: int) -> int:
    """The state that `edge` leads to from `state`: the start of its callee if it has one, else its continuation."""
    target = long(states.records[state].caller)
    if network.next_node[edge] != RETURN:
        target = _find_or_add_state(states, long(network.next_node[edge]), target)
    return target if network.callee[edge] == NONE else _find_or_add_state(states, long(network.callee[edge]), target)


@inline
def _queue_edge(
    network: TransitionNetwork, heap: Records, size: int, state: int, node: int, edge: int, base: float
) -> int:
    """Push an edge of a state whose regret is `base`, unless its node has no more. Returns the heap's new size."""
    if edge == network.first_edge[node + 1]:
        return size
    new = heap[size]
    new.priority, new.base, new.state, new.edge = base + network.regret[edge], base, state, edge
    return sift_up(heap, size)


@kernel
def _expand_network(
    network: TransitionNetwork, start: int, final: int, budget: int, beam: float, arcs: Ints
) -> tuple[int, int]:
    """Expand one lattice best first, until it has `budget` arcs or regrets exceed `beam`.

    Fills `arcs` with rows of source, target and edge, and returns the numbers of states and arcs. State 1 is final.
    """
    table, heap = new_table(len(arcs) + 2), np.empty(len(arcs) + 3, _QUEUED_EDGE)
    states = _StateTable(table, np.empty(len(table), np.int32), np.empty(len(arcs) + 2, _STATE), np.zeros(1, np.int64))
    origin, used = _find_or_add_state(states, start, long(0)), long(0)
    states.records[_find_or_add_state(states, final, origin)].reached = True
    queued = _queue_edge(network, heap, used, origin, start, network.first_edge[start], single(0))
    while queued and used < budget and heap[0].priority <= beam:
        state, edge, base, regret = long(heap[0].state), long(heap[0].edge), heap[0].base, heap[0].priority
        queued = remove_min(heap, queued)
        while True:
            queued = _queue_edge(network, heap, queued, state, long(states.records[state].node), edge + 1, base)
            target = _follow_edge(network, states, state, edge)
            arcs[used, 0], arcs[used, 1], arcs[used, 2] = state, target, edge
            used += 1
            if states.records[target].reached:
                break
            states.records[target].reached = True
            state, edge, base = target, network.first_edge[states.records[target].node], regret
    return states.size[0], used
