"""The composition of lattices of words with a transducer, which spells each word and gathers the words it writes.

A node of the product is a lattice state, a transducer state and the unfinished word written so far. What the
transducer can do with one word from one state is worked out once for the whole batch.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Ints, Longs, Record, Records
from fstmt.core.errors import FstmtError
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, offsets_of, row_of
from fstmt.core.table import VACANT, mix, pair_key, slot_of
from fstmt.core.trie import root_of
from fstmt.core.vocab import END, EPSILON, FIRST_WORD, UNKNOWN, Vocab
from fstmt.fst.graph import Graph
from fstmt.grammar.transducer import Arcs, Transducer, bytes_as_rows

NO_ARC = _NONE = -1
_SPACE = 32
_ROOM_PER_SYMBOL, _LEAST_LIMIT = 64, 1 << 21  # the budget of steps for a batch

# The transducer part of the way through a word. `unfinished` is a trie node of bytes, `written` one of such nodes.
_READING = np.dtype([("position", "i4"), ("state", "i4"), ("unfinished", "i4"), ("written", "i4"), ("cost", "f4")])
_NODE = np.dtype([("state", "i4"), ("unfinished", "i4"), ("same_place", "i4"), ("useful", "?")], align=True)
LINK = np.dtype([("source", "i4"), ("target", "i4"), ("origin", "i4"), ("written", "i4"), ("cost", "f4")])
_USED = np.dtype([("readings", "i8"), ("nodes", "i8"), ("links", "i8"), ("edges", "i8"), ("keys", "i8")])


class Product(NamedTuple):
    """Only the links on complete paths, in topological order.

    With n lattice states, paths that begin at state s leave node s, and those that end there reach node n + s, by a
    link whose origin is NO_ARC.
    """

    nodes: int
    links: Records
    phrases: list[list[str]]  # the words that a link's `written` stands for


class _Given(NamedTuple):
    graph: Graph
    arcs: Arcs
    spellings: Ragged  # for each word of the batch, the labels to read
    texts: Ragged  # and its bytes
    begins: Bools  # for each state of the batch
    ends: Bools


class _Work(NamedTuple):
    readings: Records
    recent: Ints  # a lossy table of readings, to spot those that have been reached before
    nodes: Records
    newest_at: Ints  # for each state of the batch, the head of its list of nodes
    links: Records
    edges: Longs  # of the trie
    keys: Longs  # a table of nodes, and of the words read from each state
    values: Ints  # for each slot: the node, or the first of the readings and their end
    used: Records


def product(graph: Graph, vocab: Vocab, machine: Transducer, begins: Bools, ends: Bools) -> Product:
    """The paths of `machine` along the graph, from any state marked in `begins` to any marked in `ends`."""
    texts = bytes_as_rows([b""] * FIRST_WORD + [(word + " ").encode() for word in vocab.words])
    given = _Given(graph, machine.arcs, machine.spellings(vocab), texts, begins, ends)
    room = 1 << (4 * graph.states + 2 * len(graph.label) + len(texts.values)).bit_length()
    while not _compose(given, work := _work_for(graph.states, room)):
        if room >= max(_LEAST_LIMIT, _ROOM_PER_SYMBOL * int(texts.lengths[graph.label].sum())):
            raise FstmtError(f"it has too many ways to rewrite its input (over {room:,} steps); make it less ambiguous")
        room *= 4
    links = work.links[: work.used[0]["links"]]
    links = links[work.nodes["useful"][links["target"]]]
    written, links["written"] = np.unique(links["written"], return_inverse=True)
    phrases = _labels_to(work.edges, written)
    spelled = _labels_to(work.edges, phrases.values)
    data = spelled.values.astype(np.uint8).tobytes()
    try:
        words = [data[start:end].decode() for start, end in pairwise(spelled.offsets.tolist())]
    except UnicodeDecodeError as error:
        raise FstmtError(f"it wrote {error.object!r}, which is not UTF-8; does it mix byte and utf8 tokens?") from None
    return Product(int(work.used[0]["nodes"]), links, [words[a:b] for a, b in pairwise(phrases.offsets.tolist())])


def _work_for(states: int, room: int) -> _Work:
    nodes, used = np.zeros(room, _NODE), np.zeros(1, _USED)
    nodes["useful"][states : 2 * states], used["nodes"] = True, 2 * states
    edges, keys = np.full((2, 2 * room), VACANT, np.int64)
    recent, newest_at = np.zeros(1 << 12, np.int32), np.full(states, _NONE, np.int32)
    values = np.empty((2 * room, 2), np.int32)
    return _Work(np.empty(room, _READING), recent, nodes, newest_at, np.empty(room, LINK), edges, keys, values, used)


def _labels_to(edges: Longs, nodes: Array) -> Ragged:
    """The labels on the way from the trie's root to each node."""
    rows, steps = np.arange(len(nodes)), []
    lengths = np.zeros(len(nodes), np.int64)
    while len(rows := rows[(going := nodes != len(edges))]):
        keys = edges[nodes[going]]
        steps.append((rows, keys & 0xFFFFFFFF))
        lengths[rows] += 1
        nodes = keys >> 32
    offsets = offsets_of(lengths)
    labels = np.empty(offsets[-1], np.int32)
    for back, (rows, found) in enumerate(steps, 1):
        labels[offsets[rows + 1] - back] = found
    return Ragged(offsets, labels)


@kernel
def _compose(given: _Given, work: _Work) -> bool:
    """False if there is not room enough."""
    graph = given.graph
    for place in range(len(given.begins)):
        if given.begins[place]:
            _enter(work, place, place, given.arcs.start, root_of(work.edges))
        node = work.newest_at[place]
        while node != _NONE:
            for arc in range(graph.first_arc[place], graph.first_arc[place + 1] + given.ends[place]):
                if not _follow(given, work, node, place, arc if arc < graph.first_arc[place + 1] else NO_ARC):
                    return False
            node = work.nodes[node].same_place
    for index in range(work.used[0].links - 1, -1, -1):
        work.nodes[work.links[index].source].useful |= work.nodes[work.links[index].target].useful
    return True


@inline
def _enter(work: _Work, node: int, place: int, state: int, unfinished: int) -> None:
    new = work.nodes[node]
    new.state, new.unfinished, new.same_place = state, unfinished, work.newest_at[place]
    work.newest_at[place] = node


@inline
def _follow(given: _Given, work: _Work, node: int, place: int, arc: int) -> bool:
    """Link `node` to wherever the lattice's arc can take it; for NO_ARC, to the end."""
    used, word = work.used[0], END if arc == NO_ARC else given.graph.label[arc]
    key = mix(mix(mix(0, work.nodes[node].state), work.nodes[node].unfinished), word)
    known = slot_of(work.keys, key)
    if work.keys[known] == VACANT:
        work.keys[known], work.values[known, 0] = key, used.readings
        used.keys += 1
        if used.keys >= len(work.links) or not _read(given, work, work.nodes[node], word):
            return False
        work.values[known, 1] = used.readings
    for index in range(work.values[known, 0], work.values[known, 1]):
        if max(used.links, used.nodes, used.keys) >= len(work.links):
            return False
        reading, link = work.readings[index], work.links[used.links]
        link.source, link.origin, link.written, link.cost = node, arc, reading.written, reading.cost
        link.target = len(given.ends) + place if arc == NO_ARC else _node_at(work, given.graph.next_state[arc], reading)
        used.links += 1
    return True


@inline
def _node_at(work: _Work, place: int, reading: Record) -> int:
    used, key = work.used[0], mix(mix(mix(1, reading.state), reading.unfinished), place)
    slot = slot_of(work.keys, key)
    if work.keys[slot] == VACANT:
        work.keys[slot], work.values[slot, 0] = key, used.nodes
        _enter(work, used.nodes, place, reading.state, reading.unfinished)
        used.nodes += 1
        used.keys += 1
    return work.values[slot, 0]


@inline
def _read(given: _Given, work: _Work, node: Record, word: int) -> bool:
    """Append a reading for each way to get through the word. The room after them serves as a queue."""
    arcs, queue, used, labels = given.arcs, work.readings, work.used[0], row_of(given.spellings, word)
    first = head = used.readings
    if first + 1 >= len(queue):
        return False
    new, end = queue[first], first + 1
    new.position, new.state, new.cost = 0, node.state, 0
    new.unfinished, new.written = node.unfinished, root_of(work.edges)
    while head < end:
        here = queue[head]
        for advance in range(2 * (here.position < len(labels) and here.cost < np.inf)):
            label = labels[here.position] if advance else EPSILON
            arc = _first_reading(arcs, here.state, label)
            while arc < arcs.first_arc[here.state + 1] and arcs.reads[arc] == label:
                copies = arcs.writes[arc] == UNKNOWN
                piece = row_of(given.texts, word) if copies else row_of(arcs.pieces, arcs.writes[arc])
                if max(end, used.edges + len(piece)) >= len(queue):
                    return False
                new = queue[end]
                new.position, new.state = here.position + advance, arcs.next_state[arc]
                new.unfinished, new.written, new.cost = here.unfinished, here.written, here.cost + arcs.cost[arc]
                _write(work, new, piece)
                end += _is_best_yet(work, first, end)
                arc += 1
        head += 1
    for index in range(first, end):
        if queue[index].position == len(labels) and queue[index].cost < np.inf:
            queue[used.readings] = queue[index]
            used.readings += 1
    return True


@inline
def _first_reading(arcs: Arcs, state: int, label: int) -> int:
    """The state's first arc that reads `label` or a higher one."""
    low, high = arcs.first_arc[state], arcs.first_arc[state + 1]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if arcs.reads[middle] < label else (low, middle)
    return low


@inline
def _write(work: _Work, reading: Record, piece: Ints) -> None:
    for index in range(len(piece)):
        if piece[index] != _SPACE:
            reading.unfinished = _child(work, reading.unfinished, piece[index])
        elif reading.unfinished != root_of(work.edges):
            reading.written = _child(work, reading.written, reading.unfinished)
            reading.unfinished = root_of(work.edges)


@inline
def _child(work: _Work, node: int, label: int) -> int:
    slot = slot_of(work.edges, pair_key(node, label))
    work.used[0].edges += work.edges[slot] == VACANT
    work.edges[slot] = pair_key(node, label)
    return slot


@inline
def _is_best_yet(work: _Work, first: int, index: int) -> bool:
    """Whether no reading from `first` on is known to do the same as this one more cheaply. A dearer one is barred."""
    new = work.readings[index]
    slot = mix(mix(mix(new.position, new.state), new.unfinished), new.written) & (len(work.recent) - 1)
    if first <= work.recent[slot] < index:
        old = work.readings[work.recent[slot]]
        if (old.position, old.state, old.unfinished, old.written) == (
            new.position, new.state, new.unfinished, new.written
        ):  # fmt: skip
            if old.cost <= new.cost:
                return False
            old.cost = np.inf
    work.recent[slot] = index
    return True
