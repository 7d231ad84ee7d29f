"""Which of a process's memory is resident. Nothing here changes a result."""

import mmap

import numpy as np

from fstmt.core.arrays import Array

_REUSED_BYTES = 16 << 20


def page_out(*arrays: Array) -> None:
    """Give back the memory of those arrays that are mapped from files, and have not been written to."""
    for array in arrays:
        owner: object = array
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if isinstance(owner, mmap.mmap) and hasattr(owner, "madvise"):
            owner.madvise(mmap.MADV_DONTNEED)


def page_in(*arrays: Array) -> None:
    """Map the arrays' pages in one sweep, rather than one fault at a time in the middle of a search."""
    for array in arrays:
        array.reshape(-1).view(np.uint8)[:: mmap.PAGESIZE].max(initial=0)


def reuse_freed_memory() -> None:
    """Spare each block of work from faulting its temporaries in anew.

    glibc hands freed memory back to the system, unless it has seen a larger piece freed: see M_MMAP_THRESHOLD in
    mallopt(3). This piece is never touched, so it costs nothing.
    """
    np.empty(_REUSED_BYTES, np.uint8)
