"""Building graphs: from unsorted arcs, n-best lists or confusion bins, and by trimming, joining or substitution."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Ints, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.hash_table import intern_keys
from fstmt.core.jit import kernel
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets, stable_argsort
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph
from fstmt.fst.paths import backward_costs, forward_costs


class LatticeError(FstmtError):
    """A fault in lattice `index` of a batch. Callers that know the lattice's name add it to the message."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = int(index)


class UnsortedGraph(NamedTuple):
    """Lattices whose states are in any order and may lie on no complete path. `untangle` makes a Graph of them.

    States are numbered below `states` across the whole batch, and no two lattices share one.
    """

    states: int
    start: Array  # for each lattice
    final: Array
    source: Array  # for each arc
    next_state: Array
    label: Array
    features: Array


_UNSEEN, _OPEN, _DEAD_END, _USEFUL = range(4)


def untangle(unsorted: UnsortedGraph) -> tuple[Graph, Longs]:
    """Trim and topologically sort lattices (OpenFst's Connect and TopSort). Returns the graph and each arc's origin.

    Raises LatticeError for a cycle, or for a final state that cannot be reached.
    """
    by_source = stable_argsort(unsorted.source)
    successors = Ragged.from_lengths(
        np.bincount(unsorted.source, minlength=unsorted.states), unsorted.next_state[by_source]
    )
    status, sizes = np.full(unsorted.states, _UNSEEN, np.int32), np.zeros(len(unsorted.start), np.int64)
    postorder, stack = np.empty(unsorted.states, np.int32), np.empty(unsorted.states, np.int32)
    start_and_final = np.column_stack([unsorted.start, unsorted.final]).astype(np.int32)
    cyclic = _search_depth_first(
        successors, successors.offsets[1:].copy(), start_and_final, status, stack, postorder, sizes
    )
    if cyclic >= 0:
        raise LatticeError(cyclic, "the lattice has a cycle")
    if not sizes.all():
        raise LatticeError(int(sizes.argmin()), "no path leads from the start to the end")
    first_state = lengths_to_offsets(sizes)
    new_state = np.full(unsorted.states, -1, np.int32)
    new_state[postorder[: first_state[-1]]] = np.repeat(first_state[:-1] + first_state[1:] - 1, sizes) - np.arange(
        first_state[-1]
    )
    source, next_state = new_state[unsorted.source], new_state[unsorted.next_state]
    kept = np.flatnonzero((source >= 0) & (next_state >= 0))
    graph, order = Graph.from_arcs(
        first_state, source[kept], next_state[kept], unsorted.label[kept], unsorted.features[kept]
    )
    return graph, kept[order]


@kernel
def _search_depth_first(
    successors: Ragged, cursor: Longs, start_and_final: Ints, status: Ints, stack: Ints, postorder: Ints, sizes: Longs
) -> int:
    """Fill `postorder` with each lattice's states that lie on a complete path, and `sizes` with their number.

    Returns the first lattice that has a cycle, or -1.
    """
    count = 0
    for lattice in range(len(sizes)):
        depth, stack[0] = 0, start_and_final[lattice, 0]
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
            useful = state == start_and_final[lattice, 1]
            for arc in range(successors.offsets[state], successors.offsets[state + 1]):
                useful |= status[successors.values[arc]] == _USEFUL
            status[state], postorder[count] = _USEFUL if useful else _DEAD_END, state
            count += useful
            sizes[lattice] += useful
            depth -= 1
    return -1


def trim(graph: Graph, keep: Bools) -> tuple[Graph, Longs]:
    """Keep the paths whose arcs are all marked in `keep`. Returns the graph and each arc's origin.

    Raises LatticeError if a lattice is left with no path.
    """
    arc_costs = np.where(keep, np.float32(0), np.float32(np.inf))
    useful = forward_costs(graph, arc_costs) + backward_costs(graph, arc_costs) == 0
    if not (connected := useful[graph.first_state[:-1]]).all():
        raise LatticeError(int(connected.argmin()), "no path leads from the start to the end")
    new_state, source = lengths_to_offsets(useful), graph.sources()
    origin = np.flatnonzero(keep & useful[source] & useful[graph.next_state])
    first_arc = lengths_to_offsets(np.bincount(new_state[source[origin]], minlength=new_state[-1]))
    next_state = new_state[graph.next_state[origin]].astype(np.int32)
    return Graph(
        new_state[graph.first_state], first_arc, next_state, graph.label[origin], graph.features[origin]
    ), origin


def concatenate_lattices(graph: Graph, first_lattice: Longs) -> Graph:
    """Join lattices end to end, by epsilons: lattice i is made of those in `first_lattice[i]:first_lattice[i + 1]`.

    Each such range must hold at least one lattice.
    """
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
    chain_lengths = np.maximum(lengths, 1)
    parent, first_chain_arc = np.repeat(np.arange(len(chain_lengths)), chain_lengths), lengths_to_offsets(chain_lengths)
    position = np.arange(len(parent)) - first_chain_arc[parent]
    # The states inside a chain are numbered straight after the state that it leaves.
    inner_before, old_source = lengths_to_offsets(chain_lengths - 1), graph.sources()[parent]
    new_state = np.arange(graph.states + 1) + inner_before[graph.first_arc]
    inner = old_source + inner_before[parent] + position
    source = np.where(position == 0, new_state[old_source], inner)
    next_state = np.where(position == chain_lengths[parent] - 1, new_state[graph.next_state[parent]], inner + 1)
    words = np.where(lengths[parent] > 0, replacements.offsets[graph.label[parent]] + position, -1)
    features = graph.features[parent]
    features[position > 0] = 0
    label = np.append(replacements.values, EPSILON)[words]
    result, order = Graph.from_arcs(new_state[graph.first_state], source, next_state, label, features)
    return result, parent[order]


def spell_phrases(graph: Graph, phrases: Ragged) -> tuple[Graph, Longs, Longs]:
    """Like `substitute`, and also returns each arc's place in its phrase. An empty one's epsilon is at place 0."""
    numbered = Ragged(phrases.offsets, np.arange(1, len(phrases.values) + 1, dtype=np.int32))
    spelled, parent = substitute(graph, numbered)
    place = np.maximum(spelled.label - 1 - phrases.offsets[graph.label[parent]], 0)
    return spelled._replace(label=np.append(np.int32(EPSILON), phrases.values)[spelled.label]), parent, place


def prefix_trees(first_sentence: Longs, sentences: Ragged, features: Array) -> Graph:
    """N-best lists as tries: list i is `first_sentence[i]:first_sentence[i + 1]`, with a row of features for each.

    Features are pushed towards the start, so that a search sees them early: the arc where a sentence branches off from
    the earlier ones carries the difference. Every sentence ends in an epsilon.
    """
    lists, lengths = len(first_sentence) - 1, sentences.lengths
    owner = np.repeat(np.arange(lists), np.diff(first_sentence))
    reached, prefix_features = owner.copy(), np.zeros(features.shape)
    states, unfinished, arcs = 2 * lists, np.arange(sentences.size), []
    for position in range(lengths.max(initial=0)):
        unfinished = unfinished[lengths[unfinished] > position]
        words = sentences.values[sentences.offsets[unfinished] + position]
        branch, firsts = intern_keys(reached[unfinished] << 32 | words)
        first_sentences = unfinished[firsts]
        new_states = states + np.arange(len(firsts))
        arcs.append(
            (
                reached[first_sentences],
                new_states,
                words[firsts],
                features[first_sentences] - prefix_features[first_sentences],
            )
        )
        reached[unfinished], prefix_features[unfinished] = new_states[branch], features[first_sentences[branch]]
        states += len(firsts)
    arcs.append((reached, lists + owner, np.full(sentences.size, EPSILON), features - prefix_features))
    starts = np.arange(lists)
    return untangle(UnsortedGraph(states, starts, lists + starts, *map(np.concatenate, zip(*arcs, strict=True))))[0]


def chains(first_bin: Longs, bins: Ragged, features: Array) -> Graph:
    """Confusion networks: network i has the bins `first_bin[i]:first_bin[i + 1]`, each a row of one or more labels."""
    first_state = first_bin + np.arange(len(first_bin))
    source = np.repeat(concatenate_ranges(first_state[:-1], first_state[1:] - 1), bins.lengths)
    return Graph.from_arcs(first_state, source, source + 1, bins.values, features)[0]
