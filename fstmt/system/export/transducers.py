"""Arrays to pynini transducers, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fstmt.core.arrays import Array
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.core.vocab import EPSILON
from fstmt.fst.openfst import import_pynini
from fstmt.fst.openfst_binary import Acceptor, decode_acceptors, encode_acceptor


def acceptor(final_cost: Array, source: Array, next_state: Array, label: Array, cost: Array) -> Any:
    """An acceptor that starts at state 0, from arcs in any order. Those of infinite cost are left out."""
    order = np.argsort(source, kind="stable")
    order = order[cost[order] < np.inf]
    arrays = Acceptor(0, final_cost, source[order], next_state[order], label[order], cost[order], None)
    return import_pynini().Fst.read_from_string(encode_acceptor(arrays)).arcsort()


def transducer(final_cost: Array, source: Array, next_state: Array, reads: Array, writes: Array, cost: Array) -> Any:
    codes, firsts = intern_keys(pair_keys(reads, writes))
    fst = acceptor(final_cost, source, next_state, codes + 1, cost)
    if len(firsts):
        ipairs, opairs = (list(enumerate(side[firsts].tolist(), 1)) for side in (reads, writes))
        fst.relabel_pairs(ipairs, opairs)
    return fst.arcsort()


def only_final(states: int, final: int) -> Array:
    return np.where(np.arange(states) == final, 0, np.inf)


def singles(labels: Array) -> Ragged:
    return Ragged.from_lengths(np.ones(len(labels), np.int64), labels)


def rewrites(reads: Ragged, writes: Ragged, costs: Array | None = None) -> Any:
    """Any sequence of rewrites of row i of `reads`, which is never empty, as row i of `writes`.

    They share a trie as far as their last label, so that a composition meets few dead ends.
    """
    lengths, node, states, arcs = reads.lengths, np.zeros(reads.size, np.int64), 1, []
    for depth in range(lengths.max(initial=0) - 1):
        going = np.flatnonzero(lengths > depth + 1)
        labels = reads.values[reads.offsets[going] + depth]
        branch, firsts = intern_keys(node[going] << 32 | labels)
        nothing = np.zeros(len(firsts), np.int32)
        arcs.append((node[going[firsts]], states + np.arange(len(firsts)), labels[firsts], nothing, nothing))
        node[going] = states + branch
        states += len(firsts)
    # Each rewrite then has a chain of its own, whose first arc reads that last label and bears the cost.
    links = np.maximum(writes.lengths, 1)
    row = np.repeat(np.arange(reads.size), links)
    position = np.arange(len(row)) - lengths_to_offsets(links)[row]
    is_first, inner = position == 0, states + lengths_to_offsets(links - 1)[row] + position
    arcs.append(
        (
            np.where(is_first, node[row], inner - 1),
            np.where(position == links[row] - 1, 0, inner),
            np.where(is_first, reads.values[reads.offsets[row + 1] - 1], EPSILON),
            np.append(writes.values, EPSILON)[np.where(writes.lengths[row] > 0, writes.offsets[row] + position, -1)],
            np.where(is_first, 0 if costs is None else costs[row], 0),
        )
    )
    return transducer(only_final(states + len(row) - reads.size, 0), *map(np.concatenate, zip(*arcs, strict=True)))


def output_side(fst: Any) -> Acceptor:
    import pywrapfst

    # The const layout is read without a loop over states.
    return next(decode_acceptors(pywrapfst.convert(fst, "const").write_to_string()))[1]


def symbol_table(name: str, symbols: Sequence[str]) -> Any:
    table = import_pynini().SymbolTable(name)
    for label, symbol in enumerate(symbols):
        table.add_symbol(symbol, label)
    return table
