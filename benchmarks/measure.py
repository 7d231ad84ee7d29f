"""Timing commands, and scaling the times to the machine on which the peers' figures were taken."""

import lzma
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

DATA = Path(os.environ.get("FSTMT_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")
REFERENCE_YARDSTICK = 1.36


class Row(NamedTuple):
    """One line of the benchmark's table."""

    task: str
    measure: str
    ours: float
    peer: str = ""
    theirs: float | None = None


class Run(NamedTuple):
    output: str
    seconds: float  # of CPU, scaled to the reference machine
    wall_seconds: float
    megabytes: float  # peak resident memory


@cache
def yardstick() -> float:
    """The CPU seconds that this machine needs for a fixed, memory-bound job."""
    text = (DATA / "multi30k/train.en").read_bytes()

    def once() -> float:
        started = time.process_time()
        lzma.compress(text)
        return time.process_time() - started

    return min(once() for _ in range(5))


def scaled(seconds: float) -> float:
    return seconds * REFERENCE_YARDSTICK / yardstick()


def run(*command: object) -> Run:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as messages:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        wall_seconds = time.perf_counter() - started
        output.seek(0)
        messages.seek(0)
        if status:
            raise RuntimeError(f"{command} failed:\n{messages.read().decode()}")
        return Run(output.read().decode(), scaled(usage.ru_utime + usage.ru_stime), wall_seconds, usage.ru_maxrss / 1e3)


def fstmt(*arguments: object) -> Run:
    return run(sys.executable, "-m", "fstmt", *arguments)
