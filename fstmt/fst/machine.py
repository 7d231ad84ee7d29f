"""Deterministic weighted acceptors with failure arcs: n-gram models, tries and constraints.

A machine is one array of rows. A state is a header row followed by a small hash table of its arcs, so most
transitions touch a single cache line. A state's final cost is its arc labelled END.
"""

from typing import Any, NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Ints, Record, Records, long, unsigned
from fstmt.core.errors import FstmtError
from fstmt.core.invariants import check_indices, check_record, require
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import lengths_to_offsets
from fstmt.fst.machine_arcs import NO_STATE, CompactNgrams, MachineArcs

# In a header, `label` is HEADER plus the size of the state's table, and the other fields are its failure arc.
ROW = np.dtype([("label", np.uint32), ("next_state", np.int32), ("cost", np.float32)])
_HEADER = 1 << 31
_VACANT = _HEADER - 1
_MAX_COST = 1e30  # of an arc that is not infinite
_MAX_LATER_FAILURES = 100  # failure arcs in a row, before one leads to an earlier state
_MAX_UNHASHED_ARCS = 3  # a state with so few arcs lists them, with no hash table


class Fst(NamedTuple):
    """A deterministic weighted acceptor with failure arcs, laid out for fast look-ups.

    A state's id is the index of its header row. State 0 is an n-gram model's empty context.
    """

    rows: Records
    start: int

    def check_invariants(self) -> None:
        rows = self.rows
        require(rows.dtype == ROW and 1 < len(rows) < _HEADER, "rows", "are not those of a machine")
        require(rows["label"][0] >= _HEADER == rows["label"][-1], "rows", "do not begin and end with a header")
        require(0 <= self.start < len(rows) - 1 and rows["label"][self.start] >= _HEADER, "start", "is not a state")
        is_state, is_target = np.zeros((2, len(rows)), np.bool_)
        require(_mark_states(rows, is_state, is_target), "rows", "have a size, a cost or a failure arc that cannot be")
        require(not (is_target > is_state).any(), "rows", "have an arc that leads to no state")

    @staticmethod
    def from_arcs(arcs: MachineArcs) -> "Fst":
        """Build the hash tables. Raises FstmtError if the rows would not fit 31-bit indices."""
        fan_out = np.bincount(arcs.source, minlength=len(arcs.failure_state))
        sizes = np.where(fan_out > _MAX_UNHASHED_ARCS, fan_out + fan_out // 2, 0)
        most_rows = len(fan_out) + int(sizes.sum()) + len(arcs.source) + 1
        if most_rows >= _HEADER:
            raise FstmtError(f"a machine with {len(arcs.source):,} arcs is too large; prune it")
        rows = np.empty(most_rows, ROW)
        used, start = _fill_rows(arcs._replace(start=int(arcs.start)), lengths_to_offsets(fan_out), sizes, rows)
        return Fst(rows[:used], start)

    def shrink(self) -> "CompactNgrams | Fst":
        """The form to pack it in."""
        return CompactNgrams.from_arcs(self.to_arcs()) or self

    @staticmethod
    def expand(compact: CompactNgrams) -> "Fst":
        check_record(compact)
        return Fst.from_arcs(compact.to_arcs())

    def states(self) -> Array:
        """Each state's id, in the order in which `MachineArcs` numbers them."""
        return np.flatnonzero(self.rows["label"][:-1] >= _HEADER)

    def to_arcs(self) -> MachineArcs:
        """The inverse of `from_arcs`."""
        labels = self.rows["label"]
        number = np.append(np.cumsum(labels >= _HEADER) - 1, NO_STATE).astype(np.int32)
        used = np.flatnonzero(labels < _VACANT)
        used = used[np.lexsort((labels[used], number[used]))]
        arcs, headers = self.rows[used], self.rows[self.states()]
        return MachineArcs(
            source=number[used],
            label=arcs["label"].astype(np.int32),
            next_state=number[arcs["next_state"]],
            cost=arcs["cost"].copy(),
            failure_state=number[headers["next_state"]],
            failure_cost=headers["cost"].copy(),
            start=int(number[self.start]),
        )


@inline
def _hash_to_row(state: int, size: int, label: int) -> int:
    """The row where the search for `label` begins."""
    return state + 1 + (((label * 0x9E3779B1) & 0xFFFFFFFF) * size >> 32)


@inline
def find_first_probe(rows: Records, state: int, label: int) -> int:
    """The first row to probe for `label` in the state's hash table."""
    return _hash_to_row(state, rows[np.uint64(state)].label - _HEADER, label)


@inline
def probe_rows(rows: Records, row: int, label: int) -> Any:
    """Linear probing: the first row from `row` on whose label is not below `label`. It is the arc, if there is one."""
    # Arcs were inserted by rising label, so a larger label ends the search. Vacant rows and headers count as larger.
    at = np.uint64(row)
    while rows[at].label < label:
        at += np.uint64(1)
    return at


@inline
def find_arc(rows: Records, state: int, label: int) -> int:
    """The row of the state's own arc for `label`, or 0 if it has none."""
    row = probe_rows(rows, find_first_probe(rows, state, label), label)
    return long(row) if rows[row].label == label else 0


@inline
def follow_label(rows: Records, state: int, label: int) -> tuple[int, np.float32]:
    """Read `label`, following failure arcs as needed. Returns the next state and the cost, infinite if rejected."""
    cost = np.float32(0)
    while True:
        row = find_arc(rows, state, label)
        if row:
            arc = rows[np.uint64(row)]
            return arc.next_state, cost + arc.cost
        header = rows[np.uint64(state)]
        if header.next_state == NO_STATE:
            return np.int32(0), np.float32(np.inf)  # type: ignore[return-value]
        state = header.next_state
        cost += header.cost


def check_labels(**parts: Ints) -> None:
    """Each stored part must hold labels that a machine can be asked for."""
    check_indices(_VACANT, 0, **parts)


@kernel
def _mark_states(rows: Records, is_state: Bools, is_target: Bools) -> bool:
    """Mark the headers, and the rows that arcs lead to. Returns whether all else is in order."""
    last, is_sound = len(rows) - 1, True
    for index in range(last):
        row = rows[unsigned(index)]
        is_header = row.label >= _HEADER
        leads = (row.label < _VACANT) | (is_header & (row.next_state != NO_STATE))
        is_state[unsigned(index)] = is_header
        is_target[min(unsigned(row.next_state * leads), unsigned(last))] = True  # the closing header is no state
        is_sound &= (index + long(row.label) - _HEADER < last) & ((abs(row.cost) < _MAX_COST) | (row.cost == np.inf))
        if is_header & (row.next_state >= index):
            # Any cycle of failure arcs has a first state, from which they never lead to an earlier one.
            state, steps = index, 0
            while index <= state < last and steps < _MAX_LATER_FAILURES:
                state, steps = long(rows[state].next_state), steps + 1
            is_sound &= state < index
    return is_sound


@kernel
def _fill_rows(arcs: MachineArcs, first_arc: Array, sizes: Array, rows: Records) -> tuple[int, int]:
    """Write each state's header and hash table, and a closing header. Returns the rows used and the start state."""
    header_of = np.empty(len(sizes), np.int32)
    used = 0
    for state in range(len(sizes)):
        header = header_of[state] = used
        _set_row(rows[header], _HEADER + sizes[state], arcs.failure_state[state], arcs.failure_cost[state])
        used += 1 + sizes[state]
        for row in range(header + 1, used):
            _set_row(rows[row], _VACANT, NO_STATE, 0.0)
        for arc in range(first_arc[state], first_arc[state + 1]):
            row = _hash_to_row(header, sizes[state], arcs.label[arc])
            while row < used and rows[row].label != _VACANT:
                row += 1
            used = max(used, row + 1)
            _set_row(rows[row], arcs.label[arc], arcs.next_state[arc], arcs.cost[arc])
    _set_row(rows[used], _HEADER, NO_STATE, 0.0)
    for row in range(used):
        if rows[row].next_state != NO_STATE:
            rows[row].next_state = header_of[rows[row].next_state]
    return used + 1, header_of[arcs.start]


@inline
def _set_row(row: Record, label: int, next_state: int, cost: float) -> None:
    row.label, row.next_state, row.cost = label, next_state, cost
