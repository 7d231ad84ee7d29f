"""The decoder: the shortest paths through input ∘ units ∘ machines, composed on the fly."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Gt, Le

from fstmt.core.arrays import Bools, Floats, Ints, Longs, long
from fstmt.core.jit import ensure_capacity, inline, kernel
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.fst.graph import Graph
from fstmt.search.backtrace import Backtrace, add_steps, copy_words_and_arcs, prune_edges
from fstmt.search.beam_search import CANDIDATE, Beam, BeamBuffers, expand_levels, max_candidates, start_search
from fstmt.search.edge_scoring import ScoringBuffers
from fstmt.search.match_chart import MatchChart, fill_chart
from fstmt.search.network import Input, Network, separate_levels
from fstmt.search.tournament_tree import tree_size
from fstmt.search.trellis import Trellis, grow_trellis

MAX_EXPANSIONS = 1_000_000
# Lattices are searched in lockstep, in groups of up to this many edges per level and this many states.
_EDGES_AT_ONCE, _STATES_AT_ONCE = 256, 2000


@dataclass(frozen=True)
class SearchSettings:
    """How hard the decoder searches: the `search` table of a recipe.

    At each level of the input it tries at most `expansions` edges, and drops those that cost over `beam` more than the
    best. A `handicap` above 1 favours trying more units over trying them after more hypotheses.
    """

    beam: Annotated[float, Gt(0)] = 4.0
    expansions: Annotated[int, Ge(1), Le(MAX_EXPANSIONS)] = 11
    # The cost gap between hypotheses is exact and that between units is estimated, so the first may count for more.
    handicap: Annotated[float, Gt(0), Le(100)] = 1.7

    def widened(self, times: int) -> "SearchSettings":
        """A copy with `times` as many expansions, and a beam widened to match."""
        return replace(self, beam=self.beam * times**0.25, expansions=min(self.expansions * times, MAX_EXPANSIONS))


class Derivations(NamedTuple):
    """The decoder's result: a lattice for each input, with an arc for each unit used."""

    graph: Graph  # labels are arc numbers; features are the choice model's cost, then each machine's
    units: Ints
    words: Ragged  # each arc's target words
    inputs: Ragged  # each arc's input arcs
    found: Bools  # for each lattice; if False, the machines rejected every path tried and its output is empty


class _Workspace(NamedTuple):
    """Growable arrays that are reused from one group of lattices to the next."""

    chart: MatchChart
    trellis: Trellis
    scoring: ScoringBuffers
    output: Backtrace


def decode(network: Network, batch: Input, settings: SearchSettings, lattice_beam: float = 0.0) -> Derivations:
    """Search each lattice, and keep the paths within `lattice_beam` of its best: with 0, the best path alone."""
    batch, machines = separate_levels(batch), len(network.machines)
    beam = Beam(float(settings.beam), int(settings.expansions), float(settings.handicap))
    max_symbols = int(batch.literals.lengths.max(initial=network.longest_unit)) + 1
    workspace = _Workspace(
        MatchChart.empty(batch.graph.states),
        Trellis.empty(batch.graph.states, machines, beam.expansions),
        ScoringBuffers.empty(max(_EDGES_AT_ONCE, beam.expansions), max_symbols, machines),
        Backtrace.empty(machines),
    )
    sizes = np.zeros(batch.graph.size, np.int64)
    # A width below zero keeps a single path even where several tie.
    output, count = _decode_all(network, batch, beam, float(lattice_beam or -np.inf), workspace, sizes)
    return _build_derivations(output, count, machines, sizes)


def _build_derivations(output: Backtrace, count: int, machines: int, sizes: Longs) -> Derivations:
    """Turn the first `count` steps, less the blank one, into lattices with `sizes` states each."""
    steps, first_state = output.steps[1:count], lengths_to_offsets(np.maximum(sizes, 1))
    machine_costs = output.machine_costs[: count * machines].reshape(count, machines)[1:]
    features: Floats = np.column_stack([steps["choice_cost"], machine_costs])
    source, target = (first_state[steps["lattice"]] + steps[end] for end in ("source", "target"))
    graph, origin = Graph.from_arcs(first_state, source, target, steps["unit"], features)
    words = Ragged(output.steps["words_end"][:count], output.words).take(origin)
    inputs = Ragged(output.steps["arcs_end"][:count], output.arcs).take(origin)
    numbered = graph._replace(label=np.arange(count - 1, dtype=np.int32))
    return Derivations(numbered, graph.label, words, inputs, sizes > 0)


@kernel
def _decode_all(
    network: Network, batch: Input, beam: Beam, width: float, workspace: _Workspace, sizes: Longs
) -> tuple[Backtrace, int]:
    """Search all the lattices, a group at a time. Returns the steps within `width` of the best, and their number.

    `sizes` receives the number of states in each output lattice, which is 0 where no path was found.
    """
    (chart, trellis, scoring, output), machines = workspace, len(network.machines)
    steps, first = long(1), long(0)
    while first < len(sizes):
        group_size = _count_lattices_in_group(batch.graph.first_state, first, beam)
        starts = batch.graph.first_state[first : first + group_size + 1]
        chart = fill_chart(network, batch, chart, starts[0], starts[-1] - 1)
        candidates = max_candidates(chart, starts, beam)
        queue = np.empty(tree_size(candidates), np.float64)
        buffers = BeamBuffers(np.empty(candidates, CANDIDATE), queue, np.empty(group_size + 1, np.int64), scoring)
        trellis = grow_trellis(trellis, group_size, machines)
        progress = start_search(network, batch, trellis, starts, first)
        while progress.depth < progress.deepest:
            trellis = grow_trellis(trellis, progress.edges + group_size * beam.expansions, machines)
            progress = expand_levels(network, batch, chart, trellis, buffers, starts, progress, beam)
        end = steps + prune_edges(batch, trellis, progress.hypotheses, progress.edges, width, sizes)
        output = Backtrace(
            ensure_capacity(output.steps, end),
            ensure_capacity(output.machine_costs, end * machines),
            output.words,
            output.arcs,
        )
        add_steps(network, batch, chart, trellis, progress.edges, output, steps)
        words = ensure_capacity(output.words, output.steps[end - 1].words_end)
        arcs = ensure_capacity(output.arcs, output.steps[end - 1].arcs_end)
        output = Backtrace(output.steps, output.machine_costs, words, arcs)
        copy_words_and_arcs(network, batch, chart, output, steps, end)
        steps, first = end, first + group_size
    return output, steps


@inline
def _count_lattices_in_group(first_state: Longs, first: int, beam: Beam) -> int:
    """How many lattices to search in lockstep, from `first` on."""
    count, most = long(1), min(len(first_state) - 1 - first, _EDGES_AT_ONCE // beam.expansions)
    while count < most and first_state[first + count + 1] - first_state[first] <= _STATES_AT_ONCE:
        count += 1
    return count
