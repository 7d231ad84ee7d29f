"""Confusion networks, by aligning a whole lattice with its consensus (Xu, Povey, Mangu and Zhu 2011).

This needs no word times. The consensus has a slot for each of its words and an empty one on either side.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, Longs, Records, unsigned
from fstmt.core.jit import inline, kernel, with_room
from fstmt.core.ragged import Ragged, offsets_of
from fstmt.core.table import pair_keys
from fstmt.core.vocab import EPSILON
from fstmt.fst.build import chains
from fstmt.fst.graph import Graph
from fstmt.fst.oracle import table_for
from fstmt.fst.paths import best_paths, forward_costs

_ROUNDS = 5
_PIECE = 256  # states; longer lattices are cut where all paths meet, which keeps the work linear
_NEGLIGIBLE = 1e-9
_NO_SLOT = 1.00001  # a word left out costs a hair more than a word in the wrong slot
_VOTE = np.dtype([("slot", "i4"), ("label", "i4"), ("mass", "f8")])
_FILLS, _LEFT_OUT, _SKIPS = range(3)


class _Pieces(NamedTuple):
    start: Longs
    final: Longs
    lattice: Longs


class _Tables(NamedTuple):
    edits: Doubles  # the expected edit distance from the paths into a state to the first so many slots
    mass: Doubles  # the probability that the alignment passes through the same cell
    arc_edits: Doubles  # a row of `edits` for one arc
    arc_moves: Ints


def confusion_networks(graph: Graph, costs: Array, min_posterior: float = 1e-4) -> Graph:
    """A network for each lattice, with one feature: -ln posterior. Each bin sums to 1, best word first."""
    costs, pieces = np.asarray(costs, np.float32), _cut(graph)
    before = forward_costs(graph, costs, summed=True)
    share = np.exp(np.minimum(before[graph.next_state] - before[graph.sources()] - costs, 0))
    best = best_paths(graph, costs).arcs.values
    consensus = Ragged(np.searchsorted(best, np.append(graph.first_arc[pieces.start], len(costs))), graph.label[best])
    for _ in range(_ROUNDS):
        slots = _with_empty_slots(consensus.filtered(consensus.values != EPSILON))
        edits, longest = table_for(pieces.final - pieces.start + 1, slots.lengths, pieces.lattice), len(slots.values)
        tables = _Tables(edits, np.empty_like(edits), np.empty(longest + 1), np.empty(longest + 1, np.int32))
        votes, count = _vote(graph, share, pieces, slots, tables, np.empty(0, _VOTE))
        bins, mass = _count(votes[:count], len(slots.values), min_posterior)
        consensus = Ragged(slots.offsets, bins.values[bins.offsets[:-1]])
        if np.array_equal(consensus.values, slots.values):
            break
    used = (bins.lengths > 1) | (consensus.values != EPSILON)
    first_slot = slots.offsets[np.searchsorted(pieces.lattice, np.arange(graph.size + 1))]
    return chains(offsets_of(used)[first_slot], bins.take(used), -np.log(mass[used[bins.owners()], None]))


def _cut(graph: Graph) -> _Pieces:
    reach = np.append(0, np.maximum.accumulate(graph.next_state))[graph.first_arc[:-1]]
    meets = np.flatnonzero((reach <= np.arange(graph.states)) & (np.diff(graph.first_arc) > 0))
    lattice = np.searchsorted(graph.first_state, meets, "right") - 1
    block = (meets - graph.first_state[lattice]) // _PIECE
    start = np.union1d(graph.first_state[:-1], meets[np.diff(block, prepend=0) > 0])
    lattice = np.searchsorted(graph.first_state, start, "right") - 1
    return _Pieces(start, np.minimum(np.append(start[1:], graph.states), graph.first_state[lattice + 1] - 1), lattice)


def _with_empty_slots(sentences: Ragged) -> Ragged:
    slots = np.full(2 * len(sentences.values) + sentences.size, EPSILON)
    slots[2 * np.arange(len(sentences.values)) + sentences.owners() + 1] = sentences.values
    return Ragged.from_lengths(2 * sentences.lengths + 1, slots)


def _count(votes: Records, slots: int, min_posterior: float) -> tuple[Ragged, Doubles]:
    """Each slot's labels, best first, and their posteriors. What no word claims goes to the epsilon."""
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
def _vote(
    graph: Graph, share: Doubles, pieces: _Pieces, slots: Ragged, tables: _Tables, votes: Records
) -> tuple[Records, int]:
    """How much of each arc's probability falls in each slot. An arc's `share` is of the paths into its next state."""
    count = 0
    for piece in range(len(pieces.start)):
        start, final = pieces.start[piece], pieces.final[piece]
        words = slots.values[slots.offsets[piece] : slots.offsets[piece + 1]]
        width = len(words) + 1
        _fill_edits(graph, share, start, final, words, tables)
        tables.mass[(final - start + 1) * width - 1] = 1
        for state in range(final - 1, start - 1, -1):
            for arc in range(graph.first_arc[state], graph.first_arc[state + 1]):
                here, there, label = (state - start) * width, (graph.next_state[arc] - start) * width, graph.label[arc]
                _align_arc(tables, here, label, words)
                votes, mass = with_room(votes, count + width), 0.0
                for slot in range(width - 1, -1, -1):
                    mass += share[arc] * tables.mass[there + slot]
                    move = tables.arc_moves[slot]
                    if move == _FILLS and label != EPSILON and mass > _NEGLIGIBLE:
                        vote = votes[count]
                        vote.slot, vote.label, vote.mass = slots.offsets[piece] + slot - 1, label, mass
                        count += 1
                    if move != _SKIPS:
                        tables.mass[here + slot - (move == _FILLS)] += mass
                        mass = 0.0
    return votes, count


@inline
def _fill_edits(graph: Graph, share: Doubles, start: int, final: int, words: Ints, tables: _Tables) -> None:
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
def _align_arc(tables: _Tables, row: int, label: int, words: Ints) -> None:
    """One step of edit distance: from a row of `edits`, over one label, to `arc_edits`."""
    leaving_out = 0.0 if label == EPSILON else _NO_SLOT
    edits = tables.edits[row] + leaving_out
    tables.arc_edits[0], tables.arc_moves[0] = edits, _LEFT_OUT
    for slot in range(1, len(words) + 1):
        word, cell = words[unsigned(slot - 1)], row + slot
        skipped, left_out = edits + (word != EPSILON), tables.edits[unsigned(cell)] + leaving_out
        edits, move = tables.edits[unsigned(cell - 1)] + (label != word), _FILLS
        if left_out < edits:
            edits, move = left_out, _LEFT_OUT
        if skipped < edits:
            edits, move = skipped, _SKIPS
        tables.arc_edits[slot], tables.arc_moves[slot] = edits, move
