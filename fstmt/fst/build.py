"""Making graphs: from arcs in any state of disorder, from lists of sentences, and from other graphs."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Ints, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.jit import kernel
from fstmt.core.ragged import Ragged, offsets_of, ranges
from fstmt.core.table import intern
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph
from fstmt.fst.paths import backward_costs, forward_costs


class LatticeError(FstmtError):
    """One lattice of a batch is at fault. Whoever knows its name can say which."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = int(index)


class Tangle(NamedTuple):
    """Lattices whose states are in no order, and may lead nowhere. No two lattices share a state."""

    states: int
    start: Array  # for each lattice
    final: Array
    source: Array  # for each arc
    next_state: Array
    label: Array
    features: Array


_UNSEEN, _OPEN, _DEAD_END, _USEFUL = range(4)


def untangle(tangle: Tangle) -> tuple[Graph, Longs]:
    """Trim and sort. Raises LatticeError for a cycle, or a final state that cannot be reached."""
    by_source = np.argsort(tangle.source, kind="stable")
    successors = Ragged.from_lengths(np.bincount(tangle.source, minlength=tangle.states), tangle.next_state[by_source])
    status, sizes = np.full(tangle.states, _UNSEEN, np.int32), np.zeros(len(tangle.start), np.int64)
    finished, stack = np.empty(tangle.states, np.int32), np.empty(tangle.states, np.int32)
    ends = np.column_stack([tangle.start, tangle.final]).astype(np.int32)
    cyclic = _search_depth_first(successors, successors.offsets[1:].copy(), ends, status, stack, finished, sizes)
    if cyclic >= 0:
        raise LatticeError(cyclic, "the lattice has a cycle")
    if not sizes.all():
        raise LatticeError(int(sizes.argmin()), "no path leads from the start to the end")
    first_state = offsets_of(sizes)
    number = np.full(tangle.states, -1, np.int32)
    number[finished[: first_state[-1]]] = np.repeat(first_state[:-1] + first_state[1:] - 1, sizes) - np.arange(
        first_state[-1]
    )
    source, next_state = number[tangle.source], number[tangle.next_state]
    kept = np.flatnonzero((source >= 0) & (next_state >= 0))
    graph, order = Graph.from_arcs(
        first_state, source[kept], next_state[kept], tangle.label[kept], tangle.features[kept]
    )
    return graph, kept[order]


@kernel
def _search_depth_first(
    successors: Ragged, cursor: Longs, ends: Ints, status: Ints, stack: Ints, finished: Ints, sizes: Longs
) -> int:
    """List each lattice's useful states, last first. Returns the first lattice that has a cycle, or -1."""
    count = 0
    for lattice in range(len(sizes)):
        depth, stack[0] = 0, ends[lattice, 0]
        while depth >= 0:
            state = stack[depth]
            status[state] = _OPEN
            if cursor[state] > successors.offsets[state]:
                cursor[state] -= 1
                successor = successors.values[cursor[state]]
                if status[successor] == _OPEN:
                    return lattice
                if status[successor] == _UNSEEN:
                    depth += 1
                    stack[depth] = successor
                continue
            useful = state == ends[lattice, 1]
            for arc in range(successors.offsets[state], successors.offsets[state + 1]):
                useful |= status[successors.values[arc]] == _USEFUL
            status[state], finished[count] = _USEFUL if useful else _DEAD_END, state
            count += useful
            sizes[lattice] += useful
            depth -= 1
    return -1


def trim(graph: Graph, keep: Bools) -> tuple[Graph, Longs]:
    """Only the paths whose arcs are all marked in `keep`. Each lattice must be left with one."""
    barred = np.where(keep, np.float32(0), np.float32(np.inf))
    useful = forward_costs(graph, barred) + backward_costs(graph, barred) == 0
    if not (connected := useful[graph.first_state[:-1]]).all():
        raise LatticeError(int(connected.argmin()), "no path leads from the start to the end")
    number, source = offsets_of(useful), graph.sources()
    origin = np.flatnonzero(keep & useful[source] & useful[graph.next_state])
    first_arc = offsets_of(np.bincount(number[source[origin]], minlength=number[-1]))
    next_state = number[graph.next_state[origin]].astype(np.int32)
    return Graph(number[graph.first_state], first_arc, next_state, graph.label[origin], graph.features[origin]), origin


def in_series(graph: Graph, first_lattice: Longs) -> Graph:
    """Lattice i is the lattices `first_lattice[i]:first_lattice[i + 1]`, one or more, joined by epsilons."""
    starts = np.delete(graph.first_state, first_lattice)
    return Graph.from_arcs(
        graph.first_state[first_lattice],
        np.append(graph.sources(), starts - 1),
        np.append(graph.next_state, starts),
        np.append(graph.label, np.full(len(starts), EPSILON)),
        np.pad(graph.features, ((0, len(starts)), (0, 0))),
    )[0]


def substitute(graph: Graph, replacements: Ragged) -> tuple[Graph, Longs]:
    """Replace label i by row i of `replacements`: an epsilon if that is empty, else a chain of arcs.

    A chain's first arc carries the features.
    """
    lengths = replacements.lengths[graph.label]
    links = np.maximum(lengths, 1)
    parent, first_link = np.repeat(np.arange(len(links)), links), offsets_of(links)
    position = np.arange(len(parent)) - first_link[parent]
    # The states inside a chain are numbered straight after the state that it leaves.
    inner_before, old_source = offsets_of(links - 1), graph.sources()[parent]
    number = np.arange(graph.states + 1) + inner_before[graph.first_arc]
    inner = old_source + inner_before[parent] + position
    source = np.where(position == 0, number[old_source], inner)
    next_state = np.where(position == links[parent] - 1, number[graph.next_state[parent]], inner + 1)
    words = np.where(lengths[parent] > 0, replacements.offsets[graph.label[parent]] + position, -1)
    features = graph.features[parent]
    features[position > 0] = 0
    label = np.append(replacements.values, EPSILON)[words]
    result, order = Graph.from_arcs(number[graph.first_state], source, next_state, label, features)
    return result, parent[order]


def prefix_trees(first_sentence: Longs, sentences: Ragged, features: Array) -> Graph:
    """N-best lists as lattices: list i is `first_sentence[i]:first_sentence[i + 1]`, with a row of features for each.

    A sentence pays for its difference from those above it on the arc where it leaves them, so that a search learns
    of it early. It ends in an epsilon.
    """
    lists, lengths = len(first_sentence) - 1, sentences.lengths
    owner = np.repeat(np.arange(lists), np.diff(first_sentence))
    reached, paid = owner.copy(), np.zeros(features.shape)
    states, going, arcs = 2 * lists, np.arange(sentences.size), []
    for position in range(lengths.max(initial=0)):
        going = going[lengths[going] > position]
        words = sentences.values[sentences.offsets[going] + position]
        branch, firsts = intern(reached[going] << 32 | words)
        leaders = going[firsts]
        new_states = states + np.arange(len(firsts))
        arcs.append((reached[leaders], new_states, words[firsts], features[leaders] - paid[leaders]))
        reached[going], paid[going] = new_states[branch], features[leaders[branch]]
        states += len(firsts)
    arcs.append((reached, lists + owner, np.full(sentences.size, EPSILON), features - paid))
    starts = np.arange(lists)
    return untangle(Tangle(states, starts, lists + starts, *map(np.concatenate, zip(*arcs, strict=True))))[0]


def chains(first_bin: Longs, bins: Ragged, features: Array) -> Graph:
    """Confusion networks: network i has the bins `first_bin[i]:first_bin[i + 1]`, each a row of one or more labels."""
    first_state = first_bin + np.arange(len(first_bin))
    source = np.repeat(ranges(first_state[:-1], first_state[1:] - 1), bins.lengths)
    return Graph.from_arcs(first_state, source, source + 1, bins.values, features)[0]
