"""Converting graphs and machines to and from pynini, which is imported only on first use."""

import shlex
import sys
from types import ModuleType
from typing import Any, Literal

import numpy as np

from fstmt.core.arrays import Array
from fstmt.core.errors import FstmtError
from fstmt.core.hash_table import pair_keys
from fstmt.core.ragged import concatenate_ranges, lengths_to_offsets
from fstmt.core.vocab import END, EPSILON, START, Vocab
from fstmt.fst.build import UnsortedGraph, untangle
from fstmt.fst.graph import Graph
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs
from fstmt.fst.openfst_binary import Acceptor, decode_acceptors, encode_acceptor
from fstmt.fst.paths import nbest, path_labels

FAILURE_SYMBOL = "<phi>"
MAX_EXPANDED_ARCS = 20_000_000
MAX_STRINGS = 10_000
_FIRST_GENERATED_LABEL = 0xF0000  # pynini numbers bracketed symbols such as [noise] from here


def import_pynini() -> ModuleType:
    """The pynini module. Raises FstmtError, saying how to install it, if it is missing."""
    try:
        import pynini
    except ImportError:
        command = shlex.join([sys.executable, "-m", "pip", "install", "--only-binary=pynini", "pynini"])
        raise FstmtError(
            f"this needs pynini; to install it, run `{command}`, or if that finds none for your system and Python, "
            "`conda install -c conda-forge pynini`"
        ) from None
    return pynini


def acceptor_to_pynini(acceptor: Acceptor) -> Any:
    """The acceptor as a `pynini.Fst`, by way of OpenFst's binary format, which is far faster than adding arcs."""
    return import_pynini().Fst.read_from_string(encode_acceptor(acceptor))


def graph_to_acceptor(graph: Graph, costs: Array, symbols: dict[int, str]) -> Acceptor:
    """A graph of one lattice as an acceptor with the given arc costs and symbol table."""
    final_cost = np.append(np.full(graph.states - 1, np.inf), 0)
    return Acceptor(0, final_cost, graph.sources(), graph.next_state, graph.label, costs, symbols)


def graph_from_pynini(fst: Any) -> tuple[Graph, dict[int, str] | None]:
    """The output side of an acyclic FST, with its weights as the only feature, and its symbol table if it has one."""
    ((_, acceptor),) = decode_acceptors(fst.write_to_string())
    return _acceptor_to_graph(acceptor), acceptor.symbols


def relabel_with_vocab(graph: Graph, table: dict[int, str]) -> tuple[Graph, Vocab]:
    """Replace the labels of an OpenFst symbol table by the ids of a new Vocab. <s> and </s> become epsilons."""
    vocab, (labels, label_of) = Vocab(), np.unique(graph.label, return_inverse=True)
    if missing := set(labels.tolist()) - {EPSILON, *table}:
        raise FstmtError(f"the FST's label {min(missing)} is not in the symbol table")
    ids = np.array([vocab.add_symbol(table[label]) if label else EPSILON for label in labels.tolist()], np.int32)
    ids[(ids == START) | (ids == END)] = EPSILON
    return graph._replace(label=ids[label_of]), vocab


def _acceptor_to_graph(acceptor: Acceptor) -> Graph:
    """An acyclic acceptor as a graph of one lattice. Final costs become epsilons into one new final state."""
    if acceptor.start < 0:
        raise FstmtError("the FST is empty: it accepts nothing")
    final = len(acceptor.final_cost)
    cost = np.append(acceptor.cost, acceptor.final_cost)
    if not (cost > -np.inf).all():
        raise FstmtError("the FST has a weight that is NaN or minus infinity")
    source = np.append(acceptor.source, np.arange(final))
    next_state = np.append(acceptor.next_state, np.full(final, final))
    label = np.append(acceptor.label, np.full(final, EPSILON))
    arcs = (column[cost < np.inf] for column in (source, next_state, label, cost[:, None]))
    return untangle(UnsortedGraph(final + 1, np.array([acceptor.start]), np.array([final]), *arcs))[0]


def list_strings(graph: Graph) -> list[tuple[str, float]]:
    """Each string of a lattice over bytes or characters, with its negated cost. More than MAX_STRINGS is an error."""
    paths = nbest(graph, graph.features[:, 0], MAX_STRINGS + 1)
    if len(paths.costs) > MAX_STRINGS:
        raise FstmtError(f"an FST over characters may hold {MAX_STRINGS:,} strings; give it a symbol table of words")
    labels = path_labels(graph, paths)
    rows = labels.filtered((labels.values > 0) & (labels.values < _FIRST_GENERATED_LABEL)).to_lists()
    try:
        strings = [bytes(row).decode() for row in rows]
    except ValueError:
        strings = ["".join(map(chr, row)) for row in rows]
    return list(zip(strings, (-paths.costs).tolist(), strict=True))


def machine_to_pynini(
    machine: Fst, vocab: Vocab | None = None, backoff: Literal["exact", "failure", "epsilon"] = "exact"
) -> Any:
    """A tropical acceptor, sorted by label, whose final costs are the machine's END arcs.

    "exact" gives each state all the arcs that it would reach by backing off. "failure" keeps back-off arcs under the
    label after the last word, for a phi matcher. "epsilon" is compact, but a path may back off when it should not.
    """
    arcs = machine.to_arcs()
    symbols = None if vocab is None else dict(enumerate(vocab.symbols()))
    if backoff == "exact":
        source, label, next_state, cost = _expand_failure_arcs(arcs)
    else:
        failure = EPSILON
        if backoff == "failure":
            failure = max(int(arcs.label.max(initial=END)) + 1, len(symbols or ()))
        if failure and symbols is not None and vocab is not None:
            symbols[failure] = FAILURE_SYMBOL
            while symbols[failure] in vocab:
                symbols[failure] += "'"
        failing = np.flatnonzero(arcs.failure_state != NO_STATE)
        source, label = np.append(arcs.source, failing), np.append(arcs.label, np.full(len(failing), failure))
        next_state = np.append(arcs.next_state, arcs.failure_state[failing])
        cost = np.append(arcs.cost, arcs.failure_cost[failing])
    final_cost = np.full(len(arcs.failure_state), np.inf)
    final_cost[source[label == END]] = cost[label == END]
    order = np.argsort(pair_keys(source, label), kind="stable")
    order = order[(label[order] != END) & (cost[order] < np.inf)]
    columns = (column[order] for column in (source, next_state, label, cost))
    return acceptor_to_pynini(Acceptor(arcs.start, final_cost, *columns, symbols)).arcsort()  # type: ignore[call-arg]


def _expand_failure_arcs(arcs: MachineArcs) -> tuple[Array, Array, Array, Array]:
    """Source, label, next state and cost for each label that a state accepts, at once or after backing off."""
    states = len(arcs.failure_state)
    first_arc = lengths_to_offsets(np.bincount(arcs.source, minlength=states))
    state, ancestor, backoff_cost = np.arange(states), np.arange(states), np.zeros(states)
    found, total = [], 0
    while len(state):
        fan_out = first_arc[ancestor + 1] - first_arc[ancestor]
        if (total := total + int(fan_out.sum())) > MAX_EXPANDED_ARCS:
            raise FstmtError(f"exact back-off needs over {MAX_EXPANDED_ARCS:,} arcs; keep it as failure arcs")
        arc = concatenate_ranges(first_arc[ancestor], first_arc[ancestor + 1])
        found.append((np.repeat(state, fan_out), arc, np.repeat(backoff_cost, fan_out)))
        can_back_off = arcs.failure_state[ancestor] != NO_STATE
        state, backoff_cost = state[can_back_off], (backoff_cost + arcs.failure_cost[ancestor])[can_back_off]
        ancestor = arcs.failure_state[ancestor[can_back_off]]
    source, arc, backoff_cost = map(np.concatenate, zip(*found, strict=True))
    nearest = np.unique(source << 32 | arcs.label[arc], return_index=True)[1]
    arc = arc[nearest]
    return source[nearest], arcs.label[arc], arcs.next_state[arc], backoff_cost[nearest] + arcs.cost[arc]
