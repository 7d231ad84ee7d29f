"""Sending the machines along a run of new edges.

Each pass is a flat loop over all the edges, and starts fetching what the next pass reads.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Ints, Records, long, unsigned
from fstmt.core.jit import inline, prefetch
from fstmt.core.ragged import row_of
from fstmt.fst.batched_walks import WALK, run_walks
from fstmt.search.chart import NONE, Chart
from fstmt.search.network import Input, Network, is_final, label_symbols, words_of
from fstmt.search.trellis import Trellis

_TUPLES, _WORDS = range(2)
_SHORT = 4  # symbols


class Readings(NamedTuple):
    """What the machines read along the edges."""

    symbols: Ints  # a row of tuples and a row of words; NONE is the end of a sentence
    offsets: Array  # for each of those rows, where each edge's symbols start
    labels: Ints  # each machine's labels for its row, one machine after another
    walks: Records

    @staticmethod
    def empty(edges: int, most_symbols: int, machines: int) -> "Readings":
        return Readings(
            np.empty((2, edges * most_symbols + _SHORT), np.int32),
            np.zeros((2, edges + 1), np.uint32),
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
    run_walks(readings.walks, started, readings.labels, trellis.machine_states, trellis.machine_costs)


@inline
def _list_symbols(
    network: Network, given: Input, chart: Chart, trellis: Trellis, first: int, end: int, readings: Readings
) -> None:
    tuples, words, offsets = readings.symbols[_TUPLES], readings.symbols[_WORDS], readings.offsets
    tuples_end = words_end = unsigned(0)
    for index in range(unsigned(end - first)):
        edge = trellis.edges[unsigned(first) + index]
        match = chart.matches[edge.match]
        ends_sentence = is_final(given, match.target)
        tuples_end = _append(tuples, tuples_end, row_of(network.tuples, edge.unit), ends_sentence)
        words_end = _append(words, words_end, words_of(network, given, edge.unit, match.arc), ends_sentence)
        offsets[_TUPLES, index + unsigned(1)], offsets[_WORDS, index + unsigned(1)] = tuples_end, words_end


@inline
def _append(row: Ints, used: int, symbols: Ints, ends_sentence: bool) -> int:
    """Returns the new end of the row. Most units are short, and are copied with no branch on their length."""
    length, one = unsigned(len(symbols)), unsigned(1)
    if length:
        for position in range(_SHORT):
            row[used + unsigned(position)] = symbols[min(unsigned(position), length - one)]
    position = unsigned(_SHORT)
    while position < length:
        row[used + position], position = symbols[position], position + one
    row[used + length] = NONE
    return used + length + unsigned(ends_sentence)


@inline
def _start_walks(network: Network, trellis: Trellis, first: int, edges: int, readings: Readings) -> int:
    """Set each machine on its way along each edge. Returns the number of walks."""
    machines, started, used = unsigned(len(network.machines)), unsigned(0), unsigned(0)
    for number in range(machines):
        machine = network.machines[number]
        side, address = _WORDS if machine.reads_words else _TUPLES, machine.rows
        symbols, offsets = readings.symbols[side], readings.offsets[side]
        label_symbols(machine, symbols[: offsets[edges]], readings.labels[used:])
        for index in range(edges):
            source, walk = trellis.hypotheses[trellis.edges[first + index].source], readings.walks[started]
            state = trellis.machine_states[source.best_edge * machines + number]
            start, end, result = offsets[index], offsets[index + unsigned(1)], (first + index) * machines + number
            walk.address, walk.state, walk.result, walk.cost = address, state, result, 0
            walk.position, walk.end = used + start, used + end
            trellis.machine_states[result], trellis.machine_costs[result] = state, 0
            started += unsigned(start < end)
        used += offsets[edges]
    return long(started)
