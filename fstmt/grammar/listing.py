"""Listing what a transducer holds: all its pairs of phrases, if they are few enough, and the words that it reads."""

from itertools import pairwise

import numpy as np

from fstmt.core.arrays import Array, Bools, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.lines import split_tokens
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets
from fstmt.core.vocab import END, FIRST_WORD, UNKNOWN
from fstmt.grammar.tables import Rewrite
from fstmt.grammar.transducer import Transducer, TransducerArcs, bytes_to_ragged

_SPARE_STEPS = 2_000_000  # a listing may take so many more steps than the transducer has arcs


def list_rewrites(machine: Transducer) -> list[Rewrite] | None:
    """The input, output and cost of each path. None if there are endlessly many, or far more than there are arcs."""
    arcs, everything = machine.arcs, np.ones(len(machine.arcs.reads), np.bool_)
    if (arcs.reads == UNKNOWN).any() or (arcs.writes == UNKNOWN).any() or _find_cycles(arcs, everything).any():
        return None
    paths, is_complete = _list_paths(arcs, np.array([arcs.start]), everything, arcs.reads == END)
    if not is_complete:
        return None
    costs = np.bincount(paths.owners(), arcs.cost[paths.values], paths.size).tolist()
    try:
        outputs = _decode_rows(paths.mapped(arcs.writes).expanded(arcs.pieces), "strict")
    except UnicodeDecodeError as error:
        raise FstmtError(f"it writes {error.object!r}, which is not UTF-8; does it mix byte and utf8 tokens?") from None
    return list(map(Rewrite, _spell_inputs(machine, paths), outputs, costs))


def list_input_words(machine: Transducer) -> list[str]:
    """The words that the transducer reads, apart from those that need a loop. Of very many, the shortest are given."""
    if machine.tokens == "word":
        return machine.alphabet.words
    arcs = machine.arcs
    ends_word = arcs.reads == machine.alphabet.ids[" "]
    usable = ~_find_cycles(arcs, ~ends_word) & (arcs.reads != END) & (arcs.reads != UNKNOWN)
    paths, _ = _list_paths(arcs, np.unique(np.append(arcs.next_state[ends_word], arcs.start)), usable, ends_word)
    return list(dict.fromkeys(split_tokens("".join(_spell_inputs(machine, paths)))))


def _find_cycles(arcs: TransducerArcs, among: Bools) -> Bools:
    """Those of the marked arcs that lie on a cycle of marked arcs, or between two cycles."""
    states = len(arcs.first_arc) - 1
    source, left = np.repeat(np.arange(states), np.diff(arcs.first_arc)), np.flatnonzero(among)
    while True:
        tails, heads = source[left], arcs.next_state[left]
        is_inner = (np.bincount(tails, minlength=states) > 0) & (np.bincount(heads, minlength=states) > 0)
        if (kept := is_inner[tails] & is_inner[heads]).all():
            return np.bincount(left, minlength=len(among)) > 0
        left = left[kept]


def _list_paths(arcs: TransducerArcs, states: Array, usable: Bools, is_last: Bools) -> tuple[Ragged, bool]:
    """The arcs of each path from the states to a last arc, breadth first, and whether the budget allowed all."""
    budget, going = _SPARE_STEPS + 2 * len(arcs.reads), np.arange(len(states))
    levels: list[tuple[Longs, Longs]] = []  # the paths of each length: their last arcs, and their prefixes' indices
    while len(states):
        first, end = arcs.first_arc[states], arcs.first_arc[states + 1]
        if (budget := budget - int((end - first).sum())) < 0:
            break
        arc, prefix = concatenate_ranges(first, end), np.repeat(going, end - first)
        arc, prefix = arc[usable[arc]], prefix[usable[arc]]
        levels.append((arc, prefix))
        going = np.flatnonzero(~is_last[arc])
        states = arcs.next_state[arc[going]]
    finished = [np.flatnonzero(is_last[arc]) for arc, _ in levels][::-1]
    offsets = lengths_to_offsets(np.repeat(np.arange(len(levels), 0, -1), list(map(len, finished))))
    values, path = np.empty(offsets[-1], np.int32), np.zeros(0, np.int64)
    for position, ending_here in zip(reversed(range(len(levels))), finished, strict=True):
        path, (arc, prefix) = np.append(path, ending_here), levels[position]
        values[offsets[: len(path)] + position], path = arc[path], prefix[path]
    return Ragged(offsets, values), budget >= 0


def _spell_inputs(machine: Transducer, paths: Ragged) -> list[str]:
    """What each path reads, with a space after each word."""
    gap, encoding = " " * (machine.tokens == "word"), "latin-1" if machine.tokens == "byte" else "utf-8"
    symbols = bytes_to_ragged([b""] * FIRST_WORD + [(each + gap).encode(encoding) for each in machine.alphabet.words])
    return _decode_rows(paths.mapped(machine.arcs.reads).expanded(symbols), "replace")


def _decode_rows(rows: Ragged, errors: str) -> list[str]:
    data = rows.values.astype(np.uint8).tobytes()
    return [data[start:end].decode(errors=errors) for start, end in pairwise(rows.offsets.tolist())]
