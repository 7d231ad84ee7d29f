"""The arrays behind lattices. One Graph holds any number of them, so that a kernel call serves a whole batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints, Longs
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets, stable_argsort
from fstmt.core.vocab import EPSILON


class Graph(NamedTuple):
    """A batch of acyclic, topologically sorted lattices in flat arrays.

    Lattice i has the states `first_state[i]:first_state[i + 1]`; its first is the start, its last the final one. Every
    arc leads to a later state, and every state is on a path from start to final. A lattice of one state is the empty
    sentence. Features are costs, so lower is better.

    An algorithm that makes a graph from another also returns an arc map, `origin`: for each new arc, the index of the
    old arc that it came from. Attributes of arcs follow them through it.
    """

    first_state: Longs
    first_arc: Longs  # the arcs leaving state s are first_arc[s]:first_arc[s + 1]
    next_state: Ints
    label: Ints
    features: Floats  # a row for each arc

    @staticmethod
    def from_arcs(
        first_state: Array, source: Array, next_state: Array, label: Array, features: Array
    ) -> tuple["Graph", Longs]:
        """A graph from arcs in any order, and each arc's origin. The states must be in order already."""
        origin = stable_argsort(source)
        graph = Graph(
            np.ascontiguousarray(first_state, np.int64),
            lengths_to_offsets(np.bincount(source, minlength=first_state[-1])),
            next_state[origin].astype(np.int32, copy=False),
            label[origin].astype(np.int32, copy=False),
            np.ascontiguousarray(features.take(origin, 0), np.float32),
        )
        return graph, origin

    @staticmethod
    def from_sentences(sentences: Ragged) -> "Graph":
        """A single path for each sentence, with no features. Arc i is word i of `sentences.values`."""
        first_state = sentences.offsets + np.arange(sentences.size + 1)
        fan_out = np.ones(first_state[-1], np.int64)
        fan_out[first_state[1:] - 1] = 0
        next_state = (np.flatnonzero(fan_out) + 1).astype(np.int32)
        no_features = np.zeros((len(next_state), 0), np.float32)
        return Graph(first_state, lengths_to_offsets(fan_out), next_state, sentences.values, no_features)

    @staticmethod
    def concatenate(parts: Sequence["Graph"]) -> "Graph":
        """One or more graphs with the same features, as one batch."""
        shifts = lengths_to_offsets([part.states for part in parts]).tolist()
        return Graph(
            lengths_to_offsets(np.concatenate([np.diff(part.first_state) for part in parts])),
            lengths_to_offsets(np.concatenate([np.diff(part.first_arc) for part in parts])),
            np.concatenate([part.next_state + shift for part, shift in zip(parts, shifts, strict=False)]),
            np.concatenate([part.label for part in parts]),
            np.concatenate([part.features for part in parts]),
        )

    @property
    def size(self) -> int:
        """The number of lattices."""
        return len(self.first_state) - 1

    @property
    def states(self) -> int:
        """The number of states in all the lattices."""
        return len(self.first_arc) - 1

    @property
    def arc_offsets(self) -> Longs:
        """Lattice i has the arcs `arc_offsets[i]:arc_offsets[i + 1]`."""
        return self.first_arc[self.first_state]

    def sources(self) -> Ints:
        """The state that each arc leaves."""
        return np.repeat(np.arange(self.states, dtype=np.int32), np.diff(self.first_arc))

    def owners(self) -> Longs:
        """The lattice that each arc is in."""
        return np.repeat(np.arange(self.size), np.diff(self.arc_offsets))

    def costs(self, weights: Array) -> Floats:
        """Each arc's cost: the dot product of its features with `weights`."""
        # einsum avoids BLAS, whose rounding depends on its number of threads.
        return np.einsum("af,f->a", self.features, np.asarray(weights, np.float32))

    def labels(self) -> Ragged:
        """Each lattice's labels in arc order, without epsilons. For single paths, these are the sentences."""
        return Ragged(self.arc_offsets, self.label).filtered(self.label != EPSILON)

    def take(self, lattices: Array) -> tuple["Graph", Longs]:
        """The lattices at the given indices, and each arc's origin."""
        starts, ends = self.first_state[lattices], self.first_state[lattices + 1]
        first_state, states = lengths_to_offsets(ends - starts), concatenate_ranges(starts, ends)
        first_arc = lengths_to_offsets(self.first_arc[states + 1] - self.first_arc[states])
        origin = concatenate_ranges(self.first_arc[starts], self.first_arc[ends])
        shift = np.repeat(first_state[:-1] - starts, np.diff(first_arc[first_state]))
        next_state = (self.next_state[origin] + shift).astype(np.int32)
        return Graph(first_state, first_arc, next_state, self.label[origin], self.features.take(origin, 0)), origin
