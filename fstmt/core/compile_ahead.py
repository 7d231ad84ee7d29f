"""Worker processes that compile the common kernels into the disk cache before they are asked for.

Numba compiles under one lock, so threads would not help. Nothing depends on a worker: a process that needs a kernel
compiles it itself, unless it is cached or being compiled.
"""

import atexit
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

COMMON_KERNELS = Path(__file__).with_name("common_kernels.jsonl")
MAX_WORKERS = 3  # one kernel, the decoder, is over a quarter of the work

_cores = 1
_has_started = False


def allow_cores(cores: int) -> None:
    """Let compiling use this many cores, as a job of this process may."""
    global _cores
    _cores = max(_cores, cores)


def read_common_kernels() -> list[Any]:
    """The kernels of training and translating, as `describe_kernel` gives them, in the order for workers to take."""
    return [json.loads(line) for line in COMMON_KERNELS.read_text(encoding="utf-8").splitlines()]


def start_workers(missing_kernel: Any, cache_root: Path) -> None:
    """If the kernel that the cache lacks is a common one, start a worker for each spare core, once in a process."""
    global _has_started
    if _has_started or _cores == 1 or missing_kernel not in read_common_kernels():
        return
    _has_started = True
    from subprocess import DEVNULL, PIPE, Popen

    command = [sys.executable, "-P", "-m", "fstmt.core.compile_worker"]
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "FSTMT_CACHE": str(cache_root), "OPENBLAS_NUM_THREADS": "1"}
    for _ in range(min(_cores - 1, MAX_WORKERS)):
        with suppress(OSError):
            worker = Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env=os.environ | settings)
            Thread(target=_reap, args=[worker], daemon=True).start()
            atexit.register(_stop, worker, os.getpid())


def _stop(worker: Any, parent: int) -> None:
    if os.getpid() == parent:  # a fork inherits this handler, and would wait for ever on the lock that `_reap` holds
        worker.kill()
        worker.wait()


def _reap(worker: Any) -> None:
    with worker.stdin:
        worker.wait()
