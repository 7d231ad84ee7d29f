"""Composing a lattice with the units: every way to translate a stretch of it, and the cost of what then remains."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles, Ints, Record, Records
from fstmt.core.jit import inline, routine, with_room
from fstmt.core.trie import NO_NODE, child_of, root_of
from fstmt.core.vocab import EPSILON
from fstmt.models.choice import CHOICE_BITS, CHOICES
from fstmt.models.units import COPY, SKIP
from fstmt.search.network import Input, Network

NONE = -1

# A path from `source` to `target` that spells a source phrase: `arc` after the path of the match `prefix`.
MATCH = np.dtype(
    [
        *[("source", "i4"), ("target", "i4"), ("arc", "i4"), ("prefix", "i4"), ("node", "i4"), ("cost", "f4")],
        *[("first_option", "i4"), ("end_option", "i4"), ("same_level", "i4")],
    ]
)
# A unit on a match. Its cost leaves out the machines, which depend on what came before; its estimate guesses them.
OPTION = np.dtype([("unit", "i4"), ("match", "i4"), ("cost", "f4"), ("estimate", "f4"), ("choice_cost", "f4")])


class Chart(NamedTuple):
    matches: Records
    options: Records  # each match's, best estimate first
    newest_at: Ints  # for each level, the head of the list of matches that end there
    future: Doubles  # for each state of the batch, the estimated cost from there to the end


@routine
def fill_chart(network: Network, given: Input, chart: Chart, start: int, final: int, beam: float) -> Chart:
    """The chart of the lattice with the states from `start` to `final`. The old chart's arrays are reused."""
    graph, matches, options = given.graph, chart.matches, chart.options
    for level in range(given.level[final] + 1):
        chart.newest_at[level] = NONE
    chart.future[final] = 0
    found = listed = 0
    for state in range(final - 1, start - 1, -1):
        chart.future[state] = np.inf
        prefix, unextended = NONE, found
        while prefix < found:
            end = state if prefix == NONE else matches[prefix].target
            if found + graph.first_arc[end + 1] - graph.first_arc[end] > len(matches):
                matches = with_room(matches, found + graph.first_arc[end + 1] - graph.first_arc[end])
            for arc in range(graph.first_arc[end], graph.first_arc[end + 1]):
                first_unit, end_unit = _extend(network, given, matches, prefix, state, arc, matches[found])
                if first_unit != NONE:
                    if listed + end_unit - first_unit > len(options):
                        options = with_room(options, listed + end_unit - first_unit)
                    listed = _list_options(network, given, matches, found, first_unit, end_unit, options, listed, beam)
                    _enter(given, chart, matches, found, options)
                    found += 1
            prefix, unextended = unextended, unextended + 1
    return Chart(matches, options, chart.newest_at, chart.future)


@inline
def _extend(
    network: Network, given: Input, matches: Records, prefix: int, source: int, arc: int, match: Record
) -> tuple[int, int]:
    """Make `match` the prefix followed by `arc`. Returns its range of units, or NONE if no phrase starts so."""
    label = given.graph.label[arc]
    match.source, match.target, match.arc, match.prefix = source, given.graph.next_state[arc], arc, prefix
    match.node, match.cost = NO_NODE, given.costs[arc] + (0 if prefix == NONE else matches[prefix].cost)
    if label <= EPSILON:
        unit = SKIP if label == EPSILON else COPY
        return (unit, unit + 1) if prefix == NONE else (NONE, NONE)
    parent = root_of(network.edges) if prefix == NONE else matches[prefix].node
    if parent != NO_NODE:
        match.node = child_of(network.edges, parent, label)
    if match.node == NO_NODE:
        return NONE, NONE
    return np.int64(network.first_unit[match.node]), np.int64(network.first_unit[match.node + 1])  # type: ignore[return-value]


@inline
def _list_options(
    network: Network,
    given: Input,
    matches: Records,
    index: int,
    first_unit: int,
    end_unit: int,
    options: Records,
    listed: int,
    beam: float,
) -> int:
    """Append the match's units that are within the beam of its best one. Returns the new number of options."""
    match, best = matches[index], np.float32(np.inf)
    first = match.first_option = listed
    for unit in range(first_unit, end_unit):
        choice_cost = _choice_cost(given, matches, index, network.choices[unit]) if unit > SKIP else np.float32(0)
        shared = match.cost + np.float32(network.choice_weight) * choice_cost
        estimate = shared + network.unit_costs[unit, 1]
        if estimate > best + beam:
            continue
        best, place = min(best, estimate), listed
        while place > first and options[place - 1].estimate > estimate:
            options[place] = options[place - 1]
            place -= 1
        option = options[place]
        option.unit, option.match, option.choice_cost = unit, index, choice_cost
        option.cost, option.estimate = shared + network.unit_costs[unit, 0], estimate
        listed += 1
    match.end_option = listed
    return listed


@inline
def _choice_cost(given: Input, matches: Records, match: int, choices: int) -> np.float32:
    cost = np.float32(0)
    while match != NONE:
        cost += given.choice_costs[np.uint64(given.choice_row[np.uint64(matches[match].arc)]), choices & (CHOICES - 1)]
        match, choices = matches[match].prefix, choices >> CHOICE_BITS
    return cost


@inline
def _enter(given: Input, chart: Chart, matches: Records, index: int, options: Records) -> None:
    match = matches[index]
    if match.end_option > match.first_option:
        level, rest = given.level[match.target], chart.future[match.target]
        match.same_level, chart.newest_at[level] = chart.newest_at[level], index
        chart.future[match.source] = min(chart.future[match.source], options[match.first_option].estimate + rest)
