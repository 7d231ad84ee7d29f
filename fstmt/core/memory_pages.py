"""Controlling which pages of memory are resident, to save memory and avoid page faults."""

import ctypes
import mmap
import sys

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


def release_freed_memory() -> None:
    """Give the system the free pages that glibc holds on to, which large arrays cannot reuse."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def reuse_freed_memory() -> None:
    """Make the allocator keep freed memory, so that each batch does not page-fault its temporary arrays anew.

    glibc returns large blocks to the system unless it has seen a larger one freed: see M_MMAP_THRESHOLD in mallopt(3).
    The block freed here is never touched, so it costs nothing.
    """
    np.empty(_REUSED_BYTES, np.uint8)
