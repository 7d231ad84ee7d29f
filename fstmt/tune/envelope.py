"""The paths that are cheapest somewhere along a line through weight space (Och, 2003; Macherey et al., 2008)."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, Longs, Record, Records
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, offsets_of, ranges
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


class _Search(NamedTuple):
    first_arc: Longs
    next_state: Ints
    costs: Doubles
    slopes: Doubles
    reach: float
    segments: Records
    bounds: Longs  # state s has the segments bounds[s + 1]:bounds[s], as the last state's are found first


def lower_envelope(graph: Graph, costs: Array, slopes: Array, reach: float) -> Envelope:
    """The cheapest paths as the step goes from -reach to reach, where an arc costs `cost + step * slope`."""
    room, bounds = 8 * graph.states, np.zeros(graph.states + 1, np.int64)
    arcs = graph.first_arc, graph.next_state, np.array(costs, np.float64), np.array(slopes, np.float64)
    while not _find_segments(search := _Search(*arcs, float(reach), np.empty(room, _SEGMENT), bounds)):
        room *= 4
    firsts, ends = bounds[graph.first_state[:-1] + 1], bounds[graph.first_state[:-1]]
    heads = search.segments[ranges(firsts, ends)]
    paths = Paths(offsets_of(ends - firsts), _arcs_from(search.segments, heads), heads["cost"])
    return Envelope(paths, heads["start"], heads["slope"])


def _arcs_from(segments: Records, heads: Records) -> Ragged:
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
def _find_segments(search: _Search) -> bool:
    """Wrap each state's lines from left to right. Returns whether there was room."""
    segments, used = search.segments, 0
    for state in range(len(search.bounds) - 2, -1, -1):
        if used + 2 > len(segments):
            return False
        _take_leftmost(search, state, segments[used])
        while _take_next(search, state, segments[used], segments[used + 1]):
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
def _take_leftmost(search: _Search, state: int, segment: Record) -> None:
    segment.start, lowest = -search.reach, np.inf
    _set_line(segment, 0.0, 0.0, np.int64(_NONE), np.int64(_NONE))  # type: ignore[arg-type]
    for arc in range(search.first_arc[state], search.first_arc[state + 1]):
        rest = search.bounds[search.next_state[arc] + 1]
        cost, slope = search.costs[arc] + search.segments[rest].cost, search.slopes[arc] + search.segments[rest].slope
        if cost - search.reach * slope < lowest:
            lowest = cost - search.reach * slope
            _set_line(segment, cost, slope, arc, rest)


@inline
def _take_next(search: _Search, state: int, current: Record, following: Record) -> bool:
    """Make `following` the first line to cross below `current`. Returns whether one does so within reach."""
    following.start = search.reach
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
    return following.start < search.reach


def list_envelope(offsets: Longs, costs: Array, slopes: Array, reach: float) -> Envelope:
    """The same for lists of candidates, each being a lattice of parallel arcs. `paths.arcs.values` numbers them."""
    size = len(offsets) - 1
    next_state = np.repeat(np.arange(1, 2 * size, 2, dtype=np.int32), np.diff(offsets))
    lists = Graph(2 * np.arange(size + 1), offsets.repeat(2)[1:], next_state, next_state, np.zeros((0, 0), np.float32))
    return lower_envelope(lists, costs, slopes, reach)
