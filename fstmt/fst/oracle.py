"""Oracle paths: the path of a lattice with the least word edit distance from a reference."""

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, Longs
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.core.vocab import EPSILON
from fstmt.fst.build import LatticeError
from fstmt.fst.graph import Graph
from fstmt.fst.paths import Paths, backward_costs

MAX_CELLS = 100_000_000  # states times words, in a table that aligns a lattice with a sentence


def allocate_alignment_table(states: Longs, words: Longs, lattices: Array) -> Doubles:
    """A table large enough to align any of the lattices with its sentence. Raises LatticeError above MAX_CELLS."""
    cells = states * (words + 1)
    if cells.max(initial=0) > MAX_CELLS:
        problem = f"aligning the lattice takes {cells.max():,} cells, and the limit is {MAX_CELLS:,}; prune or split it"
        raise LatticeError(lattices[cells.argmax()], problem)
    return np.empty(cells.max(initial=0))


def oracle(graph: Graph, costs: Array, references: Ragged) -> tuple[Paths, Longs]:
    """Each lattice's path with the fewest word errors against its reference, and their number.

    Ties go to the cheaper path.
    """
    sizes, costs = np.diff(graph.first_state), np.asarray(costs, np.float32)
    table = allocate_alignment_table(sizes, references.lengths, np.arange(graph.size))
    # Costs break ties: they are scaled so that all of a lattice's arcs together weigh less than one error.
    backward, owner = backward_costs(graph, costs), Ragged(graph.arc_offsets, graph.label).owners()
    regret = np.maximum(costs + backward[graph.next_state] - backward[graph.sources()], 0)
    tie_breaks = regret / (1 + 2 * np.bincount(owner, regret, graph.size))[owner]
    on_path, errors = np.zeros(len(costs), np.bool_), np.empty(graph.size, np.int64)
    _align_with_references(graph, tie_breaks, references, table, on_path, errors)
    arcs = Ragged(lengths_to_offsets(on_path)[graph.arc_offsets], np.flatnonzero(on_path).astype(np.int32))
    totals = np.bincount(arcs.owners(), costs[on_path], graph.size).astype(np.float64)
    return Paths(np.arange(graph.size + 1), arcs, totals), errors


@kernel
def _align_with_references(
    graph: Graph, tie_breaks: Doubles, references: Ragged, table: Doubles, on_path: Array, errors: Longs
) -> None:
    """Levenshtein alignment of each lattice: mark its oracle path in `on_path`, and count its `errors`."""
    for lattice in range(len(errors)):
        start, final = graph.first_state[lattice], graph.first_state[lattice + 1] - 1
        words = references.values[references.offsets[lattice] : references.offsets[lattice + 1]]
        width = len(words) + 1
        # A cell holds the edits needed from a state and a position in the reference to the end of both.
        for state in range(final, start - 1, -1):
            for position in range(len(words), -1, -1):
                edits = _find_best_edit(graph, tie_breaks, words, table, start, state, position)[0]
                table[(state - start) * width + position] = len(words) - position if state == final else edits
        errors[lattice] = int(table[0] + 0.25)
        state, position = start, 0
        while state != final:
            _, arc, position = _find_best_edit(graph, tie_breaks, words, table, start, state, position)
            if arc >= 0:
                on_path[arc], state = True, graph.next_state[arc]


@inline
def _find_best_edit(
    graph: Graph, tie_breaks: Doubles, words: Ints, table: Doubles, start: int, state: int, position: int
) -> tuple[float, int, int]:
    """The fewest edits from here on, the arc to take for that (-1: skip a reference word), and the next position."""
    width, has_word = len(words) + 1, position < len(words)
    best = (table[(state - start) * width + position + 1] + 1 if has_word else np.inf, -1, position + 1)
    for arc in range(graph.first_arc[state], graph.first_arc[state + 1]):
        cell, label = (graph.next_state[arc] - start) * width + position, graph.label[arc]
        inserted = tie_breaks[arc] + table[cell] + (label != EPSILON)
        if not inserted >= best[0]:
            best = (inserted, arc, position)
        if has_word and label != EPSILON:
            matched = tie_breaks[arc] + table[cell + 1] + (label != words[position])
            if matched < best[0]:
                best = (matched, arc, position + 1)
    return best
