"""Lower envelopes: the paths that are cheapest somewhere along a line in weight space.

This is the line search of MERT, for n-best lists (Och, 2003) and lattices (Macherey et al., 2008).
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, Longs, Record, Records
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets
from fstmt.fst.graph import Graph
from fstmt.fst.paths import Paths

# From the step `start` on, the cheapest way from a state to the end is `arc` and then the segment `rest`.
_SEGMENT = np.dtype([("start", "f8"), ("cost", "f8"), ("slope", "f8"), ("arc", "i8"), ("rest", "i8")])
_NONE = -1


class Envelope(NamedTuple):
    """Each lattice's paths, in order of step: path p is the cheapest from `starts[p]` until the next one starts."""

    paths: Paths  # with their costs at step 0
    starts: Doubles
    slopes: Doubles


class _EnvelopeSearch(NamedTuple):
    """The lattices' arcs, each with a cost and a slope, and the envelope segments found so far."""

    first_arc: Longs
    next_state: Ints
    costs: Doubles
    slopes: Doubles
    max_step: float
    segments: Records
    bounds: Longs  # state s has the segments bounds[s + 1]:bounds[s], as the last state's are found first


def lower_envelope(graph: Graph, costs: Array, slopes: Array, max_step: float) -> Envelope:
    """The cheapest paths as the step goes from -max_step to max_step, where an arc costs `cost + step * slope`."""
    room, bounds = 8 * graph.states, np.zeros(graph.states + 1, np.int64)
    arcs = graph.first_arc, graph.next_state, np.array(costs, np.float64), np.array(slopes, np.float64)
    while not _find_segments(search := _EnvelopeSearch(*arcs, float(max_step), np.empty(room, _SEGMENT), bounds)):
        room *= 4
    firsts, ends = bounds[graph.first_state[:-1] + 1], bounds[graph.first_state[:-1]]
    heads = search.segments[concatenate_ranges(firsts, ends)]
    paths = Paths(lengths_to_offsets(ends - firsts), _trace_arcs(search.segments, heads), heads["cost"])
    return Envelope(paths, heads["start"], heads["slope"])


def _trace_arcs(segments: Records, heads: Records) -> Ragged:
    """The arcs of the path that each of `heads` begins, found by following the segments' `rest` pointers."""
    owners, arcs = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    path, arc, rest = np.arange(len(heads)), heads["arc"], heads["rest"]
    while (going := rest != _NONE).any():
        path, rest = path[going], rest[going]
        owners.append(path)
        arcs.append(arc[going])
        arc, rest = segments["arc"][rest], segments["rest"][rest]
    path = np.concatenate(owners)
    return Ragged.from_lengths(
        np.bincount(path, minlength=len(heads)), np.concatenate(arcs)[path.argsort(kind="stable")]
    )


@kernel
def _find_segments(search: _EnvelopeSearch) -> bool:
    """Find each state's envelope by gift wrapping, last state first. Returns False if `segments` is too small."""
    segments, used = search.segments, 0
    for state in range(len(search.bounds) - 2, -1, -1):
        if used + 2 > len(segments):
            return False
        _find_first_segment(search, state, segments[used])
        while _find_next_segment(search, state, segments[used], segments[used + 1]):
            if segments[used + 1].start > segments[used].start:
                used += 1
                if used + 2 > len(segments):
                    return False
            else:
                new = segments[used + 1]
                _set_line(segments[used], new.cost, new.slope, new.arc, new.rest)
        used += 1
        search.bounds[state] = used
    return True


@inline
def _set_line(segment: Record, cost: float, slope: float, arc: int, rest: int) -> None:
    segment.cost, segment.slope, segment.arc, segment.rest = cost, slope, arc, rest


@inline
def _find_first_segment(search: _EnvelopeSearch, state: int, segment: Record) -> None:
    """Set `segment` to the state's line that is lowest at the step -max_step."""
    segment.start, lowest = -search.max_step, np.inf
    _set_line(segment, 0.0, 0.0, np.int64(_NONE), np.int64(_NONE))  # type: ignore[arg-type]
    for arc in range(search.first_arc[state], search.first_arc[state + 1]):
        rest = search.bounds[search.next_state[arc] + 1]
        cost, slope = search.costs[arc] + search.segments[rest].cost, search.slopes[arc] + search.segments[rest].slope
        if cost - search.max_step * slope < lowest:
            lowest = cost - search.max_step * slope
            _set_line(segment, cost, slope, arc, rest)


@inline
def _find_next_segment(search: _EnvelopeSearch, state: int, current: Record, following: Record) -> bool:
    """Set `following` to the first line to cross below `current`. Returns whether one does so before max_step."""
    following.start = search.max_step
    for arc in range(search.first_arc[state], search.first_arc[state + 1]):
        target = search.next_state[arc]
        for rest in range(search.bounds[target + 1], search.bounds[target]):
            slope = search.slopes[arc] + search.segments[rest].slope
            if slope < current.slope:
                cost = search.costs[arc] + search.segments[rest].cost
                crossing = (cost - current.cost) / (current.slope - slope)
                if crossing < following.start:
                    following.start = crossing
                    _set_line(following, cost, slope, arc, rest)
    return following.start < search.max_step


def lower_envelope_of_lists(offsets: Longs, costs: Array, slopes: Array, max_step: float) -> Envelope:
    """`lower_envelope` for n-best lists, as lattices of parallel arcs. `paths.arcs.values` indexes the candidates."""
    size = len(offsets) - 1
    next_state = np.repeat(np.arange(1, 2 * size, 2, dtype=np.int32), np.diff(offsets))
    lists = Graph(2 * np.arange(size + 1), offsets.repeat(2)[1:], next_state, next_state, np.zeros((0, 0), np.float32))
    return lower_envelope(lists, costs, slopes, max_step)
