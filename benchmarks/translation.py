"""Translating text, beside Moses."""

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.measure import Row, fstmt
from benchmarks.tasks import EN_DE, EN_FR, EUROPARL, FISHER, SCRATCH, TANAKA, Task, speed, trained, translated


class Moses(NamedTuple):
    bleu: float
    words_per_second: float  # moses2, at a pop limit that costs it about 0.3 BLEU
    training_seconds: float | None = None
    megabytes_on_disk: float | None = None
    megabytes_resident: float | None = None


# Meant to keep Moses's best BLEU, on every task, at twice moses2's speed or more.
NARROW = ("--beam", "3", "--expansions", "6")

RUNS = [
    (EN_FR, "default", Moses(59.0, 8_200, 213, 87)),
    (EN_FR, "monotone", Moses(56.3, 50_000)),
    (EN_DE, "default", Moses(35.9, 44_000, 233, 91)),
    (TANAKA, "default", Moses(31.8, 2_100)),
    (FISHER, "default", Moses(30.6, 14_600)),
    (EUROPARL, "default", Moses(34.6, 4_900, 1_200, 670, 890)),
]


def rows() -> Iterator[Row]:
    _compile_kernels()
    for task, recipe, moses in RUNS:
        yield from _rows(task, recipe, moses)
    scores = [
        EN_FR.bleu(translated(trained(EN_FR, "default", f"tune.seed={seed}").model, EN_FR.source_file("test")).output)
        for seed in range(3)
    ]
    yield Row(EN_FR.name, "BLEU, spread over three tuning seeds", max(scores) - min(scores))


def _compile_kernels() -> None:
    for method in ("statistical", "btg"):
        trained(EN_FR._replace(pairs=500), "default", f"reorder.method={method}", "tune.iterations=1")
    fstmt("demo", "-o", SCRATCH / "demo")


def _rows(task: Task, recipe: str, moses: Moses) -> Iterator[Row]:
    model, training = trained(task, recipe, afresh=True)
    test, name = translated(model, task.source_file("test")), f"{task.name}, {recipe}"
    size = sum(file.stat().st_size for file in model.iterdir()) / 1e6
    yield Row(name, "BLEU", task.bleu(test.output), "Moses", moses.bleu)
    words = 50_000 if task is TANAKA else 300_000
    yield Row(name, "source words/s", speed(task, model, words=words), "moses2", moses.words_per_second)
    yield Row(name, "training and tuning, CPU s", training.seconds, "Moses", moses.training_seconds)
    yield Row(name, "training, MB resident", training.megabytes)
    yield Row(name, "model, MB on disk", size, "Moses", moses.megabytes_on_disk)
    yield Row(name, "translating, MB resident", test.megabytes, "moses2", moses.megabytes_resident)
    name = f"{name}, {' '.join(NARROW)}"
    yield Row(name, "BLEU", task.bleu(translated(model, task.source_file("test"), *NARROW).output), "Moses", moses.bleu)
    yield Row(name, "source words/s", speed(task, model, *NARROW, words=words), "moses2", moses.words_per_second)
