"""Many walks through machines at once.

One walk spends most of its time waiting for memory, as each row says which row is needed next. Advancing all the
walks by one state at a time lets those waits overlap.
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
        unfinished = unsigned(0)
        for index in range(count):
            walk = walks[unsigned(index)]
            rows, label = _rows(walk), labels[walk.position]
            row = scan(rows, walk.row, label)
            found = rows[row].label == label
            taken = rows[row if found else unsigned(walk.state)]  # a header doubles as the failure arc
            state, position = taken.next_state, walk.position + unsigned(found)
            cost = single(np.inf) if state == NO_STATE else walk.cost + taken.cost
            prefetch(rows, state)
            states[walk.result], costs[walk.result] = state, cost
            # Written whether or not it goes on, as a branch here would be mispredicted half of the time.
            goes_on, after = (position < walk.end) & (state != NO_STATE), walks[unfinished]
            after.address, after.end, after.result = walk.address, walk.end, walk.result
            after.state, after.position, after.cost = state, position, cost
            unfinished += unsigned(goes_on)
        count = long(unfinished)
