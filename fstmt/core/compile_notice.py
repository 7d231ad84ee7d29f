"""Telling the user that kernels are being compiled."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from itertools import count

# Shows a title for the length of a block. On a terminal, the command puts its progress bar here.
show_status: Callable[[str], AbstractContextManager[object]] = nullcontext

_numbers = count(1)


def announce_compiling(module: str) -> AbstractContextManager[object]:
    """The block in which a kernel of this module is compiled. The first in a process logs one line."""
    number = next(_numbers)
    if number == 1:
        logging.getLogger(__name__).info("Compiling kernels for this machine. This happens once.")
    return show_status(f"Compiling kernel {number} ({module.removeprefix('fstmt.')})")
