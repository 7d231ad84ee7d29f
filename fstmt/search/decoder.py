"""The decoder: the shortest paths through input ∘ units ∘ machines, composed on the fly."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Gt, Le

from fstmt.core.arrays import Bools, Floats, Ints, Longs, long
from fstmt.core.jit import kernel, with_room
from fstmt.core.ragged import Ragged
from fstmt.fst.graph import Graph
from fstmt.search.beam import Beam, search
from fstmt.search.chart import MATCH, NONE, Chart, fill_chart
from fstmt.search.harvest import STEP, Harvest, copy_edges, select_edges
from fstmt.search.network import Input, Network
from fstmt.search.trellis import Trellis

MAX_EXPANSIONS = 1_000_000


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
    first_state, found = np.zeros(given.graph.size + 1, np.int64), np.zeros(given.graph.size, np.bool_)
    # A width below zero keeps a single path even where several tie.
    beam, width = (
        Beam(float(settings.beam), settings.expansions, float(settings.handicap)),
        float(lattice_beam or -np.inf),
    )
    out, count = _decode_all(network, given, beam, width, chart, trellis, out, first_state, found)
    steps = out.steps[1:count]
    machine_costs = out.machine_costs[: count * machines].reshape(count, machines)[1:]
    features: Floats = np.column_stack([steps["choice_cost"], machine_costs])
    graph, origin = Graph.from_arcs(first_state, steps["source"], steps["target"], steps["unit"], features)
    words = Ragged(out.steps["words_end"][:count], out.words).take(origin)
    inputs = Ragged(out.steps["arcs_end"][:count], out.arcs).take(origin)
    return Derivations(graph._replace(label=np.arange(count - 1, dtype=np.int32)), graph.label, words, inputs, found)


@kernel
def _decode_all(
    network: Network,
    given: Input,
    beam: Beam,
    width: float,
    chart: Chart,
    trellis: Trellis,
    out: Harvest,
    first_state: Longs,
    found: Bools,
) -> tuple[Harvest, int]:
    steps = long(1)
    for lattice in range(len(found)):
        start, final = given.graph.first_state[lattice], given.graph.first_state[lattice + 1] - 1
        chart = fill_chart(network, given, chart, start, final)
        trellis, edges = search(network, given, chart, trellis, start, final, beam)
        found[lattice] = trellis.best_at[final] != NONE
        if not found[lattice]:
            first_state[lattice + 1] = first_state[lattice] + 1
            continue
        first_state[lattice + 1], kept = select_edges(
            trellis, edges, trellis.best_at[final], width, first_state[lattice]
        )
        machine_costs = with_room(out.machine_costs, (steps + kept) * len(network.machines))
        out = Harvest(with_room(out.steps, steps + kept), machine_costs, out.words, out.arcs)
        out = copy_edges(network, given, chart, trellis, edges, out, steps)
        steps += kept
    return out, steps
