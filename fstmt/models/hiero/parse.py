"""Parsing a batch of lattices: every use of a rule that is part of a good enough derivation."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Floats, Ints, Longs
from fstmt.core.jit import kernel
from fstmt.core.ragged import ranges
from fstmt.core.table import intern, pair_keys
from fstmt.core.trie import NO_NODE, child_of
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph
from fstmt.fst.paths import backward_costs
from fstmt.fst.pruning import compute_regrets
from fstmt.models.choice import CHOICES
from fstmt.models.hiero.grammar import GAP, RuleTable

NONE = -1
_ROUNDING = 1e-3


class Matches(NamedTuple):
    """Paths from `start` to `end` that spell a source side, or the beginning of one."""

    node: Ints
    start: Array
    end: Array
    gaps: Array  # two rows for each match: a gap's start and end, or NONE twice
    arcs: Array  # for each symbol, its arc or NONE

    def take(self, which: Array) -> "Matches":
        return Matches(*(column[which] for column in self))


class Uses(NamedTuple):
    """Rules at places. A cell is a span with a nonterminal. Cell NONE, for an absent gap, is the last of each table."""

    cell: Array
    children: Array  # the cells that fill the gaps, in target order
    runs: Array  # RUNS labels
    rule: Array  # NONE where an arc is passed on as it is
    arcs: Array
    choice_cost: Array
    cost: Array

    def take(self, which: Array) -> "Uses":
        return Uses(*(column.take(which, 0) for column in self))


class Chart(NamedTuple):
    uses: Uses  # each `cost` is that of the best derivation of its cell that begins with it
    inside: Doubles  # each cell's best cost
    glue: Graph  # the input's states, with an arc for each cell, labelled with it
    glue_regret: Doubles  # how much worse each of these is than the best way on from its state


class Prices(NamedTuple):
    """What things cost, as far as is known before the language models see any context."""

    arcs: Floats
    choices: Floats  # for each arc and outcome, unweighted
    rule_weights: Floats
    choice_weight: float
    glue: float
    runs: Floats  # by label


def parse(grammar: RuleTable, graph: Graph, prices: Prices) -> Chart:
    uses, start, end = _uses(grammar, graph, prices)
    # Narrow cells come first. One that is too wide to fill a gap need only come after them.
    width = np.minimum(end - start, grammar.settings.max_span + 1).astype(np.uint8)[uses.cell]
    order = np.argsort(width, kind="stable")
    uses, by_width = uses.take(order), np.split(np.arange(len(order)), np.flatnonzero(np.diff(width[order])) + 1)
    inside = np.append(np.full(len(start), np.inf), 0)
    for group in by_width:
        uses.cost[group] += inside[uses.children[group, 0]] + inside[uses.children[group, 1]]
        np.minimum.at(inside, uses.cell[group], uses.cost[group])
    cells = np.flatnonzero(inside[:-1] < np.inf)
    glue, _ = Graph.from_arcs(graph.first_state, start[cells], end[cells], cells, inside[cells, None] + prices.glue)
    costs, regret = glue.features[:, 0].copy(), np.full(len(inside), np.inf)
    regret[glue.label] = compute_regrets(glue, costs)
    keep = np.zeros(len(order), np.bool_)
    for group in reversed(by_width):
        group = group[uses.cost[group] < np.inf]
        own = regret[uses.cell[group]] + (uses.cost[group] - inside[uses.cell[group]])
        keep[group] = own <= grammar.settings.beam + _ROUNDING
        for children in uses.children[group].T:
            np.minimum.at(regret, children, own)
    rest = backward_costs(glue, costs)
    return Chart(uses.take(np.flatnonzero(keep)), inside, glue, costs + rest[glue.next_state] - rest[glue.sources()])


@kernel
def _children(edges: Longs, nodes: Ints, labels: Ints) -> Ints:
    children = np.empty(len(nodes), np.int32)
    for index in range(len(nodes)):
        children[index] = child_of(edges, nodes[index], labels[index]) if labels[index] > EPSILON else NO_NODE
    return children


def _matches(grammar: RuleTable, graph: Graph) -> Matches:
    """Breadth first: all matches grow by a word or a gap together."""
    states, edges, span = np.arange(graph.states), grammar.sides.edges, grammar.settings.max_span
    limit = np.minimum(states + span, np.repeat(graph.first_state[1:] - 1, np.diff(graph.first_state)))
    root, no_gaps = np.full(len(states), len(edges), np.int32), np.full((len(states), 2, 2), NONE, np.int32)
    growing, found = Matches(root, states, states, no_gaps, np.zeros((len(states), 0), np.int32)), []
    while len(growing.node):
        both = _with_word(edges, graph, growing), _with_gap(edges, growing, limit)
        growing = Matches(*map(np.concatenate, zip(*both, strict=True)))
        growing = growing.take((growing.gaps[:, 0, 0] == NONE) | (growing.end <= limit[growing.start]))
        found.append(growing.take(grammar.first_rule[growing.node + 1] > grammar.first_rule[growing.node]))
    padded = (
        each._replace(arcs=np.pad(each.arcs, ((0, 0), (0, len(found) - depth)), constant_values=NONE))
        for depth, each in enumerate(found, 1)
    )
    return Matches(*map(np.concatenate, zip(*padded, strict=True)))


def _each(starts: Array, ends: Array) -> tuple[Longs, Longs]:
    """The members of some ranges: which range, and which number."""
    return np.repeat(np.arange(len(starts)), ends - starts), ranges(starts, ends)


def _with_word(edges: Longs, graph: Graph, old: Matches) -> Matches:
    match, arc = _each(graph.first_arc[old.end], graph.first_arc[old.end + 1])
    node = _children(edges, old.node[match], graph.label[arc])
    new, arc = old.take(match[node != NO_NODE]), arc[node != NO_NODE]
    return new._replace(node=node[node != NO_NODE], end=graph.next_state[arc], arcs=np.c_[new.arcs, arc])


def _with_gap(edges: Longs, old: Matches, limit: Longs) -> Matches:
    node = _children(edges, old.node, np.full(len(old.node), GAP, np.int32))
    match, end = _each(old.end + 1, np.where(node == NO_NODE, old.end, np.maximum(limit[old.start], old.end)) + 1)
    new = old.take(match)
    new.gaps[np.arange(len(end)), (new.gaps[:, 0, 0] != NONE).astype(np.int64)] = np.c_[new.end, end]
    return new._replace(node=node[match], end=end, arcs=np.c_[new.arcs, np.full(len(end), NONE)])


def _uses(grammar: RuleTable, graph: Graph, prices: Prices) -> tuple[Uses, Array, Array]:
    """All uses, with just their own costs, and each cell's start and end."""
    matches = _matches(grammar, graph)
    match, rule = _each(grammar.first_rule[matches.node], grammar.first_rule[matches.node + 1])
    arcs, runs = matches.arcs.take(match, 0), grammar.runs.take(rule, 0)
    choices, choice_cost = np.append(prices.choices, np.zeros(CHOICES, np.float32)), np.zeros(len(rule))
    for column, outcomes in zip(arcs.T, grammar.choices.take(rule, 0).T, strict=False):
        choice_cost += choices.take(column * CHOICES + outcomes)
    cost = np.append(prices.arcs, 0)[matches.arcs].sum(1)[match] + prices.choice_weight * choice_cost
    cost += np.einsum("rf,f->r", grammar.features.take(rule, 0), prices.rule_weights)
    cost += np.einsum("rk->r", prices.runs.take(runs))
    # Empty arcs, and those that bring their own translation, are cells of their own.
    passed = np.flatnonzero(graph.label <= EPSILON)
    cell, children, start, end = _cells(grammar, graph, matches, match, rule, passed)
    uses = Uses(
        cell,
        _extended(children, np.full(len(passed), NONE), NONE),
        _extended(runs, graph.label[passed], EPSILON),
        np.append(rule, np.full(len(passed), NONE)),
        _extended(arcs, passed, NONE),
        np.append(choice_cost, np.zeros(len(passed))),
        np.append(cost, prices.arcs[passed]),
    )
    return uses, start, end


def _extended(rows: Array, first_column: Array, filler: int) -> Array:
    added = np.full((len(first_column), rows.shape[1]), filler, rows.dtype)
    added[:, 0] = first_column
    return np.concatenate([rows, added])


def _cells(
    grammar: RuleTable, graph: Graph, matches: Matches, match: Longs, rule: Longs, passed: Longs
) -> tuple[Array, Array, Array, Array]:
    """The cell of each rule at its match and of each passed arc; the rules' children; each cell's start and end."""
    parts = [np.c_[matches.start, matches.end], *matches.gaps.transpose(1, 0, 2)]
    bounds = np.concatenate([*parts, np.c_[graph.sources(), graph.next_state][passed]])
    spans, examples = intern(pair_keys(*(bounds - NONE).T))
    whole, first, second, own = np.split(spans, len(matches.node) * np.arange(1, 4))
    heads = np.append(grammar.head[rule], np.zeros_like(own)), *grammar.gap_heads.take(rule, 0).T
    keys = np.concatenate(list(map(pair_keys, (np.append(whole[match], own), first[match], second[match]), heads)))
    cells, firsts = intern(keys)
    start, end = bounds[examples[keys[firsts] >> 32]].T
    cell, children = np.split(np.where(start == NONE, NONE, np.arange(len(start)))[cells], [len(rule) + len(passed)])
    children = children.reshape(2, -1)
    return cell, np.where(grammar.swapped[rule], children[::-1], children).T, start, end
