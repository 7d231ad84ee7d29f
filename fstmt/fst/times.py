"""Word times: a row of start and end, in seconds, for each arc. Both are NaN where an arc has no time."""

from collections.abc import Sequence

import numpy as np

from fstmt.core.arrays import Array, Doubles
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph
from fstmt.fst.paths import best_paths


def unknown_times(arcs: int) -> Doubles:
    """Times for arcs that have none."""
    return np.full((arcs, 2), np.nan)


def follow_times(times: Doubles | None, origin: Array) -> Doubles | None:
    """The times of new arcs, each of which has those of its origin. An arc whose origin is negative has none."""
    if times is None:
        return None
    followed = unknown_times(len(origin))
    followed[origin >= 0] = times[origin[origin >= 0]]
    return followed


def concatenate_times(parts: Sequence[Doubles | None], sizes: Sequence[int]) -> Doubles | None:
    """The times of several graphs, which have these numbers of arcs. None if no graph has any."""
    if all(times is None for times in parts):
        return None
    return np.vstack([unknown_times(size) if each is None else each for each, size in zip(parts, sizes, strict=True)])


def fill_times(times: Doubles) -> list[tuple[float, float]] | None:
    """A path's times, in which a word that has none is an instant beside its neighbour. None if no word has any."""
    known = np.flatnonzero(~np.isnan(times).any(axis=1))
    if not len(known):
        return None
    places = np.arange(len(times))
    nearest = known[np.maximum(np.searchsorted(known, places, "right") - 1, 0)]
    starts = np.where(nearest < places, times[nearest, 1], times[nearest, 0])
    ends = np.where(nearest > places, times[nearest, 0], times[nearest, 1])
    return list(zip(starts.tolist(), ends.tolist(), strict=True))


def find_spans(graph: Graph, times: Doubles | None) -> list[tuple[float, float] | None]:
    """When each lattice starts and ends, if it has times."""
    starts, ends = unknown_times(graph.size).T
    if times is not None:
        np.fmin.at(starts, graph.owners(), times[:, 0])
        np.fmax.at(ends, graph.owners(), times[:, 1])
    return [
        None if np.isnan(start) else (start, end) for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
    ]


def spread_times(span: tuple[float, float], words: Sequence[str]) -> Doubles:
    """Estimate when each word was spoken, by sharing out a span of time in proportion to their lengths."""
    shares = np.cumsum([0, *(len(word) + 1 for word in words)])
    bounds = (span[0] + (span[1] - span[0]) * shares / max(shares[-1], 1)).round(3)
    return np.column_stack([bounds[:-1], bounds[1:]])


def time_networks(networks: Graph, graph: Graph, costs: Array, times: Doubles) -> Doubles:
    """Times for the arcs of confusion networks: each bin has those of the best path's word that it aligns with."""
    from rapidfuzz.distance import Levenshtein

    best = best_paths(graph, costs).arcs
    best, of_bin = best.filtered(graph.label[best.values] != EPSILON), unknown_times(networks.states)
    for index in range(graph.size):
        bins, arcs = np.arange(networks.first_state[index], networks.first_state[index + 1] - 1), best.row(index)
        winners = networks.label[networks.first_arc[bins]]
        for block in Levenshtein.opcodes(winners.tolist(), graph.label[arcs].tolist()):
            if block.tag in ("equal", "replace"):
                of_bin[bins[block.src_start : block.src_end]] = times[arcs[block.dest_start : block.dest_end]]
    return of_bin[networks.sources()]
