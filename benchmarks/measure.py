"""Timing commands, and scaling the times to the machine on which the peers' figures were taken."""

import lzma
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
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


# A child inherits its parent's peak memory, so a small process starts the command, and reports on it.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1e3, file=sys.stderr)
sys.exit(status != 0)
"""


def run(*command: object) -> Run:
    with tempfile.TemporaryFile() as output:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
        done = subprocess.run(launch, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, check=False)
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr.decode()}")
        seconds, wall_seconds, megabytes = map(float, done.stderr.split()[-3:])
        output.seek(0)
        return Run(output.read().decode(), scaled(seconds), wall_seconds, megabytes)


def fstmt(*arguments: object) -> Run:
    return run(sys.executable, "-m", "fstmt", *arguments)


def time_in_turns(preparations: Sequence[Callable[[], Callable[[], object]]], rounds: int = 5) -> list[float]:
    """The least CPU time of the job that each function prepares. They take turns, so a busy moment slows all alike."""
    least = [float("inf")] * len(preparations)
    for _ in range(rounds):
        for index, prepare in enumerate(preparations):
            job, started = prepare(), time.process_time()
            job()
            least[index] = min(least[index], time.process_time() - started)
    return least
