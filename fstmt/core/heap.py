"""A binary min-heap in an array of records that have a `priority` field."""

from fstmt.core.arrays import Records
from fstmt.core.jit import inline


@inline
def sift_up(heap: Records, size: int) -> int:
    """Add the item just written to `heap[size]`. `heap[size + 1]` is used as scratch. Returns the new size."""
    heap[size + 1] = heap[size]
    hole = size
    while hole > 0 and heap[size + 1].priority < heap[(hole - 1) >> 1].priority:
        heap[hole] = heap[(hole - 1) >> 1]
        hole = (hole - 1) >> 1
    heap[hole] = heap[size + 1]
    return size + 1


@inline
def remove_min(heap: Records, size: int) -> int:
    """Remove `heap[0]`, the item of lowest priority. Returns the new size."""
    size -= 1
    hole, child = 0, 1
    while child < size:
        child += heap[child + 1].priority < heap[child].priority
        if heap[size].priority <= heap[child].priority:
            break
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    heap[hole] = heap[size]
    return size
