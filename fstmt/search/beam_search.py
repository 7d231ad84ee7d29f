"""Beam search with cube pruning (Huang and Chiang 2007), one level of the input lattice at a time.

A state's level is the length of the longest path to it. At each level, the most promising pairs of a hypothesis and a
unit that ends there become edges. The machines score those edges, and hypotheses that have the same input state and
machine states are recombined.

Several independent lattices are searched in lockstep, which hides memory latency. `starts` holds the first state of
each, and then the state after the last.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles, Longs, Record, Records, long, unsigned
from fstmt.core.jit import inline, prefetch
from fstmt.search.edge_scoring import ScoringBuffers, score_edges
from fstmt.search.match_chart import NONE, MatchChart, pop_best_unit
from fstmt.search.network import Input, Network, is_final
from fstmt.search.tournament_tree import ABSENT, clear_tree, min_priority, min_slot, set_priority, tree_size
from fstmt.search.trellis import Trellis, finish_level, recombine

# A hypothesis and a unit that may extend it. `estimate` is the unit's estimated cost, and `priority` the whole path's.
CANDIDATE = np.dtype([("priority", "f8"), ("hypothesis", "i4"), ("match", "i4"), ("unit", "u4"), ("estimate", "f4")])


class Beam(NamedTuple):
    """The pruning limits of `SearchSettings`, in the form that kernels take."""

    width: float  # how much worse than the best of its level a hypothesis may be
    expansions: int  # the most edges for each level
    handicap: float  # scales the cost gap between hypotheses when candidates are ranked


class BeamBuffers(NamedTuple):
    """Working arrays that each level of the search overwrites."""

    candidates: Records
    queue: Doubles  # a tournament tree over the candidates' priorities
    first_edge: Longs  # of each lattice, at the depth being filled
    scoring: ScoringBuffers


class SearchProgress(NamedTuple):
    """How many levels are done (`depth`) out of how many (`deepest`), and how much of the trellis is in use."""

    depth: int
    deepest: int
    hypotheses: int
    edges: int


@inline
def start_search(network: Network, batch: Input, trellis: Trellis, starts: Longs, first: int) -> SearchProgress:
    """Create the initial hypothesis of each lattice in `starts`. `first` is the first one's index in the batch."""
    for state in range(starts[0], starts[-1]):
        trellis.best_hypothesis_at[state] = NONE
    for machine in range(len(network.machines)):
        trellis.machine_states[machine] = network.machines[machine].start
    deepest = long(0)
    for index in range(len(starts) - 1):
        initial, start = trellis.hypotheses[index], starts[index]
        initial.cost, initial.state, initial.best_edge, initial.lattice = 0, start, 0, first + index
        initial.runner_up, initial.runner_up_gap = NONE, np.inf
        trellis.best_hypothesis_at[start], trellis.edges[index].target = index, NONE
        deepest = max(deepest, batch.level[starts[index + 1] - 1] - start)
    return SearchProgress(long(0), deepest, len(starts) - 1, len(starts) - 1)


@inline
def max_candidates(chart: MatchChart, starts: Longs, beam: Beam) -> int:
    """An upper bound on the number of candidates that cube pruning queues at any one level."""
    matches = long(0)
    for level in range(starts[0], starts[-1]):
        matches = max(matches, long(chart.match_count_at[level]))
    return matches + beam.expansions


@inline
def expand_levels(
    network: Network,
    batch: Input,
    chart: MatchChart,
    trellis: Trellis,
    buffers: BeamBuffers,
    starts: Longs,
    progress: SearchProgress,
    beam: Beam,
) -> SearchProgress:
    """Search level after level, until all are done or the trellis is full. The caller then grows it and resumes."""
    (depth, deepest, hypotheses, edges), first_edge, lattices = progress, buffers.first_edge, len(starts) - 1
    while depth < deepest and edges + lattices * beam.expansions <= len(trellis.edges):
        depth, first_edge[0] = depth + 1, edges
        for lattice in range(lattices):
            if starts[lattice] + depth < starts[lattice + 1]:
                edges = _cube_prune(network, chart, trellis, starts[lattice] + depth, buffers, edges, beam)
            first_edge[lattice + 1] = edges
        score_edges(network, batch, chart, trellis, first_edge[0], edges, buffers.scoring)
        for lattice in range(lattices):
            first, end = first_edge[lattice], first_edge[lattice + 1]
            if first < end:
                hypotheses = _prune_and_recombine(network, batch, chart, trellis, first, end, hypotheses, beam)
    return SearchProgress(depth, deepest, hypotheses, edges)


@inline
def _cube_prune(
    network: Network, chart: MatchChart, trellis: Trellis, level: int, buffers: BeamBuffers, edges: int, beam: Beam
) -> int:
    """Append the level's best candidates as edges, without the machines' costs. Returns the new number of edges."""
    if chart.match_count_at[level] == 0:
        return edges
    match, queued, candidates = chart.first_match_at[level], long(0), buffers.candidates
    queue = buffers.queue[: tree_size(chart.match_count_at[level] + beam.expansions)]
    clear_tree(queue)
    best_onward = np.inf
    while match != NONE:
        state = chart.matches[unsigned(match)].source
        hypothesis = trellis.best_hypothesis_at[state]
        if hypothesis != NONE:
            best_onward = min(best_onward, trellis.hypotheses[unsigned(hypothesis)].cost + chart.future_cost[state])
            set_priority(queue, queued, _make_candidate(chart, trellis, unsigned(match), candidates[unsigned(queued)]))
            queued += 1
        match = chart.matches[unsigned(match)].next_at_level
    # The beam is measured from the best way onward, which may be a unit that passes over this level. So little is spent
    # on a level in the middle of a good phrase.
    end, worst = edges + beam.expansions, min(max(best_onward + beam.width, min_priority(queue)), ABSENT / 2)
    while edges < end and min_priority(queue) <= worst:
        slot = min_slot(queue)
        edge, best = trellis.edges[unsigned(edges)], candidates[unsigned(slot)]
        edge.source, edge.match, edge.unit, edges = best.hypothesis, best.match, best.unit, edges + 1
        edge.cost = best.estimate - network.unit_costs[best.unit, 1] + network.unit_costs[best.unit, 0]
        edge.cost -= chart.matches[unsigned(best.match)].literal_estimate
        prefetch(network.words.offsets, long(best.unit))
        prefetch(network.tuples.offsets, long(best.unit))
        # Queue the candidate's neighbours in the cube: the same unit after the next best hypothesis and, if this was
        # the best hypothesis, the next best unit.
        source = trellis.hypotheses[unsigned(best.hypothesis)]
        best.hypothesis, best.priority = source.runner_up, best.priority + beam.handicap * source.runner_up_gap
        set_priority(queue, slot, best.priority)
        if edge.source == trellis.best_hypothesis_at[source.state]:
            pop_best_unit(chart, chart.matches[unsigned(edge.match)])
            priority = _make_candidate(chart, trellis, unsigned(edge.match), candidates[unsigned(queued)])
            set_priority(queue, queued, priority)
            queued += 1
    return edges


@inline
def _make_candidate(chart: MatchChart, trellis: Trellis, index: int, candidate: Record) -> float:
    """Set `candidate` to the best untried unit of match `index`, after its best hypothesis. Returns its priority."""
    match = chart.matches[index]
    candidate.hypothesis, candidate.match = trellis.best_hypothesis_at[match.source], index
    candidate.unit = match.first_unit + match.best
    candidate.estimate = chart.estimates[match.first_estimate + match.best]
    cost_so_far = trellis.hypotheses[unsigned(candidate.hypothesis)].cost
    candidate.priority = cost_so_far + candidate.estimate + chart.future_cost[match.target]
    return candidate.priority


@inline
def _prune_and_recombine(
    network: Network,
    batch: Input,
    chart: MatchChart,
    trellis: Trellis,
    first: int,
    end: int,
    hypotheses: int,
    beam: Beam,
) -> int:
    """Add the machines' weighted costs to edges `first:end`, and give those within the beam a target hypothesis.

    Returns the new number of hypotheses. A pruned edge's target is NONE.
    """
    machines, best, first_new = unsigned(len(network.machines)), np.inf, hypotheses
    for index in range(unsigned(first), unsigned(end)):
        edge = trellis.edges[index]
        total = edge.cost
        for machine in range(machines):
            cost = trellis.machine_costs[index * machines + machine]
            total += cost if cost == np.inf else network.machines[machine].weight * cost
        edge.cost = total
        path_cost = _estimate_path_cost(chart, trellis, edge)
        best = path_cost if path_cost < best else best
    for index in range(unsigned(first), unsigned(end)):
        edge = trellis.edges[index]
        state, path_cost = chart.matches[edge.match].target, _estimate_path_cost(chart, trellis, edge)
        edge.target = NONE
        if path_cost <= best + beam.width and path_cost < np.inf:
            hypotheses = recombine(trellis, index, machines, state, is_final(batch, state), hypotheses)
    finish_level(trellis, first_new, hypotheses)
    return hypotheses


@inline
def _estimate_path_cost(chart: MatchChart, trellis: Trellis, edge: Record) -> float:
    """The estimated cost of the best whole path through an edge."""
    return trellis.hypotheses[edge.source].cost + edge.cost + chart.future_cost[chart.matches[edge.match].target]
