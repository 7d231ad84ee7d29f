"""Which of a process's memory is resident."""

import mmap

import numpy as np

from fstmt.core.arrays import Array

_REUSED_BYTES = 16 << 20


def page_out(*arrays: Array) -> None:
    """Give back the memory of those arrays that were mapped from files. What was written to them since is lost."""
    for array in arrays:
        while isinstance(array.base, np.ndarray):
            array = array.base
        if isinstance(array, np.memmap) and (advise := getattr(array.base, "madvise", None)):  # Windows has none
            advise(mmap.MADV_DONTNEED)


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
