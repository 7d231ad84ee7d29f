"""A priority queue over numbered slots, as a tournament tree (winner tree) in an array of doubles.

Node 1 is the minimum, node n is the lesser of nodes 2n and 2n + 1, and the second half of the array holds the slots. An
entry is a priority with its slot in the low bits. Every update climbs the whole tree, so unlike in a heap there is no
branch to mispredict.
"""

import numpy as np

from fstmt.core.arrays import Doubles, long, unsigned
from fstmt.core.jit import inline

ABSENT = 1e300  # the priority of an empty slot; infinity has no spare bits to hold a slot
_MIN_SLOT_MASK = (1 << 24) - 1  # fixed for small trees, so that near ties break alike whatever the size


@inline
def tree_size(slots: int) -> int:
    """The length of the array for a tree with this many slots."""
    size = 2
    while size < 2 * slots:
        size *= 2
    return size


@inline
def clear_tree(tree: Doubles) -> None:
    """Make every slot empty."""
    for node in range(len(tree)):
        tree[unsigned(node)] = ABSENT


@inline
def set_priority(tree: Doubles, slot: int, priority: float) -> None:
    """Give the slot a new priority. Infinity or NaN empties it."""
    bits = np.float64(priority if priority < ABSENT else ABSENT).view(np.int64) & ~_slot_mask(tree) | slot
    entry, node, one = np.int64(bits).view(np.float64), unsigned(len(tree) // 2 + slot), unsigned(1)
    while node > one:
        tree[node], sibling = entry, tree[node ^ one]
        entry, node = sibling if sibling < entry else entry, node >> one
    tree[1] = entry


@inline
def min_priority(tree: Doubles) -> float:
    """The lowest priority, to about eight digits."""
    return tree[1]


@inline
def min_slot(tree: Doubles) -> int:
    """The slot that has the lowest priority."""
    return long(np.float64(tree[1]).view(np.int64)) & _slot_mask(tree)


@inline
def _slot_mask(tree: Doubles) -> int:
    return _MIN_SLOT_MASK | (len(tree) - 1)
