"""Scoring a range of new trellis edges with every machine.

Each pass is a flat loop over all the edges, and prefetches what the next pass reads.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Ints, Records, long, unsigned
from fstmt.core.jit import inline, prefetch
from fstmt.core.ragged import get_row
from fstmt.fst.batched_walks import WALK, run_walks
from fstmt.search.match_chart import NONE, MatchChart
from fstmt.search.network import Input, Network, get_target_words, is_final, map_to_labels
from fstmt.search.trellis import Trellis

_TUPLES, _WORDS = range(2)
_UNROLLED_SYMBOLS = 4  # so many are copied with no branch on a unit's length


class ScoringBuffers(NamedTuple):
    """Working arrays: the symbols that the machines read on each edge, and a walk for each machine and edge."""

    symbols: Ints  # a row of tuples and a row of words; NONE is the end of a sentence
    offsets: Array  # for each of those rows, where each edge's symbols start
    labels: Ints  # each machine's labels for its row, one machine after another
    walks: Records

    @staticmethod
    def empty(edges: int, max_symbols: int, machines: int) -> "ScoringBuffers":
        """Buffers for scoring up to `edges` edges at once, each with up to `max_symbols` tuples or words."""
        return ScoringBuffers(
            np.empty((2, edges * max_symbols + _UNROLLED_SYMBOLS), np.int32),
            np.zeros((2, edges + 1), np.uint32),
            np.empty(machines * edges * max_symbols, np.int32),
            np.empty(machines * edges, WALK),
        )


@inline
def score_edges(
    network: Network, batch: Input, chart: MatchChart, trellis: Trellis, first: int, end: int, buffers: ScoringBuffers
) -> None:
    """Write each machine's next state and unweighted cost for edges `first:end` into the trellis."""
    for index in range(unsigned(first), unsigned(end)):
        unit = unsigned(trellis.edges[index].unit)
        prefetch(network.words.values, network.words.offsets[unit])
        prefetch(network.tuples.values, network.tuples.offsets[unit])
    _gather_symbols(network, batch, chart, trellis, first, end, buffers)
    started = _start_walks(network, trellis, unsigned(first), unsigned(end - first), buffers)
    run_walks(buffers.walks, started, buffers.labels, trellis.machine_states, trellis.machine_costs)


@inline
def _gather_symbols(
    network: Network, batch: Input, chart: MatchChart, trellis: Trellis, first: int, end: int, buffers: ScoringBuffers
) -> None:
    """Copy the tuples and the target words of edges `first:end` into the two rows of `buffers.symbols`."""
    tuples, words, offsets = buffers.symbols[_TUPLES], buffers.symbols[_WORDS], buffers.offsets
    tuples_end = words_end = unsigned(0)
    for index in range(unsigned(end - first)):
        edge = trellis.edges[unsigned(first) + index]
        match = chart.matches[edge.match]
        ends_sentence = is_final(batch, match.target)
        tuples_end = _append_symbols(tuples, tuples_end, get_row(network.tuples, edge.unit), ends_sentence)
        words_end = _append_symbols(
            words, words_end, get_target_words(network, batch, edge.unit, match.arc), ends_sentence
        )
        offsets[_TUPLES, index + unsigned(1)], offsets[_WORDS, index + unsigned(1)] = tuples_end, words_end


@inline
def _append_symbols(row: Ints, used: int, symbols: Ints, ends_sentence: bool) -> int:
    """Copy `symbols` to `row[used:]`, followed by NONE if they end the sentence. Returns the row's new length."""
    length, one = unsigned(len(symbols)), unsigned(1)
    if length:
        for position in range(_UNROLLED_SYMBOLS):
            row[used + unsigned(position)] = symbols[min(unsigned(position), length - one)]
    position = unsigned(_UNROLLED_SYMBOLS)
    while position < length:
        row[used + position], position = symbols[position], position + one
    row[used + length] = NONE
    return used + length + unsigned(ends_sentence)


@inline
def _start_walks(network: Network, trellis: Trellis, first: int, edges: int, buffers: ScoringBuffers) -> int:
    """Set up a walk for each machine and each edge on which it reads anything. Returns the number of walks."""
    machines, started, used = unsigned(len(network.machines)), unsigned(0), unsigned(0)
    for number in range(machines):
        machine = network.machines[number]
        side, address = _WORDS if machine.reads_words else _TUPLES, machine.rows
        symbols, offsets = buffers.symbols[side], buffers.offsets[side]
        map_to_labels(machine, symbols[: offsets[edges]], buffers.labels[used:])
        for index in range(edges):
            source, walk = trellis.hypotheses[trellis.edges[first + index].source], buffers.walks[started]
            state = trellis.machine_states[source.best_edge * machines + number]
            start, end, result = offsets[index], offsets[index + unsigned(1)], (first + index) * machines + number
            walk.address, walk.state, walk.result, walk.cost = address, state, result, 0
            walk.position, walk.end = used + start, used + end
            trellis.machine_states[result], trellis.machine_costs[result] = state, 0
            started += unsigned(start < end)
        used += offsets[edges]
    return long(started)
