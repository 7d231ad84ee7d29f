"""Confusion networks, by aligning a whole lattice with its consensus hypothesis (Xu, Povey, Mangu and Zhu 2011).

This needs no word times. The consensus has a slot for each of its words, and an empty slot on either side of each. It
starts as the best path, and is re-estimated from the alignment until it stops changing.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, Longs, Records, unsigned
from fstmt.core.hash_table import pair_keys
from fstmt.core.jit import ensure_capacity, inline, kernel
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.core.vocab import EPSILON
from fstmt.fst.build import chains
from fstmt.fst.graph import Graph
from fstmt.fst.oracle import allocate_alignment_table
from fstmt.fst.paths import best_paths, forward_costs

_MAX_ITERATIONS = 5
_SEGMENT_STATES = 256  # longer lattices are cut where all paths meet, which keeps the work linear
_NEGLIGIBLE = 1e-9
_INSERTION_COST = 1.00001  # slightly above a substitution, so that a word takes a slot if it can
_VOTE = np.dtype([("slot", "i4"), ("label", "i4"), ("mass", "f8")])
_FILL_SLOT, _INSERT_WORD, _SKIP_SLOT = range(3)


class _Segments(NamedTuple):
    """Parts of lattices that are aligned separately: the first state, last state and lattice of each."""

    start: Longs
    final: Longs
    lattice: Longs


class _AlignmentTables(NamedTuple):
    """Scratch space for aligning a segment. `edits` and `mass` have a row for each state and a column for each slot."""

    edits: Doubles  # the expected edit distance between the paths into a state and a prefix of the slots
    mass: Doubles  # the probability that the alignment passes through the same cell
    arc_edits: Doubles  # a row of `edits` for one arc
    arc_moves: Ints


def confusion_networks(graph: Graph, costs: Array, min_posterior: float = 1e-4) -> Graph:
    """A network for each lattice, with one feature: -ln posterior. Each bin sums to 1, best word first."""
    costs, segments = np.asarray(costs, np.float32), _split_into_segments(graph)
    forward = forward_costs(graph, costs, log_semiring=True)
    share = np.exp(np.minimum(forward[graph.next_state] - forward[graph.sources()] - costs, 0))
    best = best_paths(graph, costs).arcs.values
    consensus = Ragged(np.searchsorted(best, np.append(graph.first_arc[segments.start], len(costs))), graph.label[best])
    for _ in range(_MAX_ITERATIONS):
        slots = _insert_empty_slots(consensus.filtered(consensus.values != EPSILON))
        edits, longest = (
            allocate_alignment_table(segments.final - segments.start + 1, slots.lengths, segments.lattice),
            len(slots.values),
        )
        tables = _AlignmentTables(edits, np.empty_like(edits), np.empty(longest + 1), np.empty(longest + 1, np.int32))
        votes, count = _collect_votes(graph, share, segments, slots, tables, np.empty(0, _VOTE))
        bins, mass = _sum_votes(votes[:count], len(slots.values), min_posterior)
        consensus = Ragged(slots.offsets, bins.values[bins.offsets[:-1]])
        if np.array_equal(consensus.values, slots.values):
            break
    used = (bins.lengths > 1) | (consensus.values != EPSILON)
    first_slot = slots.offsets[np.searchsorted(segments.lattice, np.arange(graph.size + 1))]
    return chains(lengths_to_offsets(used)[first_slot], bins.take(used), -np.log(mass[used[bins.owners()], None]))


def _split_into_segments(graph: Graph) -> _Segments:
    """Cut lattices about every _SEGMENT_STATES states, at states that every path passes through."""
    reach = np.append(0, np.maximum.accumulate(graph.next_state))[graph.first_arc[:-1]]
    cut_states = np.flatnonzero((reach <= np.arange(graph.states)) & (np.diff(graph.first_arc) > 0))
    lattice = np.searchsorted(graph.first_state, cut_states, "right") - 1
    block = (cut_states - graph.first_state[lattice]) // _SEGMENT_STATES
    start = np.union1d(graph.first_state[:-1], cut_states[np.diff(block, prepend=0) > 0])
    lattice = np.searchsorted(graph.first_state, start, "right") - 1
    return _Segments(start, np.minimum(np.append(start[1:], graph.states), graph.first_state[lattice + 1] - 1), lattice)


def _insert_empty_slots(sentences: Ragged) -> Ragged:
    """Put an epsilon before, between and after the words of each sentence."""
    slots = np.full(2 * len(sentences.values) + sentences.size, EPSILON)
    slots[2 * np.arange(len(sentences.values)) + sentences.owners() + 1] = sentences.values
    return Ragged.from_lengths(2 * sentences.lengths + 1, slots)


def _sum_votes(votes: Records, slots: int, min_posterior: float) -> tuple[Ragged, Doubles]:
    """Each slot's labels, best first, and their posteriors. Probability that no word takes goes to epsilon."""
    unclaimed = 1 - np.bincount(votes["slot"], votes["mass"], slots)
    keys = np.append(pair_keys(votes["slot"], votes["label"]), np.arange(slots) << 32 | EPSILON)
    keys, first_vote, key_of = np.unique(keys, return_index=True, return_inverse=True)
    mass = np.bincount(key_of, np.append(votes["mass"], unclaimed))
    # Ids depend on the rest of the batch, so they must not settle ties.
    order = np.lexsort((first_vote, keys & 0xFFFFFFFF != EPSILON, -mass, keys >> 32))
    order = order[(mass[order] >= max(min_posterior, _NEGLIGIBLE)) | (np.diff(keys[order] >> 32, prepend=-1) > 0)]
    slot, mass = keys[order] >> 32, mass[order]
    return Ragged.from_lengths(np.bincount(slot), keys[order] & 0xFFFFFFFF), mass / np.bincount(slot, mass)[slot]


@kernel
def _collect_votes(
    graph: Graph, share: Doubles, segments: _Segments, slots: Ragged, tables: _AlignmentTables, votes: Records
) -> tuple[Records, int]:
    """Trace the alignment back, recording how much of each arc's posterior falls in each slot.

    `share` is each arc's fraction of the forward probability of its next state. Returns the votes and their number.
    """
    count = 0
    for segment in range(len(segments.start)):
        start, final = segments.start[segment], segments.final[segment]
        words = slots.values[slots.offsets[segment] : slots.offsets[segment + 1]]
        width = len(words) + 1
        _fill_edits(graph, share, start, final, words, tables)
        tables.mass[(final - start + 1) * width - 1] = 1
        for state in range(final - 1, start - 1, -1):
            for arc in range(graph.first_arc[state], graph.first_arc[state + 1]):
                row, next_row, label = (
                    (state - start) * width,
                    (graph.next_state[arc] - start) * width,
                    graph.label[arc],
                )
                _align_arc(tables, row, label, words)
                votes, mass = ensure_capacity(votes, count + width), 0.0
                for slot in range(width - 1, -1, -1):
                    mass += share[arc] * tables.mass[next_row + slot]
                    move = tables.arc_moves[slot]
                    if move == _FILL_SLOT and label != EPSILON and mass > _NEGLIGIBLE:
                        vote = votes[count]
                        vote.slot, vote.label, vote.mass = slots.offsets[segment] + slot - 1, label, mass
                        count += 1
                    if move != _SKIP_SLOT:
                        tables.mass[row + slot - (move == _FILL_SLOT)] += mass
                        mass = 0.0
    return votes, count


@inline
def _fill_edits(graph: Graph, share: Doubles, start: int, final: int, words: Ints, tables: _AlignmentTables) -> None:
    """The forward pass: fill in `tables.edits` for one segment, and clear `tables.mass`."""
    width = len(words) + 1
    for cell in range((final - start + 1) * width):
        tables.edits[cell] = tables.mass[cell] = 0.0
    for slot in range(1, width):
        tables.edits[slot] = tables.edits[slot - 1] + (words[slot - 1] != EPSILON)
    for state in range(start, final):
        for arc in range(graph.first_arc[state], graph.first_arc[state + 1]):
            _align_arc(tables, (state - start) * width, graph.label[arc], words)
            for slot in range(width):
                tables.edits[(graph.next_state[arc] - start) * width + slot] += share[arc] * tables.arc_edits[slot]


@inline
def _align_arc(tables: _AlignmentTables, row: int, label: int, words: Ints) -> None:
    """One step of edit distance: from a row of `edits`, over one label, to `arc_edits`."""
    insertion_cost = 0.0 if label == EPSILON else _INSERTION_COST
    edits = tables.edits[row] + insertion_cost
    tables.arc_edits[0], tables.arc_moves[0] = edits, _INSERT_WORD
    for slot in range(1, len(words) + 1):
        word, cell = words[unsigned(slot - 1)], row + slot
        skipped, inserted = edits + (word != EPSILON), tables.edits[unsigned(cell)] + insertion_cost
        edits, move = tables.edits[unsigned(cell - 1)] + (label != word), _FILL_SLOT
        if inserted < edits:
            edits, move = inserted, _INSERT_WORD
        if skipped < edits:
            edits, move = skipped, _SKIP_SLOT
        tables.arc_edits[slot], tables.arc_moves[slot] = edits, move
