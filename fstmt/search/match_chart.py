"""Matching a lattice's paths against the source phrases of the units, and estimating future costs."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import (
    Doubles,
    Floats,
    Ints,
    Record,
    Records,
    long,
    single,
    unsigned,
)
from fstmt.core.hash_table import home_slot, pair_key
from fstmt.core.jit import ensure_capacity, inline, prefetch, routine
from fstmt.core.trie import NO_NODE, find_child, get_root
from fstmt.core.vocab import EPSILON
from fstmt.models.units import COPY, SKIP
from fstmt.models.word_choice import CHOICE_BITS, CHOICES
from fstmt.search.network import Input, Network, is_final

NONE = -1

# A match is a path from state `source` to `target`: the path of the match `prefix`, followed by `arc`. `node` is its
# source phrase in the trie, and `cost` the input lattice's cost along it.
MATCH = np.dtype(
    [
        ("source", "u4"),
        ("target", "u4"),
        ("arc", "u4"),
        ("prefix", "i4"),
        ("node", "i4"),
        ("cost", "f4"),
        ("literal_estimate", "f4"),  # what the machines are expected to add for a literal's words
        ("first_unit", "u4"),
        ("units", "u4"),
        ("first_estimate", "u4"),
        ("best", "u4"),  # the cheapest untried unit, counting from `first_unit`
        ("next_at_level", "i4"),
    ]
)


class MatchChart(NamedTuple):
    """Every way to translate a path of the input with one unit: the translation options of phrase-based decoding."""

    matches: Records
    estimates: Floats  # for each unit of each match: its whole cost, with an estimate of the machines' costs
    first_match_at: Ints  # for each level, the head of the linked list of matches that end there
    match_count_at: Ints  # for each level, the length of that list
    future_cost: Doubles  # for each state of the batch, the estimated cost from there to the end

    @staticmethod
    def empty(states: int) -> "MatchChart":
        first_match_at, match_count_at = np.empty((2, states), np.int32)
        return MatchChart(np.empty(0, MATCH), np.empty(0, np.float32), first_match_at, match_count_at, np.empty(states))


@routine
def fill_chart(network: Network, batch: Input, old: MatchChart, start: int, final: int) -> MatchChart:
    """Build the chart of the lattices whose states are `start` to `final` inclusive, reusing `old`'s arrays."""
    matches = old.matches
    found, units = _find_matches(network, batch, matches, start, final)
    while found == NONE:
        matches = ensure_capacity(matches, len(matches) + 256)
        found, units = _find_matches(network, batch, matches, start, final)
    chart = MatchChart(
        matches, ensure_capacity(old.estimates, units), old.first_match_at, old.match_count_at, old.future_cost
    )
    _estimate_units(network, batch, chart, found, start, final)
    _estimate_future_costs(batch, chart, start, final)
    return chart


@inline
def _find_matches(network: Network, batch: Input, matches: Records, start: int, final: int) -> tuple[int, int]:
    """Fill in `matches`. Returns how many there are, or NONE if they do not fit, and how many units they have."""
    first_arc, found, units = batch.graph.first_arc, long(0), long(0)
    if first_arc[final] - first_arc[start] > len(matches):
        return NONE, units
    for state in range(start, final):
        for arc in range(first_arc[state], first_arc[state + 1]):
            _start_match(network, batch, matches[found], state, arc, long(NONE), get_root(network.edges), single(0))
            found += 1
    # Breadth first, so that the trie's entry for a match has been fetched by the time that its turn comes.
    index = long(0)
    while index < found:
        prefix = matches[index]
        units += _look_up_match(network, batch, prefix)
        if prefix.node != NO_NODE:
            if found + first_arc[prefix.target + 1] - first_arc[prefix.target] > len(matches):
                return NONE, units
            for arc in range(first_arc[prefix.target], first_arc[prefix.target + 1]):
                _start_match(
                    network, batch, matches[found], long(prefix.source), arc, index, long(prefix.node), prefix.cost
                )
                found += 1
        index += 1
    return found, units


@inline
def _start_match(
    network: Network, batch: Input, match: Record, source: int, arc: int, prefix: int, parent: int, cost: float
) -> None:
    """Write a match that extends `prefix` by `arc`, and prefetch its trie entry. Its `node` is `parent` for now."""
    match.source, match.target, match.arc, match.prefix = source, batch.graph.next_state[arc], arc, prefix
    match.node, match.cost, match.literal_estimate = parent, cost + batch.costs[arc], 0
    slot = home_slot(network.edges, pair_key(parent, batch.graph.label[arc]))
    prefetch(network.edges, slot)
    prefetch(network.first_unit, slot)


@inline
def _look_up_match(network: Network, batch: Input, match: Record) -> int:
    """Find the match's trie node and units. Returns the number of units: a lone epsilon or literal arc has one."""
    if len(batch.units):
        match.node, match.first_unit, match.units = NO_NODE, batch.units[match.arc], 1
        return long(1)
    label = batch.graph.label[match.arc]
    match.node = find_child(network.edges, match.node, label) if label > EPSILON else NO_NODE
    if match.node == NO_NODE:
        match.first_unit, match.units = SKIP if label == EPSILON else COPY, label <= EPSILON and match.prefix == NONE
    else:
        match.first_unit = network.first_unit[match.node]
        match.units = network.first_unit[match.node + 1] - match.first_unit
        for unit in (long(match.first_unit), long(match.first_unit) + long(match.units) - 1):
            prefetch(network.unit_costs, 2 * unit)
            prefetch(network.choices, unit)
    return long(match.units)


@inline
def _estimate_units(network: Network, batch: Input, chart: MatchChart, found: int, start: int, final: int) -> None:
    """Estimate the cost of each unit of each match, and link the matches that have units into a list per level."""
    for level in range(start, final + 1):
        chart.first_match_at[level], chart.match_count_at[level] = NONE, 0
    used, weight = 0, single(network.choice_weight)
    for index in range(found):
        match = chart.matches[index]
        if match.units == 0:
            continue
        level = batch.level[match.target]
        match.next_at_level, chart.first_match_at[level] = chart.first_match_at[level], index
        chart.match_count_at[level] += 1
        match.first_estimate, used = used, used + match.units
        estimates, first_unit = chart.estimates[match.first_estimate : used], unsigned(match.first_unit)
        best, lowest, is_word = unsigned(0), single(np.inf), match.prefix == NONE and first_unit > SKIP
        arc_choice_costs = batch.choice_costs[unsigned(batch.choice_row[match.arc])]
        if first_unit == COPY and len(batch.literal_estimates):
            match.literal_estimate = batch.literal_estimates[match.arc]
        expected = match.cost + match.literal_estimate
        for unit in range(unsigned(match.units)):
            if is_word:  # most are, and need no walk back through prefixes
                choice = arc_choice_costs[network.choices[first_unit + unit] & (CHOICES - 1)]
            else:
                choice = sum_choice_costs(network, batch, chart.matches, index, first_unit + unit)
            estimates[unit] = estimate = expected + network.unit_costs[first_unit + unit, 1] + weight * choice
            best, lowest = unit if estimate < lowest else best, min(lowest, estimate)
        match.best = best


@inline
def sum_choice_costs(network: Network, batch: Input, matches: Records, match: int, unit: int) -> float:
    """The word-choice model's unweighted cost for a unit, summed over the arcs of the match."""
    cost, choices = single(0), network.choices[unit]
    while match != NONE and unit > SKIP:
        last = matches[unsigned(match)]
        cost += batch.choice_costs[unsigned(batch.choice_row[unsigned(last.arc)]), choices & (CHOICES - 1)]
        match, choices = last.prefix, choices >> CHOICE_BITS
    return cost


@inline
def _estimate_future_costs(batch: Input, chart: MatchChart, start: int, final: int) -> None:
    """Find each state's future cost: the shortest distance to the final state over the matches' best estimates."""
    for state in range(start, final + 1):
        chart.future_cost[state] = 0 if is_final(batch, state) else np.inf
    for level in range(final, start, -1):
        index = chart.first_match_at[level]
        while index != NONE:
            match = chart.matches[index]
            through = chart.estimates[match.first_estimate + match.best] + chart.future_cost[match.target]
            chart.future_cost[match.source], index = min(chart.future_cost[match.source], through), match.next_at_level


@inline
def pop_best_unit(chart: MatchChart, match: Record) -> None:
    """Mark the match's best unit as tried, and set `match.best` to the next best."""
    first, best, lowest = unsigned(match.first_estimate), unsigned(0), single(np.inf)
    chart.estimates[first + match.best] = np.inf
    for unit in range(unsigned(match.units)):
        estimate = chart.estimates[first + unit]
        best, lowest = unit if estimate < lowest else best, min(lowest, estimate)
    match.best = best
