"""Monotone many-to-many alignment of symbol strings, such as letters to phonemes, trained by EM.

A pair is segmented from left to right into pieces (Ristad and Yianilos 1998; Jiampojamarn et al. 2007). A piece is one
source symbol with zero or more target symbols, or several source symbols with one target symbol.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Le

from fstmt.core.arrays import Doubles, Ints, Longs
from fstmt.core.hash_table import mix_hash
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, concatenate_ranges, get_row

_LENGTH_MISMATCH_PRIOR = 0.1  # a prior factor for each symbol by which a piece's sides differ in length
_SMOOTHING_COUNT = 1e-9
_TINY = 1e-300


@dataclass(frozen=True)
class PieceSettings:
    """The most source and target symbols in one piece, and the number of EM iterations."""

    max_source: Annotated[int, Ge(1), Le(4)] = 1
    max_target: Annotated[int, Ge(1), Le(8)] = 2  # more where a pair's lengths call for it
    iterations: Annotated[int, Ge(1)] = 8


class StringAlignment(NamedTuple):
    """The Viterbi alignment of each pair of strings, and its cost."""

    links: Ragged  # a row i0, j0, i1, j1, ... for each pair
    costs: Doubles  # for each pair, -ln of the probability of its target, given its source


class _PieceTable(NamedTuple):
    """Each piece's probability and expected count, indexed by its hash. Collisions are rare, and only merge counts."""

    weights: Doubles
    counts: Doubles


class _EditLattice(NamedTuple):
    """Working space for one pair's lattice of segmentations.

    A cell (state) is a number of source and of target symbols read. A step (arc) reads one piece and leads from the
    cell `start` to the cell `end`. The first four arrays are indexed by step, the others by cell.
    """

    start: Ints
    end: Ints
    piece: Ints
    weights: Doubles
    forward: Doubles
    backward: Doubles
    best_step: Ints


def align_strings(source: Ragged, target: Ragged, settings: PieceSettings) -> StringAlignment:
    """Train piece probabilities by EM and return each pair's Viterbi alignment. No string may be empty."""
    max_target = np.maximum(settings.max_target, -(-target.lengths // source.lengths) + 1)
    cells = (source.lengths + 1) * (target.lengths + 1)
    steps = cells * (max_target + settings.max_source)
    size = 1 << min(22, max(16, int(steps.sum()).bit_length() + 2))
    pieces, lattice = _PieceTable(np.ones(size), np.zeros(size)), _allocate_lattice(int(steps.max()), int(cells.max()))
    # Dividing by the source's own probability favours no alignment, and keeps long products within range.
    inverse_probability = len(source.values) / np.maximum(np.bincount(source.values), 1)
    spans, costs = np.zeros((len(source.values), 2), np.int32), np.zeros(source.size)
    for iteration in range(settings.iterations + 1):
        scale, last = (
            inverse_probability if iteration else np.ones(len(inverse_probability)),
            iteration == settings.iterations,
        )
        _run_pass(source, target, max_target, settings.max_source, scale, pieces, lattice, last, spans, costs)
        pieces = _PieceTable((pieces.counts + _SMOOTHING_COUNT) / max(pieces.counts.sum(), 1), np.zeros(size))
    fertility = spans[:, 1] - spans[:, 0]
    position = np.arange(len(spans)) - source.offsets[source.owners()]
    links = np.column_stack([np.repeat(position, fertility), concatenate_ranges(spans[:, 0], spans[:, 1])])
    return StringAlignment(
        Ragged.from_lengths(2 * np.add.reduceat(fertility, source.offsets[:-1]), links.ravel()), costs
    )


def string_links(source: Ragged, target: Ragged, settings: PieceSettings) -> Ragged:
    """The links of `align_strings`, without the costs."""
    return align_strings(source, target, settings).links


def _allocate_lattice(steps: int, cells: int) -> _EditLattice:
    start, end, piece = np.empty((3, steps), np.int32)
    return _EditLattice(start, end, piece, np.empty(steps), np.empty(cells), np.empty(cells), np.empty(cells, np.int32))


@kernel
def _run_pass(
    sources: Ragged,
    targets: Ragged,
    max_target: Longs,
    max_source: int,
    scale: Doubles,
    pieces: _PieceTable,
    lattice: _EditLattice,
    viterbi: bool,
    spans: Ints,
    costs: Doubles,
) -> None:
    """Add each pair's expected piece counts to `pieces` or, if `viterbi`, align it.

    Aligning fills `costs` for each pair, and `spans` with each source symbol's start and end in the target.
    """
    for pair in range(len(costs)):
        source, target = get_row(sources, pair), get_row(targets, pair)
        steps = _build_lattice(source, target, max_target[pair], max_source, scale, pieces.weights, lattice)
        width = len(target) + 1
        final_cell = (len(source) + 1) * width - 1
        if viterbi:
            costs[pair] = _run_viterbi(lattice, steps, final_cell)
            _backtrace(lattice, final_cell, width, sources.offsets[pair], spans)
        else:
            _add_expected_counts(lattice, steps, final_cell, pieces.counts)


@inline
def _build_lattice(
    source: Ints,
    target: Ints,
    max_target: int,
    max_source: int,
    scale: Doubles,
    piece_weights: Doubles,
    lattice: _EditLattice,
) -> int:
    """Fill `lattice` with every step that a segmentation may take, in topological order. Returns their number."""
    steps, width = 0, len(target) + 1
    for i in range(len(source)):
        for j in range(max(0, len(target) - max_target * (len(source) - i)), min(width, max_target * i + 1)):
            source_hash, prior = mix_hash(0, 0), 1 / _LENGTH_MISMATCH_PRIOR
            for read in range(1, min(max_source, len(source) - i) + 1):
                source_hash, prior = (
                    mix_hash(source_hash, -source[i + read - 1]),
                    prior * _LENGTH_MISMATCH_PRIOR * scale[source[i + read - 1]],
                )
                piece, weight = source_hash, prior * _LENGTH_MISMATCH_PRIOR
                for written in range(min(max_target if read == 1 else 1, len(target) - j) + 1):
                    if written:
                        piece = mix_hash(piece, target[j + written - 1])
                        weight = prior if written == 1 else weight * _LENGTH_MISMATCH_PRIOR
                    if written or read == 1:
                        lattice.start[steps], lattice.end[steps] = (
                            i * width + j,
                            (i + read) * width + j + written,
                        )
                        lattice.piece[steps] = piece & (len(piece_weights) - 1)
                        lattice.weights[steps] = weight * piece_weights[lattice.piece[steps]]
                        steps += 1
    return steps


@inline
def _add_expected_counts(lattice: _EditLattice, steps: int, final_cell: int, counts: Doubles) -> None:
    """Add each step's posterior to its piece's count, by forward-backward. Skips a pair that under- or overflows."""
    for cell in range(final_cell + 1):
        lattice.forward[cell] = lattice.backward[cell] = 0
    lattice.forward[0] = 1
    for step in range(steps):
        lattice.forward[lattice.end[step]] += lattice.forward[lattice.start[step]] * lattice.weights[step]
    if not _TINY < lattice.forward[final_cell] < 1 / _TINY:
        return
    lattice.backward[final_cell] = 1 / lattice.forward[final_cell]
    for step in range(steps - 1, -1, -1):
        onward = lattice.weights[step] * lattice.backward[lattice.end[step]]
        lattice.backward[lattice.start[step]] += onward
        posterior = lattice.forward[lattice.start[step]] * onward
        if posterior < 2:  # not so where a product has overflowed
            counts[lattice.piece[step]] += posterior


@inline
def _run_viterbi(lattice: _EditLattice, steps: int, final_cell: int) -> float:
    """Fill `best_step` with the back-pointers of the cheapest segmentation, and return its cost."""
    for cell in range(final_cell + 1):
        lattice.forward[cell] = np.inf
    lattice.forward[0] = 0
    for step in range(steps):
        # The margin settles ties, as between the halves of a double letter, the same way in every word.
        cost = lattice.forward[lattice.start[step]] - np.log(lattice.weights[step])
        if cost < lattice.forward[lattice.end[step]] + 1e-9:
            lattice.forward[lattice.end[step]], lattice.best_step[lattice.end[step]] = cost, step
    return lattice.forward[final_cell]


@inline
def _backtrace(lattice: _EditLattice, cell: int, width: int, first: int, spans: Ints) -> None:
    """Follow the back-pointers from `cell`, and write each source symbol's target span to `spans[first:]`."""
    while cell:
        before = lattice.start[lattice.best_step[cell]]
        for position in range(first + before // width, first + cell // width):
            spans[position, 0], spans[position, 1] = before % width, cell % width
        cell = before
