"""Chart parsing (CYK+) of a batch of lattices with hierarchical rules, pruned by Viterbi inside-outside costs."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Floats, Ints, Longs
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.jit import kernel
from fstmt.core.ragged import concatenate_ranges
from fstmt.core.trie import NO_NODE, find_child
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph
from fstmt.fst.paths import backward_costs
from fstmt.fst.pruning import compute_regrets
from fstmt.models.hiero.grammar import GAP, RuleTable
from fstmt.models.word_choice import CHOICES

NONE = -1
_ROUNDING = 1e-3


class SourceMatches(NamedTuple):
    """Input paths from state `start` to state `end` that spell a source side, or a prefix of one: the trie's `node`."""

    node: Ints
    start: Array
    end: Array
    gaps: Array  # two rows for each match: a gap's start and end, or NONE twice
    arcs: Array  # for each symbol, its arc or NONE

    def take(self, which: Array) -> "SourceMatches":
        return SourceMatches(*(column[which] for column in self))


class RuleApplications(NamedTuple):
    """Rules applied to spans of the input: the hyperedges of the chart, one to a row.

    A cell is a span with a nonterminal. Cell NONE stands for an absent gap, and indexes the last item of each table.
    """

    cell: Array
    children: Array  # the cells that fill the gaps, in target order
    runs: Array  # RUNS labels
    rule: Array  # NONE where an arc is passed on as it is
    arcs: Array
    choice_cost: Array
    cost: Array

    def take(self, which: Array) -> "RuleApplications":
        return RuleApplications(*(column.take(which, 0) for column in self))


class RuleChart(NamedTuple):
    """The pruned parse forest of a batch of lattices, with the glue graph that strings its cells together."""

    applications: RuleApplications  # each `cost` is that of the best derivation of its cell that begins with it
    inside: Doubles  # each cell's best cost
    glue: Graph  # the input's states, with an arc for each cell, labelled with it
    glue_regret: Doubles  # for each glue arc, its extra cost over the best path from its source state


class ParseCosts(NamedTuple):
    """The costs and weights that guide parsing: all that is known before the language models see any context."""

    arcs: Floats
    choices: Floats  # the choice model's cost for each arc and outcome, unweighted
    rule_weights: Floats
    choice_weight: float
    glue: float
    runs: Floats  # for each label, the estimated cost of its run of target words


def parse_lattices(grammar: RuleTable, graph: Graph, parse_costs: ParseCosts) -> RuleChart:
    """Find every rule application that is part of a derivation within the grammar's beam of the best one."""
    applications, start, end = _list_applications(grammar, graph, parse_costs)
    # Narrow cells come first. One that is too wide to fill a gap need only come after them.
    width = np.minimum(end - start, grammar.settings.max_span + 1).astype(np.uint8)[applications.cell]
    order = np.argsort(width, kind="stable")
    applications, by_width = (
        applications.take(order),
        np.split(np.arange(len(order)), np.flatnonzero(np.diff(width[order])) + 1),
    )
    inside = np.append(np.full(len(start), np.inf), 0)
    for group in by_width:
        applications.cost[group] += inside[applications.children[group, 0]] + inside[applications.children[group, 1]]
        np.minimum.at(inside, applications.cell[group], applications.cost[group])
    cells = np.flatnonzero(inside[:-1] < np.inf)
    glue, _ = Graph.from_arcs(
        graph.first_state, start[cells], end[cells], cells, inside[cells, None] + parse_costs.glue
    )
    costs, regret = glue.features[:, 0].copy(), np.full(len(inside), np.inf)
    regret[glue.label] = compute_regrets(glue, costs)
    keep = np.zeros(len(order), np.bool_)
    for group in reversed(by_width):
        group = group[applications.cost[group] < np.inf]
        application_regret = regret[applications.cell[group]] + (
            applications.cost[group] - inside[applications.cell[group]]
        )
        keep[group] = application_regret <= grammar.settings.beam + _ROUNDING
        for children in applications.children[group].T:
            np.minimum.at(regret, children, application_regret)
    rest = backward_costs(glue, costs)
    return RuleChart(
        applications.take(np.flatnonzero(keep)), inside, glue, costs + rest[glue.next_state] - rest[glue.sources()]
    )


@kernel
def _child_nodes(edges: Longs, nodes: Ints, labels: Ints) -> Ints:
    """Each trie node's child for the corresponding label, or NO_NODE."""
    children = np.empty(len(nodes), np.int32)
    for index in range(len(nodes)):
        children[index] = find_child(edges, nodes[index], labels[index]) if labels[index] > EPSILON else NO_NODE
    return children


def _match_source_sides(grammar: RuleTable, graph: Graph) -> SourceMatches:
    """Find all paths that spell a source side, breadth first: each round adds a word or a gap to every prefix."""
    states, edges, span = np.arange(graph.states), grammar.sides.edges, grammar.settings.max_span
    limit = np.minimum(states + span, np.repeat(graph.first_state[1:] - 1, np.diff(graph.first_state)))
    root, no_gaps = np.full(len(states), len(edges), np.int32), np.full((len(states), 2, 2), NONE, np.int32)
    growing, found = SourceMatches(root, states, states, no_gaps, np.zeros((len(states), 0), np.int32)), []
    while len(growing.node):
        both = _extend_by_word(edges, graph, growing), _extend_by_gap(edges, growing, limit)
        growing = SourceMatches(*map(np.concatenate, zip(*both, strict=True)))
        growing = growing.take((growing.gaps[:, 0, 0] == NONE) | (growing.end <= limit[growing.start]))
        found.append(growing.take(grammar.first_rule[growing.node + 1] > grammar.first_rule[growing.node]))
    padded = (
        each._replace(arcs=np.pad(each.arcs, ((0, 0), (0, len(found) - depth)), constant_values=NONE))
        for depth, each in enumerate(found, 1)
    )
    return SourceMatches(*map(np.concatenate, zip(*padded, strict=True)))


def _enumerate_ranges(starts: Array, ends: Array) -> tuple[Longs, Longs]:
    """For every number in the ranges `starts[i]:ends[i]`, its range's index i, and the number itself."""
    return np.repeat(np.arange(len(starts)), ends - starts), concatenate_ranges(starts, ends)


def _extend_by_word(edges: Longs, graph: Graph, old: SourceMatches) -> SourceMatches:
    """Extend each match by every arc from its end that the trie allows."""
    match, arc = _enumerate_ranges(graph.first_arc[old.end], graph.first_arc[old.end + 1])
    node = _child_nodes(edges, old.node[match], graph.label[arc])
    new, arc = old.take(match[node != NO_NODE]), arc[node != NO_NODE]
    return new._replace(node=node[node != NO_NODE], end=graph.next_state[arc], arcs=np.c_[new.arcs, arc])


def _extend_by_gap(edges: Longs, old: SourceMatches, limit: Longs) -> SourceMatches:
    """Extend each match that the trie lets go on with a gap, to every end state up to the `limit` of its start."""
    node = _child_nodes(edges, old.node, np.full(len(old.node), GAP, np.int32))
    match, end = _enumerate_ranges(
        old.end + 1, np.where(node == NO_NODE, old.end, np.maximum(limit[old.start], old.end)) + 1
    )
    new = old.take(match)
    new.gaps[np.arange(len(end)), (new.gaps[:, 0, 0] != NONE).astype(np.int64)] = np.c_[new.end, end]
    return new._replace(node=node[match], end=end, arcs=np.c_[new.arcs, np.full(len(end), NONE)])


def _list_applications(
    grammar: RuleTable, graph: Graph, parse_costs: ParseCosts
) -> tuple[RuleApplications, Array, Array]:
    """All rule applications, with costs that leave out their children's, and each cell's start and end state."""
    matches = _match_source_sides(grammar, graph)
    match, rule = _enumerate_ranges(grammar.first_rule[matches.node], grammar.first_rule[matches.node + 1])
    arcs, runs = matches.arcs.take(match, 0), grammar.runs.take(rule, 0)
    choices, choice_cost = np.append(parse_costs.choices, np.zeros(CHOICES, np.float32)), np.zeros(len(rule))
    for column, outcomes in zip(arcs.T, grammar.choices.take(rule, 0).T, strict=False):
        choice_cost += choices.take(column * CHOICES + outcomes)
    cost = np.append(parse_costs.arcs, 0)[matches.arcs].sum(1)[match] + parse_costs.choice_weight * choice_cost
    cost += np.einsum("rf,f->r", grammar.features.take(rule, 0), parse_costs.rule_weights)
    cost += np.einsum("rk->r", parse_costs.runs.take(runs))
    # Empty arcs, and those that bring their own translation, are cells of their own.
    passed = np.flatnonzero(graph.label <= EPSILON)
    cell, children, start, end = _number_cells(grammar, graph, matches, match, rule, passed)
    applications = RuleApplications(
        cell,
        _append_rows(children, np.full(len(passed), NONE), NONE),
        _append_rows(runs, graph.label[passed], EPSILON),
        np.append(rule, np.full(len(passed), NONE)),
        _append_rows(arcs, passed, NONE),
        np.append(choice_cost, np.zeros(len(passed))),
        np.append(cost, parse_costs.arcs[passed]),
    )
    return applications, start, end


def _append_rows(rows: Array, first_column: Array, filler: int) -> Array:
    """`rows`, followed by new rows that begin with `first_column` and are padded with `filler`."""
    added = np.full((len(first_column), rows.shape[1]), filler, rows.dtype)
    added[:, 0] = first_column
    return np.concatenate([rows, added])


def _number_cells(
    grammar: RuleTable, graph: Graph, matches: SourceMatches, match: Longs, rule: Longs, passed: Longs
) -> tuple[Array, Array, Array, Array]:
    """The cell of each application and passed arc; each application's children; each cell's start and end."""
    parts = [np.c_[matches.start, matches.end], *matches.gaps.transpose(1, 0, 2)]
    bounds = np.concatenate([*parts, np.c_[graph.sources(), graph.next_state][passed]])
    spans, examples = intern_keys(pair_keys(*(bounds - NONE).T))
    whole, first, second, own = np.split(spans, len(matches.node) * np.arange(1, 4))
    heads = np.append(grammar.head[rule], np.zeros_like(own)), *grammar.gap_heads.take(rule, 0).T
    keys = np.concatenate(list(map(pair_keys, (np.append(whole[match], own), first[match], second[match]), heads)))
    cells, firsts = intern_keys(keys)
    start, end = bounds[examples[keys[firsts] >> 32]].T
    cell, children = np.split(np.where(start == NONE, NONE, np.arange(len(start)))[cells], [len(rule) + len(passed)])
    children = children.reshape(2, -1)
    return cell, np.where(grammar.swapped[rule], children[::-1], children).T, start, end
