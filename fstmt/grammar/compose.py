"""Composing word lattices with a transducer that reads bytes, characters or words, and writes bytes.

A node of the composition is a lattice state, a transducer state and the unfinished output word. The ways to read one
word from one transducer state are computed once for the whole batch.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Ints, Longs, Record, Records
from fstmt.core.errors import FstmtError
from fstmt.core.hash_table import VACANT, find_slot, mix_hash, pair_key
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, get_row, lengths_to_offsets
from fstmt.core.trie import get_root
from fstmt.core.vocab import END, EPSILON, FIRST_WORD, UNKNOWN, Vocab
from fstmt.fst.graph import Graph
from fstmt.fst.size_limit import TooLargeError
from fstmt.grammar.transducer import Transducer, TransducerArcs, bytes_to_ragged

NO_ARC = _NONE = -1
_SPACE = 32
_STEPS_PER_BYTE, _MIN_STEP_LIMIT = 64, 1 << 21  # the budget of steps for a batch

# A path of the transducer through the first `position` labels of one input word. Its output is held as trie nodes:
# `unfinished` is the bytes of the incomplete word, and `written` the sequence of complete words.
_WORD_PATH = np.dtype([("position", "i4"), ("state", "i4"), ("unfinished", "i4"), ("written", "i4"), ("cost", "f4")])
_NODE = np.dtype([("state", "i4"), ("unfinished", "i4"), ("next_at_state", "i4"), ("useful", "?")], align=True)
LINK = np.dtype([("source", "i4"), ("target", "i4"), ("origin", "i4"), ("written", "i4"), ("cost", "f4")])
_USED = np.dtype([("word_paths", "i8"), ("nodes", "i8"), ("links", "i8"), ("edges", "i8"), ("keys", "i8")])


class Composition(NamedTuple):
    """The arcs (`links`) of a composition that lie on complete paths, in topological order.

    With n lattice states, paths that begin at state s leave node s, and those that end there reach node n + s, by a
    link whose origin is NO_ARC.
    """

    nodes: int
    links: Records
    phrases: list[list[str]]  # the words that a link's `written` stands for


class _Inputs(NamedTuple):
    """What the composition kernel reads."""

    graph: Graph
    arcs: TransducerArcs
    spellings: Ragged  # for each word of the batch, the labels to read
    texts: Ragged  # and its bytes
    begins: Bools  # for each state of the batch
    ends: Bools


class _Workspace(NamedTuple):
    """The fixed-size arrays that the composition kernel fills, with the amount of each that is `used`."""

    word_paths: Records
    recent: Ints  # a lossy hash table of word paths, for finding duplicates
    nodes: Records
    newest_at: Ints  # for each state of the batch, the head of its list of nodes
    links: Records
    edges: Longs  # the output trie, as a hash table of (parent, label); a node is its slot
    keys: Longs  # a hash table of nodes, and of (state, unfinished, word) look-ups
    values: Ints  # for each slot: the node, or the start and end of its word paths
    used: Records


def compose_with_transducer(graph: Graph, vocab: Vocab, machine: Transducer, begins: Bools, ends: Bools) -> Composition:
    """Compose the graph with `machine`, for paths from any state marked in `begins` to any marked in `ends`.

    Raises TooLargeError if the machine is so ambiguous that the work exceeds a limit proportional to the input.
    """
    texts = bytes_to_ragged([b""] * FIRST_WORD + [(word + " ").encode() for word in vocab.words])
    inputs = _Inputs(graph, machine.arcs, machine.spell_words(vocab), texts, begins, ends)
    capacity = 1 << (4 * graph.states + 2 * len(graph.label) + len(texts.values)).bit_length()
    while not _compose(inputs, work := _allocate_workspace(graph.states, capacity)):
        if capacity >= max(_MIN_STEP_LIMIT, _STEPS_PER_BYTE * int(texts.lengths[graph.label].sum())):
            raise TooLargeError(
                f"it has too many ways to rewrite its input (over {capacity:,} steps); make it less ambiguous"
            )
        capacity *= 4
    links = work.links[: work.used[0]["links"]]
    links = links[work.nodes["useful"][links["target"]]]
    written, links["written"] = np.unique(links["written"], return_inverse=True)
    phrases = _trace_trie_labels(work.edges, written)
    spelled = _trace_trie_labels(work.edges, phrases.values)
    data = spelled.values.astype(np.uint8).tobytes()
    try:
        words = [data[start:end].decode() for start, end in pairwise(spelled.offsets.tolist())]
    except UnicodeDecodeError as error:
        raise FstmtError(f"it wrote {error.object!r}, which is not UTF-8; does it mix byte and utf8 tokens?") from None
    return Composition(int(work.used[0]["nodes"]), links, [words[a:b] for a, b in pairwise(phrases.offsets.tolist())])


def _allocate_workspace(states: int, capacity: int) -> _Workspace:
    """An empty workspace for `capacity` steps, with a start node and an end node reserved for each lattice state."""
    nodes, used = np.zeros(capacity, _NODE), np.zeros(1, _USED)
    nodes["useful"][states : 2 * states], used["nodes"] = True, 2 * states
    edges, keys = np.full((2, 2 * capacity), VACANT, np.int64)
    recent, newest_at = np.zeros(1 << 12, np.int32), np.full(states, _NONE, np.int32)
    values = np.empty((2 * capacity, 2), np.int32)
    return _Workspace(
        np.empty(capacity, _WORD_PATH), recent, nodes, newest_at, np.empty(capacity, LINK), edges, keys, values, used
    )


def _trace_trie_labels(edges: Longs, nodes: Array) -> Ragged:
    """The labels on the way from the trie's root to each node."""
    rows, steps = np.arange(len(nodes)), []
    lengths = np.zeros(len(nodes), np.int64)
    while len(rows := rows[(below_root := nodes != len(edges))]):
        keys = edges[nodes[below_root]]
        steps.append((rows, keys & 0xFFFFFFFF))
        lengths[rows] += 1
        nodes = keys >> 32
    offsets = lengths_to_offsets(lengths)
    labels = np.empty(offsets[-1], np.int32)
    for back, (rows, found) in enumerate(steps, 1):
        labels[offsets[rows + 1] - back] = found
    return Ragged(offsets, labels)


@kernel
def _compose(inputs: _Inputs, work: _Workspace) -> bool:
    """Expand nodes in topological order, then mark those on complete paths. False if the workspace is too small."""
    graph = inputs.graph
    for lattice_state in range(len(inputs.begins)):
        if inputs.begins[lattice_state]:
            _add_node(work, lattice_state, lattice_state, inputs.arcs.start, get_root(work.edges))
        node = work.newest_at[lattice_state]
        while node != _NONE:
            for arc in range(
                graph.first_arc[lattice_state], graph.first_arc[lattice_state + 1] + inputs.ends[lattice_state]
            ):
                if not _follow_arc(
                    inputs, work, node, lattice_state, arc if arc < graph.first_arc[lattice_state + 1] else NO_ARC
                ):
                    return False
            node = work.nodes[node].next_at_state
    for index in range(work.used[0].links - 1, -1, -1):
        work.nodes[work.links[index].source].useful |= work.nodes[work.links[index].target].useful
    return True


@inline
def _add_node(work: _Workspace, node: int, lattice_state: int, state: int, unfinished: int) -> None:
    """Initialise `node`, and put it on the list of its lattice state."""
    new = work.nodes[node]
    new.state, new.unfinished, new.next_at_state = state, unfinished, work.newest_at[lattice_state]
    work.newest_at[lattice_state] = node


@inline
def _follow_arc(inputs: _Inputs, work: _Workspace, node: int, lattice_state: int, arc: int) -> bool:
    """Link `node` to each node that the lattice arc leads to, or for NO_ARC to the end. False if out of space."""
    used, word = work.used[0], END if arc == NO_ARC else inputs.graph.label[arc]
    key = mix_hash(mix_hash(mix_hash(0, work.nodes[node].state), work.nodes[node].unfinished), word)
    slot = find_slot(work.keys, key)
    if work.keys[slot] == VACANT:
        work.keys[slot], work.values[slot, 0] = key, used.word_paths
        used.keys += 1
        if used.keys >= len(work.links) or not _find_word_paths(inputs, work, work.nodes[node], word):
            return False
        work.values[slot, 1] = used.word_paths
    for index in range(work.values[slot, 0], work.values[slot, 1]):
        if max(used.links, used.nodes, used.keys) >= len(work.links):
            return False
        word_path, link = work.word_paths[index], work.links[used.links]
        link.source, link.origin, link.written, link.cost = node, arc, word_path.written, word_path.cost
        link.target = (
            len(inputs.ends) + lattice_state
            if arc == NO_ARC
            else _find_or_add_node(work, inputs.graph.next_state[arc], word_path)
        )
        used.links += 1
    return True


@inline
def _find_or_add_node(work: _Workspace, lattice_state: int, word_path: Record) -> int:
    """The node for a lattice state and the end of a word path, created if it is new."""
    used, key = work.used[0], mix_hash(mix_hash(mix_hash(1, word_path.state), word_path.unfinished), lattice_state)
    slot = find_slot(work.keys, key)
    if work.keys[slot] == VACANT:
        work.keys[slot], work.values[slot, 0] = key, used.nodes
        _add_node(work, used.nodes, lattice_state, word_path.state, word_path.unfinished)
        used.nodes += 1
        used.keys += 1
    return work.values[slot, 0]


@inline
def _find_word_paths(inputs: _Inputs, work: _Workspace, node: Record, word: int) -> bool:
    """Append each path of the transducer that reads `word` from `node`. False if out of space.

    The search is breadth first, and uses the free end of `word_paths` as its queue.
    """
    arcs, queue, used, labels = inputs.arcs, work.word_paths, work.used[0], get_row(inputs.spellings, word)
    first = head = used.word_paths
    if first + 1 >= len(queue):
        return False
    new, end = queue[first], first + 1
    new.position, new.state, new.cost = 0, node.state, 0
    new.unfinished, new.written = node.unfinished, get_root(work.edges)
    while head < end:
        here = queue[head]
        for advance in range(2 * (here.position < len(labels) and here.cost < np.inf)):
            label = labels[here.position] if advance else EPSILON
            arc = _find_first_arc(arcs, here.state, label)
            while arc < arcs.first_arc[here.state + 1] and arcs.reads[arc] == label:
                copies = arcs.writes[arc] == UNKNOWN
                piece = get_row(inputs.texts, word) if copies else get_row(arcs.pieces, arcs.writes[arc])
                if max(end, used.edges + len(piece)) >= len(queue):
                    return False
                new = queue[end]
                new.position, new.state = here.position + advance, arcs.next_state[arc]
                new.unfinished, new.written, new.cost = here.unfinished, here.written, here.cost + arcs.cost[arc]
                _append_output(work, new, piece)
                end += _recombine_path(work, first, end)
                arc += 1
        head += 1
    for index in range(first, end):
        if queue[index].position == len(labels) and queue[index].cost < np.inf:
            queue[used.word_paths] = queue[index]
            used.word_paths += 1
    return True


@inline
def _find_first_arc(arcs: TransducerArcs, state: int, label: int) -> int:
    """The state's first arc that reads `label` or a higher one."""
    low, high = arcs.first_arc[state], arcs.first_arc[state + 1]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if arcs.reads[middle] < label else (low, middle)
    return low


@inline
def _append_output(work: _Workspace, word_path: Record, piece: Ints) -> None:
    """Add bytes to a path's output. A space completes the unfinished word."""
    for index in range(len(piece)):
        if piece[index] != _SPACE:
            word_path.unfinished = _find_or_add_child(work, word_path.unfinished, piece[index])
        elif word_path.unfinished != get_root(work.edges):
            word_path.written = _find_or_add_child(work, word_path.written, word_path.unfinished)
            word_path.unfinished = get_root(work.edges)


@inline
def _find_or_add_child(work: _Workspace, node: int, label: int) -> int:
    slot = find_slot(work.edges, pair_key(node, label))
    work.used[0].edges += work.edges[slot] == VACANT
    work.edges[slot] = pair_key(node, label)
    return slot


@inline
def _recombine_path(work: _Workspace, first: int, index: int) -> bool:
    """Whether to keep word path `index`: not if an equivalent one since `first` is known to be as cheap.

    A costlier equivalent is disabled by an infinite cost.
    """
    new = work.word_paths[index]
    slot = mix_hash(mix_hash(mix_hash(new.position, new.state), new.unfinished), new.written) & (len(work.recent) - 1)
    if first <= work.recent[slot] < index:
        old = work.word_paths[work.recent[slot]]
        if (old.position, old.state, old.unfinished, old.written) == (
            new.position, new.state, new.unfinished, new.written
        ):  # fmt: skip
            if old.cost <= new.cost:
                return False
            old.cost = np.inf
    work.recent[slot] = index
    return True
