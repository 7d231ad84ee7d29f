"""The child process that fills the kernel cache. It ends when it is done, or when its parent does."""

import gc
import os
import sys
from contextlib import suppress
from threading import Thread

from fstmt.core.compile_ahead import read_common_kernels


def main() -> None:
    """Compile each common kernel that is not cached, and that no other process is compiling."""
    Thread(target=_exit_with_parent, daemon=True).start()
    gc.disable()
    from fstmt.core.kernel_signatures import find_kernel

    for description in read_common_kernels():
        with suppress(Exception):  # whoever needs that kernel will meet the error, and report it
            kernel, arguments = find_kernel(description)
            kernel.fill_cache(arguments)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # the parent writes nothing, and the pipe closes however it ends
    os._exit(0)


if __name__ == "__main__":
    main()
    os._exit(0)  # spares collecting the compiler's garbage
