"""A priority queue of numbered places, as a knock-out tournament.

Any change replays the same number of rounds, so there is no branch to mispredict, as there is in a heap. An entry is
a priority whose last bits are its place.
"""

import numpy as np

from fstmt.core.arrays import Doubles, long, unsigned
from fstmt.core.jit import inline

ABSENT = 1e300  # the priority of an empty place; infinity has no bits to spare
_PLACE_BITS = (1 << 24) - 1  # at least, so that near ties go the same way whatever the size


@inline
def size_for(places: int) -> int:
    """Node 1 is the winner, node n is the better of 2n and 2n + 1, and the second half holds the places."""
    size = 2
    while size < 2 * places:
        size *= 2
    return size


@inline
def clear(tournament: Doubles) -> None:
    for node in range(len(tournament)):
        tournament[unsigned(node)] = ABSENT


@inline
def enter(tournament: Doubles, place: int, priority: float) -> None:
    """Give the place a new priority."""
    bits = np.float64(priority if priority < ABSENT else ABSENT).view(np.int64) & ~_place_bits(tournament) | place
    entry, node, one = np.int64(bits).view(np.float64), unsigned(len(tournament) // 2 + place), unsigned(1)
    while node > one:
        tournament[node], rival = entry, tournament[node ^ one]
        entry, node = rival if rival < entry else entry, node >> one
    tournament[1] = entry


@inline
def lowest(tournament: Doubles) -> float:
    """The winner's priority, to about eight digits."""
    return tournament[1]


@inline
def winner(tournament: Doubles) -> int:
    return long(np.float64(tournament[1]).view(np.int64)) & _place_bits(tournament)


@inline
def _place_bits(tournament: Doubles) -> int:
    return _PLACE_BITS | (len(tournament) - 1)
