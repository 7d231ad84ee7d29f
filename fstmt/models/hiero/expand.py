"""Expanding a recursive transition network into the lattice of its best paths.

A state is a node together with the state to return to. Arcs are added in order of regret, each with the best way on
from it, so the lattice is whole whenever the budget runs out.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs, Records, long, single
from fstmt.core.heap import drop_first, sift_up
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import offsets_of
from fstmt.core.table import VACANT, new_table, pair_key, slot_of
from fstmt.fst.build import UnsortedGraph, untangle
from fstmt.fst.graph import Graph
from fstmt.fst.levels import compute_levels
from fstmt.fst.pruning import prune
from fstmt.models.hiero.grammar import PARSE_WEIGHTS, RuleTable
from fstmt.models.hiero.network import RETURN, Meanings, Transitions, build_network
from fstmt.models.hiero.parse import NONE, Chart, Prices, parse
from fstmt.models.hiero.pieces import cut_up, joined

INPUT_ARCS_PER_WORD = 3
# A derivation has at most two rules of five edges, and one glue edge, for each input arc.
_EDGES_PER_ARC = 11
_STATES_AT_ONCE = 400

_STATE = np.dtype([("node", "i4"), ("caller", "i4"), ("reached", "?")], align=True)
_OFFER = np.dtype([("priority", "f4"), ("base", "f4"), ("state", "i4"), ("edge", "i4")])


class _States(NamedTuple):
    table: Longs
    number_in: Ints  # for each slot of the table
    records: Records
    size: Longs  # one number


def translations(
    grammar: RuleTable, graph: Graph, costs: Floats, choices: Floats, run_costs: Floats, weights: Mapping[str, float]
) -> tuple[Graph, Longs]:
    """The lattices of runs that `graph` may be translated as, and for each arc an input arc that its rule covers.

    The features are those of `graph`, then `grammar.weights`. `costs` and `choices` are those of its arcs.
    """
    graph, kept = prune(graph, costs, max_arcs=INPUT_ARCS_PER_WORD * _lengths(graph))
    graph, unfinished = cut_up(graph)
    rule_weights = np.array([weights[name] for name in grammar.starting_weights], np.float32)
    choice_weight, glue_weight = (weights[name] for name in PARSE_WEIGHTS)
    parts, origins = [], []
    # A few lattices at a time keep the chart in the processor's cache.
    firsts = np.unique(graph.first_state[:-1] // _STATES_AT_ONCE, return_index=True)[1]
    for some in np.split(np.arange(graph.size), firsts[1:]):
        given, arcs = graph.take(some)
        arcs = kept[arcs]
        prices = Prices(costs[arcs], choices[arcs], rule_weights, choice_weight, glue_weight, run_costs)
        part, origin = _translate(grammar, given, prices)
        parts.append(part)
        origins.append(arcs[origin])
    return joined(Graph.concatenate(parts), unfinished), np.concatenate(origins)


def _lengths(graph: Graph) -> Ints:
    return compute_levels(graph)[graph.first_state[1:] - 1]


def _translate(grammar: RuleTable, graph: Graph, prices: Prices) -> tuple[Graph, Longs]:
    chart, settings = parse(grammar, graph, prices), grammar.settings
    network, meanings = build_network(chart)
    found, finals, sizes = [], [], []
    for start, end, length in zip(graph.first_state, graph.first_state[1:], _lengths(graph).tolist(), strict=False):
        budget = settings.arcs_per_word * length
        arcs = np.empty((budget + _EDGES_PER_ARC * length + 1, 3), np.int32)
        states, count = _expand(network, start, end - 1, budget, float(settings.beam), arcs)
        found.append(arcs[:count])
        finals.append(end - start > 1)
        sizes.append(states)
    first_state = offsets_of(sizes)
    source, target, edge = np.concatenate(found).T
    shift = np.repeat(first_state[:-1], list(map(len, found)))
    ends, bare = (first_state[:-1], first_state[:-1] + finals), np.zeros((len(edge), 0), np.float32)
    expanded, _ = untangle(UnsortedGraph(int(first_state[-1]), *ends, source + shift, target + shift, edge, bare))
    used, numbers = np.unique(expanded.label, return_inverse=True)
    features, origin = _describe(grammar, graph, chart, Meanings(*(column[used] for column in meanings)))
    return expanded._replace(label=meanings.label[expanded.label], features=features[numbers]), origin[numbers]


def _describe(grammar: RuleTable, graph: Graph, chart: Chart, meanings: Meanings) -> tuple[Floats, Longs]:
    """Each edge's features and input arc. A rule's features are on its last edge."""
    inherited, last = graph.features.shape[1], np.flatnonzero(meanings.completes)
    features = np.zeros((len(meanings.use), inherited + len(grammar.weights)), np.float32)
    uses = chart.uses.take(meanings.use[last])
    features[last, :inherited] = np.vstack([graph.features, np.zeros((1, inherited))])[uses.arcs].sum(1)
    features[last[uses.rule != NONE], inherited:-2] = grammar.features[uses.rule[uses.rule != NONE]]
    features[last, -2], features[:, -1] = uses.choice_cost, meanings.use == NONE
    # Glue, and a rule with no source words, make do with the first arc of a cell.
    cell_start = np.zeros(len(chart.inside), np.int64)
    cell_start[chart.glue.label] = graph.first_arc[chart.glue.sources()]
    origin = chart.uses.arcs[meanings.use].max(1, initial=NONE)
    return features, np.where(origin == NONE, cell_start[chart.uses.cell[meanings.use]], origin)


@inline
def _state(states: _States, node: int, caller: int) -> int:
    key = pair_key(node, caller)
    slot = slot_of(states.table, key)
    if states.table[slot] == VACANT:
        new = states.records[states.size[0]]
        new.node, new.caller, new.reached = node, caller, False
        states.table[slot], states.number_in[slot] = key, states.size[0]
        states.size[0] += 1
    return long(states.number_in[slot])


@inline
def _follow(network: Transitions, states: _States, state: int, edge: int) -> int:
    target = long(states.records[state].caller)
    if network.next_node[edge] != RETURN:
        target = _state(states, long(network.next_node[edge]), target)
    return target if network.callee[edge] == NONE else _state(states, long(network.callee[edge]), target)


@inline
def _offer(network: Transitions, offers: Records, size: int, state: int, node: int, edge: int, base: float) -> int:
    """Queue an edge of a state whose regret is `base`, unless its node has no more."""
    if edge == network.first_edge[node + 1]:
        return size
    new = offers[size]
    new.priority, new.base, new.state, new.edge = base + network.regret[edge], base, state, edge
    return sift_up(offers, size)


@kernel
def _expand(network: Transitions, start: int, final: int, budget: int, beam: float, arcs: Ints) -> tuple[int, int]:
    """Fill `arcs` with rows of source, target and edge. Returns the numbers of states and arcs; state 1 is final."""
    table, offers = new_table(len(arcs) + 2), np.empty(len(arcs) + 3, _OFFER)
    states = _States(table, np.empty(len(table), np.int32), np.empty(len(arcs) + 2, _STATE), np.zeros(1, np.int64))
    origin, used = _state(states, start, long(0)), long(0)
    states.records[_state(states, final, origin)].reached = True
    queued = _offer(network, offers, used, origin, start, network.first_edge[start], single(0))
    while queued and used < budget and offers[0].priority <= beam:
        state, edge, base, regret = long(offers[0].state), long(offers[0].edge), offers[0].base, offers[0].priority
        queued = drop_first(offers, queued)
        while True:
            queued = _offer(network, offers, queued, state, long(states.records[state].node), edge + 1, base)
            target = _follow(network, states, state, edge)
            arcs[used, 0], arcs[used, 1], arcs[used, 2] = state, target, edge
            used += 1
            if states.records[target].reached:
                break
            states.records[target].reached = True
            state, edge, base = target, network.first_edge[states.records[target].node], regret
    return states.size[0], used
