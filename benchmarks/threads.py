"""What a second thread gains, by the clock."""

from collections.abc import Iterator

from benchmarks.measure import Row
from benchmarks.tasks import EN_FR, EUROPARL, trained, translated


def rows() -> Iterator[Row]:
    for task in (EN_FR, EUROPARL):
        (model, one), (_, two) = trained(task, "default", afresh=True), trained(task, threads=2, afresh=True)
        yield Row(task.name, "training, speed-up on two threads", one.wall_seconds / two.wall_seconds)
        text, line = (
            task._replace(pairs=29_000).training_file(task.source),
            task._replace(pairs=1).training_file(task.source),
        )
        busy = [
            translated(model, text, threads=threads).wall_seconds - translated(model, line).wall_seconds
            for threads in (1, 2)
        ]
        yield Row(task.name, "translating, speed-up on two threads", busy[0] / busy[1])
