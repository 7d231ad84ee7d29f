"""Listing what a transducer holds: all its pairs of phrases, if they are few enough, and the words that it reads."""

from itertools import pairwise

import numpy as np

from fstmt.core.arrays import Array, Bools, Longs
from fstmt.core.lines import split_tokens
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets
from fstmt.core.vocab import END, UNKNOWN
from fstmt.grammar.inspection import list_symbols
from fstmt.grammar.tables import PairCosts, Rewrite, merge_rewrites
from fstmt.grammar.transducer import Transducer, TransducerArcs, bytes_to_ragged

_SPARE_STEPS = 2_000_000  # a listing may take so many more steps than the transducer has arcs
_EMPTY: tuple[tuple[str, ...], tuple[str, ...]] = (), ()
_ROUNDING = 2e-3  # OpenFst rounds costs to 1/1024 as it optimises


def list_rewrites(machine: Transducer) -> list[Rewrite] | None:
    """The input, output and cost of each path; or, for the closure of a table, of each of that table's entries.

    None for any other cyclic machine, and for one with far more paths than arcs.
    """
    arcs = machine.arcs
    if (arcs.reads == UNKNOWN).any() or (arcs.writes == UNKNOWN).any():
        return None
    if not (in_cycles := _find_cycles(arcs, np.ones(len(arcs.reads), np.bool_))).any():
        return _list_between(machine, arcs.start, arcs.reads == END, arcs.reads == END)
    # A closure's cycles all pass through the state where most of their arcs meet, or through the next, after a space.
    busiest = int(np.bincount(arcs.next_state[in_cycles]).argmax())
    hubs = [busiest, int(arcs.next_state[arcs.first_arc[busiest]]), arcs.start]
    return next(filter(None, (_list_closure(machine, hub) for hub in dict.fromkeys(hubs))), None)


def _list_closure(machine: Transducer, hub: int) -> list[Rewrite] | None:
    """The loops at `hub`, if the machine accepts just the sequences of those, at the sum of their costs."""
    arcs = machine.arcs
    enters, ends = arcs.next_state == hub, arcs.reads == END
    if _find_cycles(arcs, ~enters).any():
        return None
    loops, last = (_list_between(machine, hub, each, enters | ends) for each in (enters, ends))
    first, direct = (_list_between(machine, arcs.start, each, enters | ends) for each in (enters, ends))
    if loops is None or last is None or first is None or direct is None:
        return None
    if not all(side[-1:] in ("", " ") for each in loops + first for side in each[:2]):  # the hub is inside a word
        return None
    table, whole = merge_rewrites(loops), merge_rewrites(direct)
    before, after = merge_rewrites(first) if hub != arcs.start else {_EMPTY: 0.0}, merge_rewrites(last)
    offsets = [each[_EMPTY] if each.keys() == {_EMPTY} else _find_offset(each, table) for each in (before, after)]
    whole.pop(_EMPTY, None)
    # A single entry avoids the hub if both the way there and the way on read one.
    if whole or (before.keys() != {_EMPTY} and after.keys() != {_EMPTY}):
        offsets.append(abs(_find_offset(whole, table)))
    return loops if abs(sum(offsets[:2])) + sum(offsets[2:]) < _ROUNDING else None


def _find_offset(costs: PairCosts, table: PairCosts) -> float:
    """The amount by which every pair costs more than in the table, or NaN if they differ in any other way."""
    if not costs or costs.keys() != table.keys():
        return np.nan
    differences = np.array([cost - table[pair] for pair, cost in costs.items()])
    return float(differences.mean()) if np.ptp(differences) < _ROUNDING else np.nan


def _list_between(machine: Transducer, state: int, is_last: Bools, stops: Bools) -> list[Rewrite] | None:
    """The paths from a state that end with a last arc, and have no other of the `stops`. None if they are too many."""
    arcs = machine.arcs
    paths, is_complete = _list_paths(arcs, np.array([state]), is_last | ~stops, is_last)
    if not is_complete:
        return None
    costs = np.bincount(paths.owners(), arcs.cost[paths.values], paths.size).tolist()
    try:
        outputs = _decode_rows(paths.mapped(arcs.writes).expanded(arcs.pieces), "strict")
    except UnicodeDecodeError:  # composing will report it, if it is more than a character that is cut at the state
        return None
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
    symbols = bytes_to_ragged(list_symbols(machine))
    return _decode_rows(paths.mapped(machine.arcs.reads).expanded(symbols), "replace")


def _decode_rows(rows: Ragged, errors: str) -> list[str]:
    data = rows.values.astype(np.uint8).tobytes()
    return [data[start:end].decode(errors=errors) for start, end in pairwise(rows.offsets.tolist())]
