"""Translation options as lattices: the input composed with the units, before any machine has scored them.

Constraints are composed with these lattices. The decoder then searches what is left, so it never meets a dead end.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints, Longs, Records, long, unsigned
from fstmt.core.jit import inline, kernel, prefetch
from fstmt.core.ragged import Ragged, lengths_to_offsets, stable_argsort
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph
from fstmt.models.units import SKIP
from fstmt.search.backtrace import count_match_arcs
from fstmt.search.decoder import Derivations
from fstmt.search.match_chart import NONE, MatchChart, fill_chart, sum_choice_costs
from fstmt.search.network import Input, Network, get_target_words, separate_levels

_AHEAD = 4  # matches, for prefetching


class TranslationOptions(NamedTuple):
    """Every way to translate a path of the input with one unit. Option 0 reads and writes nothing, and costs nothing.

    The graph has an arc for each other option, labelled with its number. Its one feature is the option's whole cost,
    with an estimate of what the machines will add.
    """

    graph: Graph
    units: Ints
    words: Ragged
    match: Ints  # each option's place in `matches`
    matches: Records


class _Listing(NamedTuple):
    """The arrays that listing the options fills."""

    match: Ints
    unit: Ints
    next_state: Ints
    estimate: Floats
    word_offsets: Longs
    fan_out: Longs  # for each state


def list_options(network: Network, batch: Input) -> TranslationOptions:
    """The options of all the lattices in a batch."""
    graph = batch.graph
    chart, used = _match_all(network, separate_levels(batch), MatchChart.empty(graph.states))
    used = used[stable_argsort(chart.matches["source"][used])]
    most, fan_out = int(chart.matches["units"][used].sum()) + 1, np.zeros(graph.states, np.int64)
    match, units, next_state = np.empty((3, most), np.int32)
    estimates, word_offsets = np.empty(most, np.float32), np.zeros(most + 1, np.int64)
    listed = _Listing(match, units, next_state, estimates, word_offsets, fan_out)
    count, words = _expand_matches(network, batch, chart, used, listed)
    label = np.arange(1, count, dtype=np.int32)
    options = Graph(
        graph.first_state, lengths_to_offsets(fan_out), next_state[1:count], label, estimates[1:count, None]
    )
    matches = chart.matches[: used.max(initial=NONE) + 1]  # the rest is unwritten
    return TranslationOptions(options, units[:count], Ragged(word_offsets[: count + 1], words), match[:count], matches)


def make_option_input(
    network: Network, batch: Input, options: TranslationOptions, graph: Graph, costs: Floats, level: Ints
) -> Input:
    """The decoder's input for lattices whose labels are options. `costs` are the arcs' estimates, as in `options`."""
    units, match = options.units[graph.label], options.match[graph.label]
    label = np.append(batch.graph.label[options.matches["arc"]], np.int32(EPSILON))[match]
    own_costs = costs - network.unit_costs[:, 1][units]  # the decoder adds the unit's cost itself
    no_choice = np.zeros(len(units), np.int64), np.zeros((1, batch.choice_costs.shape[1]), np.float32)
    return Input(graph._replace(label=label), own_costs, level, batch.literals, *no_choice, units)


def trace_options(
    network: Network, batch: Input, options: TranslationOptions, found: Derivations, taken: Array
) -> Derivations:
    """Derivations whose step i takes option `taken[i]`, as if the decoder had searched `batch` itself."""
    features = found.graph.features.copy()
    features[:, 0], inputs = _trace_matches(network, batch, options.matches, options.match[taken], options.units[taken])
    return found._replace(graph=found.graph._replace(features=features), inputs=inputs)


@kernel
def _match_all(network: Network, batch: Input, empty: MatchChart) -> tuple[MatchChart, Ints]:
    """The chart of the whole batch, and the matches in it that have units."""
    chart = fill_chart(network, batch, empty, long(0), long(len(batch.level) - 1))
    used, count = np.empty(len(chart.matches), np.int32), 0
    for level in range(len(batch.level)):
        match = chart.first_match_at[level]
        while match != NONE:
            used[count], count = match, count + 1
            match = chart.matches[match].next_at_level
    return chart, used[:count]


@kernel
def _expand_matches(
    network: Network, batch: Input, chart: MatchChart, used: Ints, listed: _Listing
) -> tuple[int, Ints]:
    """List an option for each unit of the `used` matches, unless it is banned. Returns their number and their words."""
    count = _list_units(network, batch, chart, used, listed)
    words = np.empty(listed.word_offsets[count], np.int32)
    _copy_words(network, batch, chart, listed, count, words)
    return count, words


@inline
def _list_units(network: Network, batch: Input, chart: MatchChart, used: Ints, listed: _Listing) -> int:
    listed.match[0], listed.unit[0], option = NONE, SKIP, unsigned(1)
    for position in range(len(used)):
        prefetch(network.words.offsets, long(chart.matches[used[min(position + _AHEAD, len(used) - 1)]].first_unit))
        match, first = chart.matches[unsigned(used[position])], option
        for rank in range(unsigned(match.units)):
            unit, estimate = match.first_unit + rank, chart.estimates[match.first_estimate + rank]
            listed.match[option], listed.unit[option] = used[position], unit
            listed.next_state[option], listed.estimate[option] = match.target, estimate - match.literal_estimate
            length = len(get_target_words(network, batch, long(unit), match.arc))
            listed.word_offsets[option + unsigned(1)] = listed.word_offsets[option] + length
            option += unsigned(estimate < np.inf)
        listed.fan_out[match.source] += long(option - first)
    return long(option)


@inline
def _copy_words(network: Network, batch: Input, chart: MatchChart, listed: _Listing, count: int, words: Ints) -> None:
    for option in range(unsigned(1), unsigned(count)):
        prefetch(
            network.words.values,
            network.words.offsets[unsigned(listed.unit[min(long(option) + 8 * _AHEAD, count - 1)])],
        )
        arc, start = chart.matches[unsigned(listed.match[option])].arc, unsigned(listed.word_offsets[option])
        own = get_target_words(network, batch, long(listed.unit[option]), arc)
        for place in range(unsigned(len(own))):
            words[start + place] = own[place]


@kernel
def _trace_matches(network: Network, batch: Input, matches: Records, used: Ints, units: Ints) -> tuple[Floats, Ragged]:
    """For each pair of a match and a unit: the cost of word choice, and the input arcs."""
    costs, offsets = np.empty(len(used), np.float32), np.zeros(len(used) + 1, np.int64)
    _price_matches(network, batch, matches, used, units, costs, offsets)
    arcs = np.empty(offsets[-1], np.int32)
    for index in range(len(used)):
        match = used[index]
        for position in range(offsets[index + 1] - 1, offsets[index] - 1, -1):
            arcs[position], match = matches[match].arc, matches[match].prefix
    return costs, Ragged(offsets, arcs)


@inline
def _price_matches(
    network: Network, batch: Input, matches: Records, used: Ints, units: Ints, costs: Floats, offsets: Longs
) -> None:
    for index in range(len(used)):
        costs[index] = sum_choice_costs(network, batch, matches, long(used[index]), unsigned(units[index]))
        offsets[index + 1] = offsets[index] + count_match_arcs(matches, long(used[index]))
