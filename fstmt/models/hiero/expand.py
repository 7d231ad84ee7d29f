"""Translating with hierarchical rules: parse, then expand the recursive transition network into a pruned lattice.

A lattice state is a network node together with the state to return to. Arcs are added best first, by regret (the extra
cost over the best path). Each is followed at once by its best continuation, so that every state reaches the end
whenever the budget of arcs runs out.
"""

from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints, Longs, Records, long, single
from fstmt.core.hash_table import VACANT, find_slot, mix_hash, new_table, pair_key
from fstmt.core.heap import remove_min, sift_up
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import lengths_to_offsets
from fstmt.fst.build import UnsortedGraph, untangle
from fstmt.fst.graph import Graph
from fstmt.fst.levels import compute_levels
from fstmt.fst.pruning import prune
from fstmt.models.hiero.derivations import RuleEdges
from fstmt.models.hiero.grammar import RuleTable
from fstmt.models.hiero.parse import ANY, RuleChart, SpanLocator, WeightedRules, get_head, parse_lattices
from fstmt.models.hiero.pieces import join_lattices, split_lattices
from fstmt.models.hiero.transition_network import TransitionNetwork, find_first_edge, find_sibling, get_callee
from fstmt.models.hiero.trees import NO_FIT, NONE, UNLABELLED
from fstmt.models.word_choice import CHOICES

INPUT_ARCS_PER_WORD = 3
_EDGES_PER_ARC = 11  # enough for a derivation with no unary rules, for each input arc
_STATES_PER_BATCH = 400

# `wanted` is the nonterminal of the gap that the state's rule fills.
_STATE = np.dtype([("node", "i4"), ("caller", "i4"), ("wanted", "i4"), ("reached", "?")], align=True)
# A heap entry: an `edge` to follow from a `state` whose regret is `base`. `priority` adds the edge's own regret.
_QUEUED_EDGE = np.dtype([("priority", "f4"), ("base", "f4"), ("state", "i4"), ("edge", "i4")])


class _StateTable(NamedTuple):
    """The lattice states found so far, with a hash table from (node, caller, wanted) to state number."""

    table: Longs
    number_in: Ints  # for each slot of the table
    records: Records
    size: Longs  # one number


class Expansion(NamedTuple):
    """Lattices whose labels are runs of target words (see `index_rules`), and where their arcs come from."""

    graph: Graph  # its features are the input's, and then `RuleTable.weights`
    edge: Array  # for each arc, its row of `edges`
    edges: RuleEdges


def apply_rules(
    grammar: RuleTable,
    rules: WeightedRules,
    graph: Graph,
    costs: Floats,
    choices: Floats,
    weights: Mapping[str, float],
    locate: SpanLocator | None = None,
) -> Expansion:
    """Translate `graph`, whose arcs have these `costs` and `choices`. `locate` finds spans in the input's trees."""
    graph, kept = prune(graph, costs, max_arcs=INPUT_ARCS_PER_WORD * _longest_path_lengths(graph))
    graph, unfinished = split_lattices(graph)

    def translate(rows: Longs) -> Expansion:
        batch, arcs = graph.take(rows)
        arcs = kept[arcs]
        locate_here = locate and (lambda bounds: locate(arcs[bounds]))
        chart = parse_lattices(grammar, rules, batch, costs[arcs], choices[arcs], weights, locate_here)
        expanded, edges, is_mismatched = _expand_lattices(grammar, rules, chart, batch, weights["glue"])
        features = _compute_features(grammar, chart, batch, choices[arcs], edges).take(expanded.label, 0)
        if grammar.has_soft_heads:
            features[:, -1] = is_mismatched
        read, match = np.append(arcs, NONE).astype(np.int32)[chart.matches.arcs], edges["match"]
        # Glue, and a rule with no source words, come from the first arc of their span.
        span = np.where(match == NONE, edges["span"], chart.matches.members[match, 0])
        origin = np.where(match == NONE, NONE, read.max(1, initial=NONE)[match])
        origin = np.where(origin == NONE, arcs[batch.first_arc[chart.spans[span, 0]]], origin)
        described = edges["rule"].copy(), edges["place"].copy(), edges["next_node"] == NONE, read.take(match, 0)
        labelled = expanded._replace(label=edges["label"][expanded.label], features=features)
        return Expansion(labelled, expanded.label, RuleEdges(origin, *described))

    # A few lattices at a time keep the chart in the processor's cache.
    firsts = np.unique(graph.first_state[:-1] // _STATES_PER_BATCH, return_index=True)[1]
    graphs, numbers, edges = zip(*map(translate, np.split(np.arange(graph.size), firsts[1:])), strict=True)
    shifts = lengths_to_offsets([len(each.rule) for each in edges])
    edge = np.concatenate([own + shift for own, shift in zip(numbers, shifts, strict=False)])
    return Expansion(join_lattices(Graph.concatenate(graphs), unfinished), edge, RuleEdges.concatenate(edges))


def _longest_path_lengths(graph: Graph) -> Ints:
    return compute_levels(graph)[graph.first_state[1:] - 1]


def _expand_lattices(
    grammar: RuleTable, rules: WeightedRules, chart: RuleChart, graph: Graph, glue_cost: float
) -> tuple[Graph, Records, Array]:
    """Lattices whose labels are edges; those edges; and which arcs complete a rule that its gap did not ask for."""
    lengths, spare, used = _longest_path_lengths(graph).astype(np.int64), _EDGES_PER_ARC, NONE
    budgets, first_state = grammar.settings.arcs_per_word * lengths, np.zeros(graph.size + 1, np.int64)
    while used == NONE:
        limits, spare = budgets + spare * lengths + 1, 4 * spare
        network = TransitionNetwork.of(rules, chart, graph, glue_cost, 2 * limits.sum() + 1)
        arcs = np.empty((4, limits.sum()), np.int32)
        used = _expand_all(network, budgets, limits, float(grammar.settings.beam), arcs, first_state)
    source, target, edge, is_mismatched = arcs[:, :used]
    is_used = np.bincount(edge, minlength=network.sizes[0]) > 0
    ends, bare = (first_state[:-1], first_state[:-1] + (lengths > 0)), np.zeros((used, 0), np.float32)
    label = lengths_to_offsets(is_used)[edge]
    expanded, origin = untangle(UnsortedGraph(int(first_state[-1]), *ends, source, target, label, bare))
    return expanded, network.edges.take(np.flatnonzero(is_used)), is_mismatched[origin]


def _compute_features(grammar: RuleTable, chart: RuleChart, graph: Graph, choices: Floats, edges: Records) -> Floats:
    """Each edge's features. Those of a rule, and of the input arcs that it reads, are on its last edge."""
    inherited, last = graph.features.shape[1], np.flatnonzero(edges["next_node"] == NONE)
    features = np.zeros((len(edges), inherited + len(grammar.weights)), np.float32)
    read = np.pad(graph.features, ((0, 1), (0, 0))).take(chart.matches.arcs.take(edges["match"][last], 0), 0)
    features[last, :inherited] = np.einsum("esf->ef", read)
    last = last[edges["rule"][last] != NONE]
    rule, match = edges["rule"][last], edges["match"][last]
    outcomes, column = grammar.choices.take(rule, 0), dict(zip(grammar.weights, count(inherited), strict=False))
    chosen = chart.matches.arcs.take(match, 0)[:, : outcomes.shape[1]] * CHOICES + outcomes
    features[last, inherited : column["rule-choice"]] = grammar.features.take(rule, 0)
    features[last, column["rule-choice"]] = np.einsum("es->e", np.pad(choices, ((0, 1), (0, 0))).take(chosen))
    features[:, column["glue"]] = edges["match"] == NONE
    if len(grammar.patterns):
        found, required = chart.matches.pattern[match], grammar.patterns[rule]
        is_checked = (found != UNLABELLED) & (required != UNLABELLED)
        features[last, column["source-mismatch"]] = is_checked & (required != found)
        features[last, column["source-crossing"]] = found == NO_FIT
    return features


@inline
def _find_or_add_state(states: _StateTable, node: int, caller: int, wanted: int) -> int:
    """The number of the state at `node` that returns to the state `caller`."""
    key = mix_hash(pair_key(node, caller), wanted)
    slot = find_slot(states.table, key)
    if states.table[slot] == VACANT:
        new = states.records[states.size[0]]
        new.node, new.caller, new.wanted, new.reached = node, caller, wanted, False
        states.table[slot], states.number_in[slot] = key, states.size[0]
        states.size[0] += 1
    return long(states.number_in[slot])


@inline
def _follow_edge(network: TransitionNetwork, states: _StateTable, state: int, number: int) -> int:
    """The state that an edge leads to from `state`: the start of its callee if it has one, else its continuation."""
    edge, target = network.edges[number], long(states.records[state].caller)
    if edge.next_node != NONE:
        target = _find_or_add_state(states, long(edge.next_node), target, long(states.records[state].wanted))
    if edge.span != NONE:
        target = _find_or_add_state(states, get_callee(network, edge), target, long(edge.wanted))
    return target


@inline
def _queue_edge(network: TransitionNetwork, heap: Records, size: int, state: int, edge: int, base: float) -> int:
    """Push an edge, if there is one, of a state whose regret is `base`. Returns the heap's new size."""
    if edge == NONE:
        return size
    new = heap[size]
    new.priority, new.base, new.state, new.edge = base + network.edges[edge].regret, base, state, edge
    return sift_up(heap, size)


@kernel
def _expand_all(
    network: TransitionNetwork, budgets: Longs, limits: Longs, beam: float, arcs: Ints, first_state: Longs
) -> int:
    """Expand each lattice best first, until it has its budget of arcs or regrets exceed `beam`.

    The rows of `arcs` get sources, targets, edges and mismatches. Each lattice's second state is its final one. Returns
    the number of arcs, or NONE if a lattice needs more than its limit.
    """
    used = long(0)
    for lattice in range(len(budgets)):
        start, final = network.graph.first_state[lattice], network.graph.first_state[lattice + 1] - 1
        room, shift = limits[lattice] + 3, first_state[lattice]
        budget, limit = used + budgets[lattice], used + limits[lattice]
        table, heap = new_table(room), np.empty(room, _QUEUED_EDGE)
        states = _StateTable(table, np.empty(len(table), np.int32), np.empty(room, _STATE), np.zeros(1, np.int64))
        origin = _find_or_add_state(states, start, long(0), long(ANY))
        states.records[_find_or_add_state(states, final, origin, long(ANY))].reached = True
        best_edge = network.first_edge[start] if start < final else NONE
        queued = _queue_edge(network, heap, long(0), origin, best_edge, single(0))
        while queued and used < budget and heap[0].priority <= beam:
            state, edge, base, regret = long(heap[0].state), long(heap[0].edge), heap[0].base, heap[0].priority
            queued = remove_min(heap, queued)
            while True:
                if used == limit or states.size[0] > limits[lattice]:
                    return NONE
                taken, wanted = network.edges[edge], states.records[state].wanted
                queued = _queue_edge(network, heap, queued, state, find_sibling(network, taken), base)
                target = _follow_edge(network, states, state, edge)
                arcs[0, used], arcs[1, used], arcs[2, used] = shift + state, shift + target, edge
                fills_gap = wanted != ANY and taken.next_node == NONE
                arcs[3, used] = fills_gap and wanted != get_head(network.rules, long(taken.rule))
                used += 1
                if states.records[target].reached:
                    break
                states.records[target].reached = True
                state, base = target, regret
                edge = find_first_edge(network, long(states.records[target].node), beam - regret)
        first_state[lattice + 1] = shift + states.size[0]
    return used
