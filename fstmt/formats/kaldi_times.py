"""Word times in Kaldi's lattices, which give only each arc's length: a transition-id for each of its frames."""

import numpy as np

from fstmt.core.arrays import Array, Doubles
from fstmt.core.vocab import EPSILON
from fstmt.formats.lattice_builder import DEFAULT_FRAME_SECONDS, RawLattices, ReadOptions
from fstmt.fst.graph import Graph
from fstmt.fst.paths import backward_costs, forward_costs


def with_frame_counts(raw: RawLattices, frames: Array, is_compact: bool, options: ReadOptions) -> RawLattices:
    """A lattice with times, from the number of frames on each arc. Final states' frames may follow the arcs'."""
    times, frames = np.zeros((len(raw.tokens), 2)), frames[: len(raw.tokens)]
    times[: len(frames), 1] = frames * (options.frame_seconds or DEFAULT_FRAME_SECONDS)
    return raw._replace(times=times, place_times=_add_up_durations if is_compact else _add_up_frames)


def _add_up_durations(graph: Graph, times: Doubles) -> Doubles:
    """Move each arc's times, which count from 0, to where the arcs before it end."""
    return (times + forward_costs(graph, times[:, 1])[graph.sources(), None]).round(3)


def _add_up_frames(graph: Graph, times: Doubles) -> Doubles:
    """Like `_add_up_durations`, where an arc is one frame. A word lasts through the epsilons up to the next word."""
    is_word, finals = graph.label != EPSILON, graph.first_state[1:][graph.owners()] - 1
    cut_at_words = graph._replace(next_state=np.where(is_word, finals, graph.next_state).astype(np.int32))
    until_next_word = backward_costs(cut_at_words, np.where(is_word, 0, times[:, 1]))
    placed = _add_up_durations(graph, times)
    placed[is_word, 1] += until_next_word[graph.next_state[is_word]]
    return placed.round(3)
