"""Reading many label sequences through machines at once, to hide memory latency.

A walk is one sequence being read in one machine. It spends most of its time waiting for memory, as each row says which
row is needed next. Advancing all walks by one state at a time lets those waits overlap. A mispredicted branch would
undo that, so the loops have almost none, and no address that they write to depends on a row still being loaded.
"""

import numpy as np

from fstmt.core.arrays import Floats, Ints, Record, Records, long, single, unsigned
from fstmt.core.jit import array_at, inline, inline_view, prefetch
from fstmt.fst.machine import NO_STATE, ROW, find_first_probe, probe_rows

# A walk reads `labels[position:end]` in the machine whose rows are at `address`. `result` indexes the output arrays.
WALK = np.dtype(
    [
        ("address", "i8"),
        ("state", "i4"),
        ("row", "u4"),
        ("position", "u4"),
        ("end", "u4"),
        ("result", "u4"),
        ("cost", "f4"),
    ]
)
_BRANCHLESS_PROBES = 3  # few look-ups need more


@inline_view
def _view_rows(walk: Record) -> Records:
    return array_at(walk.address, 1 << 31, ROW)


@inline
def run_walks(walks: Records, count: int, labels: Ints, states: Ints, costs: Floats) -> None:
    """Run the first `count` walks, none of them empty, to their ends, which overwrites `walks`.

    Each walk's last state and total cost go to `states` and `costs` at its `result`. A rejected walk costs infinity.
    """
    while count:
        for index in range(count):
            walk = walks[unsigned(index)]
            walk.row = find_first_probe(_view_rows(walk), walk.state, labels[walk.position])
            prefetch(_view_rows(walk), long(walk.row))
            prefetch(_view_rows(walk), long(walk.row) + _BRANCHLESS_PROBES)
        for index in range(count):
            _advance_walk(walks[unsigned(index)], labels)
        count = _record_and_compact(walks, count, states, costs)


@inline
def _advance_walk(walk: Record, labels: Ints) -> None:
    """Take the arc for the next label, or else the failure arc, which is the state's header."""
    rows, label, row, header = _view_rows(walk), labels[walk.position], unsigned(walk.row), unsigned(walk.state)
    for _ in range(_BRANCHLESS_PROBES):
        row += unsigned(rows[row].label < label)
    row = probe_rows(rows, row, label)
    found = unsigned(rows[row].label == label)
    taken = rows[header + found * (row - header)]
    walk.state, walk.position, walk.cost = taken.next_state, walk.position + found, walk.cost + taken.cost
    prefetch(rows, walk.state)


@inline
def _record_and_compact(walks: Records, count: int, states: Ints, costs: Floats) -> int:
    """Store each walk's state and cost so far. Move the unfinished walks to the front, and return their number."""
    unfinished = unsigned(0)
    for index in range(count):
        walk = walks[unsigned(index)]
        rejected = walk.state == NO_STATE
        states[walk.result], costs[walk.result] = walk.state, single(np.inf) if rejected else walk.cost
        continues = (walk.position < walk.end) & (not rejected)
        walks[unfinished] = walk
        unfinished += unsigned(continues)
    return long(unfinished)
