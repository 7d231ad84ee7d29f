"""Composing a lattice with the units: every way to translate a stretch of it, and the cost of what then remains."""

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
from fstmt.core.jit import inline, prefetch, routine, with_room
from fstmt.core.table import home_slot, pair_key
from fstmt.core.trie import NO_NODE, child_of, root_of
from fstmt.core.vocab import EPSILON
from fstmt.models.choice import CHOICE_BITS, CHOICES
from fstmt.models.units import COPY, SKIP
from fstmt.search.network import Input, Network, is_final

NONE = -1

# A path from `source` to `target` that spells a source phrase: `arc` after the path of the match `prefix`.
MATCH = np.dtype(
    [
        ("source", "u4"),
        ("target", "u4"),
        ("arc", "u4"),
        ("prefix", "i4"),
        ("node", "i4"),
        ("cost", "f4"),
        ("first_unit", "u4"),
        ("units", "u4"),
        ("first_estimate", "u4"),
        ("best", "u4"),  # of the units yet to be tried, counting from the first
        ("same_level", "i4"),
    ]
)


class Chart(NamedTuple):
    matches: Records
    estimates: Floats  # for each unit of each match: its whole cost, with a guess at what the machines will add
    newest_at: Ints  # for each level, the head of the list of matches that end there
    count_at: Ints  # and its length
    future: Doubles  # for each state of the batch, the estimated cost from there to the end

    @staticmethod
    def empty(states: int) -> "Chart":
        newest_at, count_at = np.empty((2, states), np.int32)
        return Chart(np.empty(0, MATCH), np.empty(0, np.float32), newest_at, count_at, np.empty(states))


@routine
def fill_chart(network: Network, given: Input, old: Chart, start: int, final: int) -> Chart:
    """The chart of the lattices whose states and levels are `start` to `final`, in the old chart's arrays."""
    matches = old.matches
    found, units = _match(network, given, matches, start, final)
    while found == NONE:
        matches = with_room(matches, len(matches) + 256)
        found, units = _match(network, given, matches, start, final)
    chart = Chart(matches, with_room(old.estimates, units), old.newest_at, old.count_at, old.future)
    _estimate_units(network, given, chart, found, start, final)
    _estimate_future(given, chart, start, final)
    return chart


@inline
def _match(network: Network, given: Input, matches: Records, start: int, final: int) -> tuple[int, int]:
    """Fill in `matches`. Returns how many there are, or NONE if they do not fit, and how many units they have."""
    first_arc, found, units = given.graph.first_arc, long(0), long(0)
    if first_arc[final] - first_arc[start] > len(matches):
        return NONE, units
    for state in range(start, final):
        for arc in range(first_arc[state], first_arc[state + 1]):
            _propose(network, given, matches[found], state, arc, long(NONE), root_of(network.edges), single(0))
            found += 1
    # Breadth first, so that the trie's entry for a match has been fetched by the time that its turn comes.
    index = long(0)
    while index < found:
        prefix = matches[index]
        units += _look_up(network, given, prefix)
        if prefix.node != NO_NODE:
            if found + first_arc[prefix.target + 1] - first_arc[prefix.target] > len(matches):
                return NONE, units
            for arc in range(first_arc[prefix.target], first_arc[prefix.target + 1]):
                _propose(
                    network, given, matches[found], long(prefix.source), arc, index, long(prefix.node), prefix.cost
                )
                found += 1
        index += 1
    return found, units


@inline
def _propose(
    network: Network, given: Input, match: Record, source: int, arc: int, prefix: int, parent: int, cost: float
) -> None:
    """Until the match is looked up, its `node` is that of its prefix."""
    match.source, match.target, match.arc, match.prefix = source, given.graph.next_state[arc], arc, prefix
    match.node, match.cost = parent, cost + given.costs[arc]
    slot = home_slot(network.edges, pair_key(parent, given.graph.label[arc]))
    prefetch(network.edges, slot)
    prefetch(network.first_unit, slot)


@inline
def _look_up(network: Network, given: Input, match: Record) -> int:
    """Find the match's node and units, and return how many units there are."""
    label = given.graph.label[match.arc]
    match.node = child_of(network.edges, match.node, label) if label > EPSILON else NO_NODE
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
def _estimate_units(network: Network, given: Input, chart: Chart, found: int, start: int, final: int) -> None:
    """Fill in the estimates, and list the matches that have units by the level where they end."""
    for level in range(start, final + 1):
        chart.newest_at[level], chart.count_at[level] = NONE, 0
    used, weight = 0, single(network.choice_weight)
    for index in range(found):
        match = chart.matches[index]
        if match.units == 0:
            continue
        level = given.level[match.target]
        match.same_level, chart.newest_at[level] = chart.newest_at[level], index
        chart.count_at[level] += 1
        match.first_estimate, used = used, used + match.units
        estimates, first_unit = chart.estimates[match.first_estimate : used], unsigned(match.first_unit)
        best, lowest, is_word = unsigned(0), single(np.inf), match.prefix == NONE and first_unit > SKIP
        own = given.choice_costs[unsigned(given.choice_row[match.arc])]
        for unit in range(unsigned(match.units)):
            if is_word:  # most are, and need no walk back through prefixes
                choice = own[network.choices[first_unit + unit] & (CHOICES - 1)]
            else:
                choice = choice_cost(network, given, chart.matches, index, first_unit + unit)
            estimates[unit] = estimate = match.cost + network.unit_costs[first_unit + unit, 1] + weight * choice
            best, lowest = unit if estimate < lowest else best, min(lowest, estimate)
        match.best = best


@inline
def choice_cost(network: Network, given: Input, matches: Records, match: int, unit: int) -> float:
    """What the choice model makes of the unit's tuples at this place."""
    cost, choices = single(0), network.choices[unit]
    while match != NONE and unit > SKIP:
        last = matches[unsigned(match)]
        cost += given.choice_costs[unsigned(given.choice_row[unsigned(last.arc)]), choices & (CHOICES - 1)]
        match, choices = last.prefix, choices >> CHOICE_BITS
    return cost


@inline
def _estimate_future(given: Input, chart: Chart, start: int, final: int) -> None:
    for state in range(start, final + 1):
        chart.future[state] = 0 if is_final(given, state) else np.inf
    for level in range(final, start, -1):
        index = chart.newest_at[level]
        while index != NONE:
            match = chart.matches[index]
            through = chart.estimates[match.first_estimate + match.best] + chart.future[match.target]
            chart.future[match.source], index = min(chart.future[match.source], through), match.same_level


@inline
def strike_best(chart: Chart, match: Record) -> None:
    """Note that the match's best unit has been tried, and find the next best."""
    first, best, lowest = unsigned(match.first_estimate), unsigned(0), single(np.inf)
    chart.estimates[first + match.best] = np.inf
    for unit in range(unsigned(match.units)):
        estimate = chart.estimates[first + unit]
        best, lowest = unit if estimate < lowest else best, min(lowest, estimate)
    match.best = best
