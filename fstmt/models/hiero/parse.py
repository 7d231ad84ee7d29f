"""Chart parsing (CYK+) of a batch of lattices with hierarchical rules: the cost of each cell's best derivation."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Floats, Ints, Longs, Records, long
from fstmt.core.hash_table import find_slot, intern_keys, new_table, pair_key, pair_keys
from fstmt.core.jit import ensure_capacity, inline, kernel
from fstmt.core.ragged import Ragged, lengths_to_offsets, stable_argsort
from fstmt.core.trie import NO_NODE, find_child, get_root
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph
from fstmt.models.hiero.grammar import GAP, RuleTable
from fstmt.models.hiero.trees import NO_FIT, NONE, UNLABELLED, TreeSpans

ANY = -1  # in place of a nonterminal
_CELLS_PER_SPAN = 16  # a first guess
# A path from `start` to `end` that spells a prefix of a source side: that of the item `previous`, then an arc or a gap.
_ITEM = np.dtype([(name, "i4") for name in ("node", "start", "end", "previous", "arc", "symbols", "gaps")])

# Takes rows of an arc that leaves each span's start and one that reaches its end.
SpanLocator = Callable[[Array], TreeSpans]


class WeightedRules(NamedTuple):
    """A rule table under one set of weights, in the form that kernels take."""

    costs: Floats  # for each rule, with an estimate of the machines' costs for its words
    head: Ints
    gap_heads: Ints
    runs: Ints
    order_of: Ints
    orders: Ints
    choices: Array
    patterns: Longs
    links_of: Ints
    links: Ragged
    has_hard_heads: bool
    has_soft_heads: bool

    @staticmethod
    def of(grammar: RuleTable, weights: Mapping[str, float], run_costs: Floats) -> "WeightedRules":
        """`run_costs` has the estimated cost of each label's run of target words."""
        own = np.array([weights[name] for name in grammar.starting_weights], np.float32)
        costs = np.einsum("rf,f->r", grammar.features, own)
        for column in grammar.runs.T:
            costs += run_costs[column]
        is_hard = not grammar.has_soft_heads and bool(grammar.head.any() or grammar.gap_heads.any())
        shape = grammar.head, grammar.gap_heads, grammar.runs, grammar.swapped.astype(np.int32), grammar.orders
        source = grammar.choices, grammar.patterns
        return WeightedRules(costs, *shape, *source, *grammar.links, is_hard, grammar.has_soft_heads)


class Matches(NamedTuple):
    """The input paths that spell a source side, each after those whose spans its gaps may take.

    An empty arc, or one that brings its own translation, is a match too. Its one rule is NONE.
    """

    first_rule: Longs
    end_rule: Longs
    members: Ints  # its span and then those of its gaps, padded with NONE
    arcs: Ints  # for each symbol, its arc or NONE
    pattern: Longs  # what the input's tree has there
    cost: Doubles  # whichever rule is used
    mismatch_cost: Doubles  # of a rule with another pattern


class RuleChart(NamedTuple):
    """The parse forest. A cell is a span with a nonterminal; those with ANY are numbered as the spans are."""

    matches: Matches
    spans: Ints  # rows of start and end states
    first_cost: Longs  # for each match, where its rules begin in `costs`
    costs: Floats  # of the best derivation that begins with each rule of each match
    cells: Longs  # a hash table of spans and nonterminals, whose slots are the further cells
    inside: Doubles  # each cell's best cost


def parse_lattices(
    grammar: RuleTable,
    rules: WeightedRules,
    graph: Graph,
    costs: Floats,
    choices: Floats,
    weights: Mapping[str, float],
    locate: SpanLocator | None,
) -> RuleChart:
    """`costs` and `choices`, the choice model's costs for each outcome, belong to the arcs."""
    settings, syntax = grammar.settings, grammar.syntax
    limit = np.repeat(graph.first_state[1:] - 1, np.diff(graph.first_state))
    items = _match_prefixes(grammar.sides.edges, graph, np.minimum(np.arange(graph.states) + settings.max_span, limit))
    is_passed = items["node"] == NO_NODE
    first_rule = np.where(is_passed, NONE, grammar.first_rule[items["node"]])
    end_rule = np.where(is_passed, NONE + 1, grammar.first_rule[items["node"] + 1])
    # Narrow spans come first, and a unary rule after all else in its span.
    rank = 2 * (items["end"] - items["start"]) + (items["gaps"] == items["symbols"]) * (items["gaps"] == 1)
    found = np.flatnonzero(end_rule > first_rule)
    found = found[stable_argsort(rank[found])]
    arcs = np.full((len(found), max(items["symbols"].max(initial=1), grammar.choices.shape[1])), NONE, np.int32)
    bounds = np.full((len(found), 1 + grammar.gap_heads.shape[1], 2), NONE, np.int32)
    _trace_items(items, found, arcs, bounds)
    members = np.full(bounds.shape[:2], NONE, np.int32)
    bounds = bounds.reshape(-1, 2)[present := np.flatnonzero(bounds[:, :, 0] != NONE)]
    members.ravel()[present], firsts = intern_keys(pair_keys(*bounds.T))
    spans, cost = bounds[firsts], np.einsum("ms->m", np.append(costs, 0.0)[arcs])
    cost += settings.gap_toll * items["gaps"][found]
    pattern, mismatch_cost = np.full(len(found), UNLABELLED), np.zeros(len(found))
    if locate:
        reaching = np.zeros(graph.states, np.int64)
        reaching[graph.next_state] = np.arange(len(graph.label))
        pattern = locate(np.c_[graph.first_arc[spans[:, 0]], reaching[spans[:, 1]]]).find_patterns(members)
        # Each word must keep a translation, and a phrase pair is allowed wherever the trees' other spans are.
        is_spare = (members[:, 1] == NONE) & (syntax.phrases | (items["symbols"][found] == 1))
        mismatch_cost = np.where(is_spare | (syntax.labels == "soft"), weights["source-mismatch"], np.inf)
        cost += weights["source-crossing"] * ((pattern == NO_FIT) & ~is_passed[found])
    matches = Matches(first_rule[found], end_rule[found], members, arcs, pattern, cost, mismatch_cost)
    first_cost = lengths_to_offsets(matches.end_rule - matches.first_rule)
    weighted_choices = np.pad(np.float32(weights["rule-choice"]) * choices, ((0, 1), (0, 0)))
    capacity, fitted = _CELLS_PER_SPAN * len(spans) * rules.has_hard_heads, False
    while not fitted:
        chart, fitted = _fill_chart(rules, matches, spans, first_cost, weighted_choices, capacity)
        capacity = 4 * capacity + 1
    return chart


@kernel
def _match_prefixes(edges: Longs, graph: Graph, limit: Longs) -> Records:
    """Every path that spells a prefix of a source side. One with a gap must end by the `limit` of its start."""
    items, size, index = np.empty(len(limit), _ITEM), len(limit), 0
    for state in range(len(limit)):
        new = items[state]
        new.node, new.start, new.end, new.previous, new.symbols, new.gaps = get_root(edges), state, state, NONE, 0, 0
    while index < size:
        node, start, end = items[index].node, items[index].start, items[index].end
        if node != NO_NODE:
            arcs, after_gap = range(graph.first_arc[end], graph.first_arc[end + 1]), find_child(edges, node, GAP)
            if size + len(arcs) + limit[start] - start > len(items):
                items = ensure_capacity(items, size + len(arcs) + limit[start] - start)
            for arc in arcs:
                label, reached = graph.label[arc], long(graph.next_state[arc])
                child = find_child(edges, node, label) if label > EPSILON else NO_NODE
                is_passed = label <= EPSILON and start == end
                if is_passed or (child != NO_NODE and (items[index].gaps == 0 or reached <= limit[start])):
                    size = _add_item(items, size, index, child, reached, arc)
            for reached in range(end + 1, limit[start] + 1 if after_gap != NO_NODE else 0):
                size = _add_item(items, size, index, after_gap, reached, long(NONE))
        index += 1
    return items[:size]


@inline
def _add_item(items: Records, size: int, previous: int, node: int, end: int, arc: int) -> int:
    old, new = items[previous], items[size]
    new.node, new.start, new.end, new.previous, new.arc = node, old.start, end, previous, arc
    new.symbols, new.gaps = old.symbols + 1, old.gaps + (arc == NONE)
    return size + 1


@kernel
def _trace_items(items: Records, chosen: Longs, arcs: Ints, bounds: Ints) -> None:
    """Fill in each chosen item's arcs, and the start and end of its whole path and of each gap."""
    for row in range(len(chosen)):
        item = items[chosen[row]]
        bounds[row, 0, 0], bounds[row, 0, 1] = item.start, item.end
        while item.previous != NONE:
            arcs[row, item.symbols - 1] = item.arc
            if item.arc == NONE:
                bounds[row, item.gaps, 0], bounds[row, item.gaps, 1] = items[item.previous].end, item.end
            item = items[item.previous]


@inline
def find_cell(chart: RuleChart, span: int, head: int) -> int:
    """The cell of a span and a nonterminal. If no rule gives it, its cost is infinite."""
    return long(span) if head == ANY else len(chart.spans) + find_slot(chart.cells, pair_key(span, head))


@inline
def get_head(rules: WeightedRules, rule: int) -> int:
    return 0 if rule == NONE else long(rules.head[rule])


@kernel
def _fill_chart(
    rules: WeightedRules, matches: Matches, spans: Ints, first_cost: Longs, choices: Floats, capacity: int
) -> tuple[RuleChart, bool]:
    """The Viterbi inside algorithm, and whether its cells fitted. `choices` ends with a row of zeros, for gaps."""
    cells = new_table(capacity)
    inside = np.full(len(spans) + len(cells), np.inf)
    chart = RuleChart(matches, spans, first_cost, np.empty(first_cost[-1], np.float32), cells, inside)
    for match in range(len(matches.cost)):
        if rules.has_hard_heads and capacity < first_cost[match + 1] - first_cost[match]:
            return chart, False
        capacity -= _apply_rules(rules, chart, choices, match)
    return chart, True


@inline
def _apply_rules(rules: WeightedRules, chart: RuleChart, choices: Floats, match: int) -> int:
    """Find the cost of each rule of a match, and lower those of its cells. Returns how many of those are new."""
    matches, inside, gaps, added = chart.matches, chart.inside, 0, 0
    span, pattern, shared = matches.members[match, 0], matches.pattern[match], matches.cost[match]
    while gaps + 1 < matches.members.shape[1] and matches.members[match, gaps + 1] != NONE:
        gaps += 1
        shared += 0 if rules.has_hard_heads else inside[matches.members[match, gaps]]
    first, best = matches.first_rule[match], inside[span]
    for rule in range(first, matches.end_rule[match]):
        cost = shared
        if rule != NONE:
            if pattern != UNLABELLED and rules.patterns[rule] != UNLABELLED and rules.patterns[rule] != pattern:
                cost += matches.mismatch_cost[match]
            for gap in range(gaps if rules.has_hard_heads else 0):
                if cost < np.inf:
                    cost += inside[find_cell(chart, matches.members[match, gap + 1], long(rules.gap_heads[rule, gap]))]
            for symbol in range(rules.choices.shape[1] if cost < np.inf else 0):
                cost += choices[matches.arcs[match, symbol], rules.choices[rule, symbol]]
            cost += rules.costs[rule]
        chart.costs[chart.first_cost[match] + rule - first], best = cost, min(best, cost)
        if rules.has_hard_heads and cost < np.inf:
            cell = find_cell(chart, span, get_head(rules, rule))
            chart.cells[cell - len(chart.spans)] = pair_key(span, get_head(rules, rule))
            added += inside[cell] == np.inf
            inside[cell] = min(inside[cell], cost)
    inside[span] = best
    return added
