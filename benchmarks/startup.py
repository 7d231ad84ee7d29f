"""How long a user waits before anything happens, beside the earlier release."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.measure import EARLIER, SCRATCH, Row, Run, fstmt, in_turns, write_lines
from benchmarks.tasks import EN_FR, trained, translated

WARM_ROUNDS, COLD_ROUNDS = 11, 3


def rows() -> Iterator[Row]:
    line = write_lines(SCRATCH / "line.txt", ["a dog runs ."])

    def translate_line(earlier: bool) -> Run:
        return translated(trained(EN_FR, earlier=earlier).model, line, earlier=earlier)

    yield from _rows("--help", partial(fstmt, "--help"), WARM_ROUNDS)
    yield from _rows("translating one line", translate_line, WARM_ROUNDS)
    yield from _rows(f"demo from an empty cache, on {os.cpu_count()} cores", _run_first_demo, COLD_ROUNDS)


def _run_first_demo(earlier: bool) -> Run:
    with TemporaryDirectory() as cache, patch.dict(os.environ, FSTMT_CACHE=cache):
        return fstmt("demo", earlier=earlier)


def _rows(task: str, job: Callable[..., Run], rounds: int) -> Iterator[Row]:
    both = in_turns([partial(job, earlier=earlier) for earlier in (False, True)], rounds)
    for measure, field in ("CPU s", "seconds"), ("s by the clock", "wall_seconds"):
        now, before = (median(getattr(each, field) for each in runs) for runs in both)
        yield Row(task, measure, now, EARLIER, before)
