"""Running and timing commands: today's fstmt, an earlier release, and peers."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("FSTMT_DATA") or ROOT.parent / "shared" / "data")
PEER_PYTHON = os.environ.get("FSTMT_PEER_PYTHON", sys.executable)
EARLIER = "6bdd4dd"  # the commit of the release to compare with

_SCRATCH = tempfile.TemporaryDirectory(prefix="fstmt-benchmark-")
SCRATCH = Path(_SCRATCH.name)

T = TypeVar("T")


class Row(NamedTuple):
    """One line of the benchmark's table."""

    task: str
    measure: str
    ours: float
    peer: str = ""
    theirs: float | None = None


class Run(NamedTuple):
    output: str
    seconds: float  # of CPU
    wall_seconds: float
    megabytes: float  # peak resident memory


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
        return Run(output.read().decode(), seconds, wall_seconds, megabytes)


@cache
def python(earlier: bool = False) -> list[str]:
    """The command for a Python that imports this checkout's fstmt, or the earlier release's."""
    root = SCRATCH / EARLIER if earlier else ROOT
    if earlier:
        run("git", "-C", ROOT, "archive", f"--prefix={EARLIER}/", "-o", SCRATCH / "earlier.tar", EARLIER)
        run("tar", "-xf", SCRATCH / "earlier.tar", "-C", SCRATCH)
    compileall.compile_dir(root / "fstmt", quiet=1)  # as installing does
    return ["env", f"PYTHONPATH={root}", sys.executable, "-P"]


def fstmt(*arguments: object, earlier: bool = False) -> Run:
    return run(*python(earlier), "-m", "fstmt", *arguments)


def peer_has(*modules: str) -> bool:
    """Whether the peers' Python can import these. If not, the user is told."""
    names = ", ".join(modules)
    failed = subprocess.run([PEER_PYTHON, "-c", f"import {names}"], capture_output=True, check=False).returncode
    if failed:
        print(f"A peer is left out; name a Python that has {names} in FSTMT_PEER_PYTHON", file=sys.stderr)
    return not failed


def in_turns(jobs: Sequence[Callable[[], T]], rounds: int) -> list[tuple[T, ...]]:
    """Each job's results. They take turns, so that a busy moment slows all alike."""
    return list(zip(*([job() for job in jobs] for _ in range(rounds)), strict=True))


def time_in_turns(
    jobs: Sequence[Callable[[list[T]], object]], warm_up: list[T], inputs: list[T], rounds: int = 4
) -> list[float]:
    """The CPU seconds that each job takes over the inputs, in this process. Each round has its own part of them."""
    for job in jobs:
        job(warm_up)
    parts = (inputs[first::rounds] for first in range(rounds))
    timed = [[cpu_seconds(partial(job, part)) for job in jobs] for part in parts]
    return list(map(sum, zip(*timed, strict=True)))


def cpu_seconds(job: Callable[[], object]) -> float:
    """The job's CPU time, with that of the processes that it waits for."""

    def clock() -> float:
        times = os.times()
        return time.process_time() + times.children_user + times.children_system

    started = clock()
    job()
    return clock() - started


def megabytes_on_disk(path: Path) -> float:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file()) / 1e6


def write_lines(path: Path | str, lines: Iterable[str]) -> Path:
    Path(path).write_text("".join(line + "\n" for line in lines), "utf-8")
    return Path(path)
