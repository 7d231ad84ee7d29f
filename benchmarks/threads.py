"""What a second thread gains, by the clock. Each time is the best of a few runs, taken in turn."""

from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measure import Row
from benchmarks.tasks import EN_FR, EUROPARL, Task, trained, translated

RUNS = [(EN_FR, 3), (EUROPARL, 2), (EUROPARL._replace(name="europarl-300k en-fr", pairs=300_000), 1)]


def rows() -> Iterator[Row]:
    for task, runs in RUNS:
        yield from _rows(task, runs)


def _rows(task: Task, runs: int) -> Iterator[Row]:
    def training(threads: int) -> float:
        return trained.__wrapped__(task, threads=threads, afresh=True).run.wall_seconds

    one, two = _best_seconds(training, runs)
    yield Row(task.name, "training, speed-up on two threads", one / two)
    model = trained(task).model
    text, line = (task._replace(pairs=pairs).training_file(task.source) for pairs in (29_000, 1))

    def translating(source: Path) -> list[float]:
        return _best_seconds(lambda threads: translated(model, source, threads=threads).wall_seconds, 3)

    one, two = (whole - start for whole, start in zip(translating(text), translating(line), strict=True))
    yield Row(task.name, "translating, speed-up on two threads", one / two)


def _best_seconds(seconds: Callable[[int], float], runs: int) -> list[float]:
    return list(map(min, zip(*([seconds(1), seconds(2)] for _ in range(runs)), strict=True)))
