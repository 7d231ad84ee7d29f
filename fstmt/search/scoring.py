"""Sending the machines along a run of new edges.

Each pass is a flat loop over all the edges, and starts fetching what the next pass reads.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Ints, Records, long, unsigned
from fstmt.core.jit import inline, prefetch, routine
from fstmt.core.ragged import row_of
from fstmt.core.vocab import END
from fstmt.fst.walks import WALK, finish_walks
from fstmt.search.chart import NONE, Chart
from fstmt.search.network import Input, Network, is_final, label_for, words_of
from fstmt.search.trellis import Trellis

_TUPLES, _WORDS = range(2)


class Readings(NamedTuple):
    """What the machines read along the edges."""

    symbols: Ints  # a row of tuples and a row of words; NONE is the end of a sentence
    offsets: Ints  # for each of those rows, where each edge's symbols start
    labels: Ints  # each machine's labels for its row, one machine after another
    walks: Records


@routine
def new_readings(edges: int, most_symbols: int, machines: int) -> Readings:
    return Readings(
        np.empty((2, edges * most_symbols), np.int32),
        np.zeros((2, edges + 1), np.int32),
        np.empty(machines * edges * most_symbols, np.int32),
        np.empty(machines * edges, WALK),
    )


@inline
def score_edges(
    network: Network, given: Input, chart: Chart, trellis: Trellis, first: int, end: int, readings: Readings
) -> None:
    """Fill in each machine's state and cost for each of the edges."""
    for index in range(unsigned(first), unsigned(end)):
        unit = unsigned(trellis.edges[index].unit)
        prefetch(network.words.values, network.words.offsets[unit])
        prefetch(network.tuples.values, network.tuples.offsets[unit])
    _list_symbols(network, given, chart, trellis, first, end, readings)
    started = _start_walks(network, trellis, unsigned(first), unsigned(end - first), readings)
    finish_walks(readings.walks, started, readings.labels, trellis.machine_states, trellis.machine_costs)


@inline
def _list_symbols(
    network: Network, given: Input, chart: Chart, trellis: Trellis, first: int, end: int, readings: Readings
) -> None:
    for index in range(unsigned(end - first)):
        edge = trellis.edges[unsigned(first) + index]
        match = chart.matches[unsigned(edge.match)]
        ends_sentence = is_final(given, match.target)
        _append(readings, _TUPLES, index, row_of(network.tuples, edge.unit), ends_sentence)
        _append(readings, _WORDS, index, words_of(network, given, edge.unit, match.arc), ends_sentence)


@inline
def _append(readings: Readings, side: int, index: int, symbols: Ints, ends_sentence: bool) -> None:
    used, position = unsigned(readings.offsets[side, index]), unsigned(0)
    while position < len(symbols):
        readings.symbols[side, used] = symbols[position]
        used, position = used + unsigned(1), position + unsigned(1)
    readings.symbols[side, used] = NONE
    readings.offsets[side, index + unsigned(1)] = used + unsigned(ends_sentence)


@inline
def _start_walks(network: Network, trellis: Trellis, first: int, edges: int, readings: Readings) -> int:
    """Set each machine on its way along each edge. Returns the number of walks."""
    machines, started, used = unsigned(len(network.machines)), unsigned(0), unsigned(0)
    for number in range(machines):
        machine = network.machines[number]
        side = _WORDS if machine.reads_words else _TUPLES
        symbols, offsets = readings.symbols[side], readings.offsets[side]
        for position in range(unsigned(offsets[edges])):
            readings.labels[used + position] = (
                END if symbols[position] == NONE else label_for(machine, symbols[position])
            )
        for index in range(edges):
            source, walk = trellis.hypotheses[unsigned(trellis.edges[first + index].source)], readings.walks[started]
            state = trellis.machine_states[unsigned(source.best_edge) * machines + number]
            start, end, result = offsets[index], offsets[index + unsigned(1)], (first + index) * machines + number
            walk.address, walk.state, walk.result, walk.cost = machine.rows, state, result, 0
            walk.position, walk.end = used + unsigned(start), used + unsigned(end)
            trellis.machine_states[result], trellis.machine_costs[result] = state, 0
            started += unsigned(start < end)
        used += unsigned(offsets[edges])
    return long(started)
