"""What a second thread gains, by the clock. Each time is the best of a few runs, taken in turn."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.measure import SCRATCH, Row, Run, in_turns, write_lines
from benchmarks.tasks import EN_FR, EUROPARL, Task, trained, translated

TRAININGS = [(EN_FR, 3), (EUROPARL, 2), (EUROPARL._replace(name="europarl-300k en-fr", pairs=300_000), 1)]
TRANSLATIONS = [EN_FR._replace(name="multi30k en-fr, 10,000 pairs", pairs=10_000), EUROPARL]
LINES = 29_000  # at most


def rows() -> Iterator[Row]:
    for task, rounds in TRAININGS:
        one, two = _best_seconds(partial(_train, task), rounds)
        yield Row(task.name, "training, speed-up on two threads", one / two)
    yield from map(_translating_row, TRANSLATIONS)


def _train(task: Task, threads: int) -> Run:
    return trained.__wrapped__(task, threads=threads, afresh=True).run


def _translating_row(task: Task) -> Row:
    model, lines = trained(task).model, task.held_out_lines()[:LINES]
    wholes, starts = (
        _best_seconds(partial(translated, model, write_lines(SCRATCH / "held-out.txt", part)), 3)
        for part in (lines, lines[:1])
    )
    one, two = (whole - start for whole, start in zip(wholes, starts, strict=True))
    return Row(task.name, f"translating {len(lines):,} lines, speed-up on two threads", one / two)


def _best_seconds(job: Callable[..., Run], rounds: int) -> list[float]:
    timed = in_turns([partial(job, threads=threads) for threads in (1, 2)], rounds)
    return [min(each.wall_seconds for each in runs) for runs in timed]
