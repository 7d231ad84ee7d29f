"""The decoder: the shortest paths through input ∘ units ∘ machines, composed on the fly."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Gt, Le

from fstmt.core.arrays import Bools, Floats, Ints, Longs, long
from fstmt.core.jit import inline, kernel, with_room
from fstmt.core.ragged import Ragged, offsets_of
from fstmt.fst.graph import Graph
from fstmt.search.beam import CANDIDATE, Beam, Scratch, advance, begin, most_candidates
from fstmt.search.chart import Chart, fill_chart
from fstmt.search.harvest import Harvest, add_steps, select_edges, spell_steps
from fstmt.search.network import Input, Network
from fstmt.search.scoring import Readings
from fstmt.search.tournament import size_for
from fstmt.search.trellis import Trellis, with_room_for

MAX_EXPANSIONS = 1_000_000
# Lattices are searched side by side until they have this many edges at a depth, or this many states.
_EDGES_AT_ONCE, _STATES_AT_ONCE = 128, 2000


@dataclass(frozen=True)
class SearchSettings:
    beam: Annotated[float, Gt(0)] = 4.0
    expansions: Annotated[int, Ge(1), Le(MAX_EXPANSIONS)] = 16
    # A gap between hypotheses is known, and one between units only estimated, so the first may count for more.
    handicap: Annotated[float, Gt(0), Le(100)] = 1.7

    def widened(self, times: int) -> "SearchSettings":
        """So many times the expansions, with a beam that leaves room for them."""
        return replace(self, beam=self.beam * times**0.25, expansions=min(self.expansions * times, MAX_EXPANSIONS))


class Derivations(NamedTuple):
    """The decoder's result: a lattice for each input, with an arc for each unit used."""

    graph: Graph  # labels are arc numbers; features are the choice model's cost, then each machine's
    units: Ints
    words: Ragged  # each arc's target words
    inputs: Ragged  # each arc's input arcs
    found: Bools  # for each lattice: False, and the empty sentence, where the machines rejected all that was tried


class _Memory(NamedTuple):
    """Arrays that one lattice after another uses, and that grow as they must."""

    chart: Chart
    trellis: Trellis
    readings: Readings
    out: Harvest


def decode(network: Network, given: Input, settings: SearchSettings, lattice_beam: float = 0.0) -> Derivations:
    """Search each lattice, and keep the paths within `lattice_beam` of its best."""
    starts, machines = given.graph.first_state, len(network.machines)
    # Each lattice's levels are numbered from its first state, so that no two lattices share one.
    given = given._replace(level=given.level + np.repeat(starts[:-1].astype(np.int32), np.diff(starts)))
    beam = Beam(float(settings.beam), int(settings.expansions), float(settings.handicap))
    most_symbols = int(given.literals.lengths.max(initial=network.longest_unit)) + 1
    memory = _Memory(
        Chart.empty(given.graph.states),
        Trellis.empty(given.graph.states, machines, beam.expansions),
        Readings.empty(max(_EDGES_AT_ONCE, beam.expansions), most_symbols, machines),
        Harvest.empty(machines),
    )
    sizes = np.zeros(given.graph.size, np.int64)
    # A width below zero keeps a single path even where several tie.
    out, count = _decode_all(network, given, beam, float(lattice_beam or -np.inf), memory, sizes)
    return _derivations(out, count, machines, sizes)


def _derivations(out: Harvest, count: int, machines: int, sizes: Longs) -> Derivations:
    steps, first_state = out.steps[1:count], offsets_of(np.maximum(sizes, 1))
    machine_costs = out.machine_costs[: count * machines].reshape(count, machines)[1:]
    features: Floats = np.column_stack([steps["choice_cost"], machine_costs])
    source, target = (first_state[steps["lattice"]] + steps[end] for end in ("source", "target"))
    graph, origin = Graph.from_arcs(first_state, source, target, steps["unit"], features)
    words = Ragged(out.steps["words_end"][:count], out.words).take(origin)
    inputs = Ragged(out.steps["arcs_end"][:count], out.arcs).take(origin)
    numbered = graph._replace(label=np.arange(count - 1, dtype=np.int32))
    return Derivations(numbered, graph.label, words, inputs, sizes > 0)


@kernel
def _decode_all(
    network: Network, given: Input, beam: Beam, width: float, memory: _Memory, sizes: Longs
) -> tuple[Harvest, int]:
    """Returns the steps and their number. `sizes` gets the number of states that each lattice's steps join."""
    (chart, trellis, readings, out), machines = memory, len(network.machines)
    steps, first = long(1), long(0)
    while first < len(sizes):
        at_once = _side_by_side(given.graph.first_state, first, beam)
        starts = given.graph.first_state[first : first + at_once + 1]
        chart = fill_chart(network, given, chart, starts[0], starts[-1] - 1)
        places = most_candidates(chart, starts, beam)
        queue = np.empty(size_for(places), np.float64)
        scratch = Scratch(np.empty(places, CANDIDATE), queue, np.empty(at_once + 1, np.int64), readings)
        trellis = with_room_for(trellis, at_once, machines)
        done = begin(network, given, trellis, starts, first)
        while done.depth < done.deepest:
            trellis = with_room_for(trellis, done.edges + at_once * beam.expansions, machines)
            done = advance(network, given, chart, trellis, scratch, starts, done, beam)
        end = steps + select_edges(given, trellis, done.hypotheses, done.edges, width, sizes)
        out = Harvest(with_room(out.steps, end), with_room(out.machine_costs, end * machines), out.words, out.arcs)
        add_steps(network, given, chart, trellis, done.edges, out, steps)
        words, arcs = (
            with_room(out.words, out.steps[end - 1].words_end),
            with_room(out.arcs, out.steps[end - 1].arcs_end),
        )
        out = Harvest(out.steps, out.machine_costs, words, arcs)
        spell_steps(network, given, chart, out, steps, end)
        steps, first = end, first + at_once
    return out, steps


@inline
def _side_by_side(first_state: Longs, first: int, beam: Beam) -> int:
    """How many lattices to search together, from `first` on."""
    count, most = long(1), min(len(first_state) - 1 - first, _EDGES_AT_ONCE // beam.expansions)
    while count < most and first_state[first + count + 1] - first_state[first] <= _STATES_AT_ONCE:
        count += 1
    return count
