"""What a compiled transducer is made of: whether it only accepts, whether it is a table, and its literal text."""

from collections import Counter, deque
from collections.abc import Iterator

import numpy as np

from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END, EPSILON, UNKNOWN
from fstmt.fst.build import LatticeError, UnsortedGraph, untangle
from fstmt.fst.paths import backward_costs
from fstmt.grammar.transducer import Transducer

_SPARE_RULES = 1000  # a table has about as many rules as arcs at most, while a grammar of numbers has millions
_LITERAL_FAN = 2  # more arcs than this between two states are a class of characters, as in "any letter"


def list_symbols(machine: Transducer) -> list[bytes]:
    """The text that each input label reads, in the form of the output's pieces."""
    suffix, encoding = " " * (machine.tokens == "word"), "latin-1" if machine.tokens == "byte" else "utf-8"
    return [b"", b"", b"", b"", *((symbol + suffix).encode(encoding) for symbol in machine.alphabet.words)]


def _list_pieces(machine: Transducer) -> list[bytes]:
    return [bytes(row) for row in machine.arcs.pieces.to_lists()]


def is_acceptor(machine: Transducer) -> bool:
    """Whether every arc writes what it reads."""
    arcs, symbols, pieces = machine.arcs, list_symbols(machine), _list_pieces(machine)
    inner = arcs.writes != END
    pairs = np.unique(np.column_stack([arcs.reads[inner], arcs.writes[inner]]), axis=0).tolist()
    return all(
        symbols[read] == pieces[written] and (read == UNKNOWN) == (written == UNKNOWN) for read, written in pairs
    )


def without_output(machine: Transducer) -> Transducer:
    """The machine's input side, which writes nothing."""
    arcs = machine.arcs._replace(writes=np.full_like(machine.arcs.writes, EPSILON), pieces=Ragged.from_rows([[]]))
    return machine._replace(arcs=arcs)


def is_table(machine: Transducer) -> bool:
    """Whether the machine has no cycle, and so few paths that it may be a list of rules."""
    arcs, states = machine.arcs, len(machine.arcs.first_arc) - 1
    ends, source = (
        (np.array([arcs.start]), np.array([states - 1])),
        np.repeat(np.arange(states), np.diff(arcs.first_arc)),
    )
    try:
        graph, _ = untangle(
            UnsortedGraph(states, *ends, source, arcs.next_state, arcs.reads, np.zeros((len(source), 0)))
        )
    except LatticeError:
        return False
    log_paths = -backward_costs(graph, np.zeros(len(graph.label)), log_semiring=True)[0]
    return bool(log_paths <= np.log(len(source) + _SPARE_RULES))


def list_literals(machine: Transducer) -> Iterator[str]:
    """The strings that a machine over bytes or characters spells out, as a rule does its words and their context.

    They are the runs of single characters on the shortest way to each state.
    """
    arcs, symbols, first_arc = machine.arcs, list_symbols(machine), machine.arcs.first_arc.tolist()
    reads, next_state = arcs.reads.tolist(), arcs.next_state.tolist()
    seen, queue = {int(arcs.start)}, deque([(int(arcs.start), b"")])
    while queue:
        state, text = queue.popleft()
        leaving = range(first_arc[state], first_arc[state + 1])
        fan, is_continued = Counter(next_state[arc] for arc in leaving), False
        for arc in leaving:
            is_literal = fan[next_state[arc]] <= _LITERAL_FAN and arcs.writes[arc] != END
            if next_state[arc] not in seen:
                seen.add(next_state[arc])
                queue.append((next_state[arc], text + symbols[reads[arc]] if is_literal else b""))
                is_continued |= is_literal
        if text and not is_continued:
            yield text.decode(errors="ignore")
