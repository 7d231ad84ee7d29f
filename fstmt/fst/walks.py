"""Many walks through machines at once.

One walk spends most of its time waiting for memory, as each row says which row is needed next. Advancing all the
walks by one state at a time lets those waits overlap. A mispredicted branch would undo that, so the loops have
almost none, and where they write never depends on a row that may not have arrived.
"""

import numpy as np

from fstmt.core.arrays import Floats, Ints, Record, Records, long, single, unsigned
from fstmt.core.jit import array_at, inline, prefetch, viewer
from fstmt.fst.machine import NO_STATE, ROW, first_candidate, scan

# A walk reads `labels[position:end]` in the machine whose rows are at `address`. `result` is where it reports.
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
_BLIND_PROBES = 2  # few scans go further


@viewer
def _rows(walk: Record) -> Records:
    return array_at(walk.address, 1 << 31, ROW)


@inline
def finish_walks(walks: Records, count: int, labels: Ints, states: Ints, costs: Floats) -> None:
    """Take the first `count` walks, none of them empty, to their ends. A rejected one costs infinity."""
    while count:
        for index in range(count):
            walk = walks[unsigned(index)]
            walk.row = first_candidate(_rows(walk), walk.state, labels[walk.position])
            prefetch(_rows(walk), long(walk.row))
            prefetch(_rows(walk), long(walk.row) + _BLIND_PROBES)
        for index in range(count):
            _step(walks[unsigned(index)], labels)
        count = _report(walks, count, states, costs)


@inline
def _step(walk: Record, labels: Ints) -> None:
    """Take the arc for the next label, or else the failure arc, which is the state's header."""
    rows, label, row, header = _rows(walk), labels[walk.position], unsigned(walk.row), unsigned(walk.state)
    for _ in range(_BLIND_PROBES):
        row += unsigned(rows[row].label < label)
    row = scan(rows, row, label)
    found = unsigned(rows[row].label == label)
    taken = rows[header + found * (row - header)]
    walk.state, walk.position, walk.cost = taken.next_state, walk.position + found, walk.cost + taken.cost
    prefetch(rows, walk.state)


@inline
def _report(walks: Records, count: int, states: Ints, costs: Floats) -> int:
    """Write down how far each walk has come. Move the unfinished ones to the front, and return their number."""
    unfinished = unsigned(0)
    for index in range(count):
        walk = walks[unsigned(index)]
        rejected = walk.state == NO_STATE
        states[walk.result], costs[walk.result] = walk.state, single(np.inf) if rejected else walk.cost
        goes_on = (walk.position < walk.end) & (not rejected)
        walks[unfinished] = walk
        unfinished += unsigned(goes_on)
    return long(unfinished)
