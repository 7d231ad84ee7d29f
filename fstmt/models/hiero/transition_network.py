"""A parse chart as a recursive transition network (RTN), which is built only as far as it is explored.

Each cell has a prefix tree of its rules' target sides. An edge writes a run of words, or calls the cell that fills a
gap. Rules share their prefixes, so the choice between them is put off until their words differ. Glue edges lead from
one state of the input to another, and call the span between them.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Longs, Record, Records, long, single
from fstmt.core.hash_table import mix_hash
from fstmt.core.jit import inline
from fstmt.core.ragged import Ragged, stable_argsort
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph
from fstmt.fst.paths import backward_costs
from fstmt.models.hiero.grammar import LINK_COLUMNS
from fstmt.models.hiero.parse import ANY, RuleChart, WeightedRules, find_cell, get_head
from fstmt.models.hiero.trees import NONE

_UNOPENED = -2
_ROUNDING, _LARGEST_COST = 1e-3, 1e38

# A rule applied to a match. A target side's places are its runs and gaps in turn; `key` hashes what is at `place`.
_APPLICATION = np.dtype([("key", "i8"), ("cost", "f4"), ("match", "i4"), ("rule", "i4"), ("place", "i4")])
_EDGE = np.dtype(
    [
        ("regret", "f4"),  # how much worse it is than its node's best edge
        ("cost", "f4"),
        ("match", "i4"),  # with `rule` and `place`, the cheapest application that takes the edge; NONE for glue
        ("rule", "i4"),
        ("place", "i4"),
        ("label", "i4"),
        ("span", "i4"),  # that it calls, or NONE
        ("wanted", "i4"),  # the nonterminal of that gap
        ("next_node", "i4"),  # NONE if the edge completes its rule
        ("sibling", "i4"),  # its node's next best edge
        ("first", "i4"),  # the applications `first:end` take it, and `end:node_end` are left for its later siblings
        ("end", "i4"),
        ("node_end", "i4"),
    ]
)


class TransitionNetwork(NamedTuple):
    """The nodes are the input's states, then the chart's cells, and then the one that each edge leads to."""

    rules: WeightedRules
    chart: RuleChart
    graph: Graph
    matches_of: Ragged  # for each span
    first_edge: Longs  # each node's best
    edges: Records
    applications: Records
    sizes: Longs  # of the parts of `edges` and `applications` that are in use

    @staticmethod
    def of(rules: WeightedRules, chart: RuleChart, graph: Graph, glue_cost: float, room: int) -> "TransitionNetwork":
        """A network that has its glue edges, and `room` for more."""
        spans = np.flatnonzero(chart.inside[: len(chart.spans)] < np.inf)
        starts, ends = chart.spans[spans].T
        glue, _ = Graph.from_arcs(graph.first_state, starts, ends, spans, chart.inside[spans, None] + glue_cost)
        rest, source = backward_costs(glue, glue.features[:, 0].copy()), glue.sources()
        regrets = glue.features[:, 0] + rest[glue.next_state] - rest[source]
        order, edges = np.lexsort((regrets, source)), np.empty(len(spans) + room, _EDGE)
        own, following = edges[: len(spans)], np.arange(1, len(spans) + 1)
        own["regret"], own["span"], own["next_node"] = regrets[order], glue.label[order], glue.next_state[order]
        own["match"], own["rule"], own["place"], own["label"], own["wanted"] = NONE, NONE, NONE, EPSILON, ANY
        own["sibling"] = np.where(following < glue.first_arc[source + 1], following, NONE)
        first_edge = np.append(glue.first_arc[:-1], np.full(len(chart.inside) + len(edges), _UNOPENED))
        whole = chart.matches.members[:, 0]
        matches_of = Ragged.from_lengths(np.bincount(whole, minlength=len(chart.spans)), stable_argsort(whole))
        applications = np.empty(2 * len(chart.costs) + 1, _APPLICATION)  # each is in its own cell and in that of ANY
        return TransitionNetwork(
            rules, chart, graph, matches_of, first_edge, edges, applications, np.array([len(spans), 0])
        )


@inline
def get_callee(network: TransitionNetwork, edge: Record) -> int:
    """The node of the cell that an edge calls."""
    head = long(edge.wanted if network.rules.has_hard_heads else ANY)
    return len(network.graph.first_arc) - 1 + find_cell(network.chart, long(edge.span), head)


@inline
def find_first_edge(network: TransitionNetwork, node: int, beam: float) -> int:
    """A node's best edge. On a cell's first visit, its applications within `beam` of its best are listed."""
    if network.first_edge[node] == _UNOPENED:
        cell = node - (len(network.graph.first_arc) - 1)
        if cell < len(network.chart.inside):
            first = network.sizes[1]
            end, place = _list_applications(network, cell, beam), 0
        else:
            edge = network.edges[cell - len(network.chart.inside)]
            first, end, place = long(edge.first), long(edge.end), edge.place + 1
        for index in range(first, end):
            _advance(network, network.applications[index], place)
        network.first_edge[node] = _add_edge(network, first, end, np.nan)
    return network.first_edge[node]


@inline
def find_sibling(network: TransitionNetwork, edge: Record) -> int:
    """The next best edge of the same node, or NONE."""
    if edge.sibling == _UNOPENED:
        edge.sibling = _add_edge(network, long(edge.end), long(edge.node_end), edge.cost - np.float64(edge.regret))
    return long(edge.sibling)


@inline
def _list_applications(network: TransitionNetwork, cell: int, beam: float) -> int:
    """Append a cell's applications. Returns their new total."""
    chart, matches, span, head, size = network.chart, network.chart.matches, cell, ANY, network.sizes[1]
    if cell >= len(chart.spans):
        span, head = divmod(chart.cells[cell - len(chart.spans)], 1 << 32)
    # The best must be listed however its cost was rounded, and an impossible one not, however wide the beam.
    worst = min(max(chart.inside[cell] + beam + _ROUNDING, single(chart.inside[cell])), _LARGEST_COST)
    for index in range(network.matches_of.offsets[span], network.matches_of.offsets[span + 1]):
        match = network.matches_of.values[index]
        for rule in range(matches.first_rule[match], matches.end_rule[match]):
            cost = chart.costs[chart.first_cost[match] + rule - matches.first_rule[match]]
            if cost <= worst and (head == ANY or head == get_head(network.rules, rule)):
                new = network.applications[size]
                new.cost, new.match, new.rule, size = cost, match, rule, size + 1
    network.sizes[1] = size
    return size


@inline
def _get_symbol(network: TransitionNetwork, match: int, rule: int, place: int) -> tuple[int, int, int]:
    """What an application has at a place: a run's label, or the span and the nonterminal of a gap."""
    rules, matches = network.rules, network.chart.matches
    if rule == NONE:
        return long(network.graph.label[matches.arcs[match, 0]] if place == 0 else EPSILON), NONE, ANY
    if place % 2 == 0:
        return long(rules.runs[rule, place // 2]), NONE, ANY
    gap = rules.orders[rules.order_of[rule], place // 2]
    wanted = rules.gap_heads[rule, gap] if rules.has_hard_heads or rules.has_soft_heads else ANY
    return EPSILON, long(matches.members[match, gap + 1]), long(wanted)


@inline
def _find_place(network: TransitionNetwork, match: int, rule: int, start: int) -> int:
    """The first place from `start` on that holds words or a gap, or NONE."""
    for place in range(start, 2 * network.rules.runs.shape[1] - 1):
        label, span, _ = _get_symbol(network, match, rule, place)
        if label != EPSILON or span != NONE:
            return place
        if place % 2:
            break
    return NONE


@inline
def _advance(network: TransitionNetwork, application: Record, start: int) -> None:
    """Move an application to its next symbol. One with an empty target side has an epsilon at place 0."""
    rules, match, rule = network.rules, long(application.match), long(application.rule)
    place = max(_find_place(network, match, rule, start), 0)
    label, span, wanted = _get_symbol(network, match, rule, place)
    completes = _find_place(network, match, rule, place + 1) == NONE
    key = mix_hash(mix_hash(label if span == NONE else span, wanted), 2 * place + completes)
    # Rules share a run only if they link it to the same words, so that each edge has true links.
    if span == NONE and not completes and len(rules.links_of):
        row, links = rules.links_of[rule], rules.links.values
        for link in range(rules.links.offsets[row], rules.links.offsets[row + 1], LINK_COLUMNS):
            if 2 * links[link + 1] == place:
                key = mix_hash(mix_hash(key, network.chart.matches.arcs[match, links[link]]), links[link + 2])
    application.key, application.place = key, place


@inline
def _add_edge(network: TransitionNetwork, first: int, end: int, best_cost: float) -> int:
    """Make an edge of the cheapest application in `first:end`, and move all that agree with it to the front.

    `best_cost` is that of its node's best edge, or NaN if this is it.
    """
    if first == end:
        return NONE
    applications, leader = network.applications, first
    for index in range(first + 1, end):
        leader = index if applications[index].cost < applications[leader].cost else leader
    number, best = network.sizes[0], applications[leader]
    edge, key, match, rule, place = network.edges[number], best.key, long(best.match), long(best.rule), long(best.place)
    edge.cost, edge.match, edge.rule, edge.place = best.cost, match, rule, place
    edge.regret = 0 if np.isnan(best_cost) else best.cost - best_cost
    edge.label, edge.span, edge.wanted = _get_symbol(network, match, rule, place)
    completes = _find_place(network, match, rule, place + 1) == NONE
    edge.next_node = NONE if completes else len(network.graph.first_arc) - 1 + len(network.chart.inside) + number
    taken = first
    for index in range(first, end):
        if applications[index].key == key:
            applications[-1] = applications[index]  # the last is spare
            applications[index] = applications[taken]
            applications[taken] = applications[-1]
            taken += 1
    edge.first, edge.end, edge.node_end, edge.sibling = first, taken, end, _UNOPENED
    network.sizes[0] += 1
    return number
