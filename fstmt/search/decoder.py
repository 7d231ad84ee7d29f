"""The decoder: the shortest paths through input ∘ units ∘ machines, composed on the fly."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Gt, Le

from fstmt.core.arrays import Bools, Floats, Ints, Longs, long
from fstmt.core.jit import kernel, with_room
from fstmt.core.ragged import Ragged, offsets_of
from fstmt.fst.graph import Graph
from fstmt.search.beam import Beam, search
from fstmt.search.chart import MATCH, Chart, fill_chart
from fstmt.search.harvest import STEP, Harvest, copy_edges, select_edges
from fstmt.search.network import Input, Network
from fstmt.search.trellis import Trellis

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


def decode(network: Network, given: Input, settings: SearchSettings, lattice_beam: float = 0.0) -> Derivations:
    """Search each lattice, and keep the paths within `lattice_beam` of its best."""
    states, machines = given.graph.states, len(network.machines)
    no_ints, no_floats = np.empty(0, np.int32), np.empty(0, np.float32)
    chart = Chart(np.empty(0, MATCH), no_floats, np.empty(states, np.int32), np.empty(states))
    trellis = Trellis.empty(states, machines, settings.expansions)
    out = Harvest(np.zeros(1, STEP), np.zeros(machines, np.float32), no_ints, no_ints)
    sizes, starts = np.zeros(given.graph.size, np.int64), given.graph.first_state
    # Each lattice's levels are numbered from its first state, so that no two lattices share one.
    given = given._replace(level=given.level + np.repeat(starts[:-1].astype(np.int32), np.diff(starts)))
    # A width below zero keeps a single path even where several tie.
    beam, width = (
        Beam(float(settings.beam), settings.expansions, float(settings.handicap)),
        float(lattice_beam or -np.inf),
    )
    out, count = _decode_all(network, given, beam, width, chart, trellis, out, sizes)
    steps, first_state = out.steps[1:count], offsets_of(np.maximum(sizes, 1))
    shift = first_state[steps["lattice"]]
    machine_costs = out.machine_costs[: count * machines].reshape(count, machines)[1:]
    features: Floats = np.column_stack([steps["choice_cost"], machine_costs])
    graph, origin = Graph.from_arcs(
        first_state, shift + steps["source"], shift + steps["target"], steps["unit"], features
    )
    words = Ragged(out.steps["words_end"][:count], out.words).take(origin)
    inputs = Ragged(out.steps["arcs_end"][:count], out.arcs).take(origin)
    return Derivations(
        graph._replace(label=np.arange(count - 1, dtype=np.int32)), graph.label, words, inputs, sizes > 0
    )


@kernel
def _decode_all(
    network: Network,
    given: Input,
    beam: Beam,
    width: float,
    chart: Chart,
    trellis: Trellis,
    out: Harvest,
    sizes: Longs,
) -> tuple[Harvest, int]:
    starts, steps, first = given.graph.first_state, long(1), long(0)
    while first < len(sizes):
        end, most = first + 1, min(len(sizes), first + _EDGES_AT_ONCE // beam.expansions)
        while end < most and starts[end + 1] - starts[first] <= _STATES_AT_ONCE:
            end += 1
        chart = fill_chart(network, given, chart, starts[first], starts[end] - 1)
        trellis, hypotheses, edges = search(network, given, chart, trellis, first, end, beam)
        kept = select_edges(given, trellis, hypotheses, edges, width, sizes)
        machine_costs = with_room(out.machine_costs, (steps + kept) * len(network.machines))
        out = Harvest(with_room(out.steps, steps + kept), machine_costs, out.words, out.arcs)
        out = copy_edges(network, given, chart, trellis, edges, out, steps)
        steps, first = steps + kept, end
    return out, steps
