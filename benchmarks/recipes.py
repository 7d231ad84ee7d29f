"""Every recipe for sentences, on the same data."""

from collections.abc import Iterator

from benchmarks.measure import Row
from benchmarks.tasks import EN_FR, TANAKA, speed, trained, translated

# The task, the recipe, and the number of words that takes a second or two to translate.
RUNS = [
    *((EN_FR, recipe, 150_000) for recipe in ("default", "monotone", "reorder", "phrase", "word")),
    (EN_FR, "hiero", 0),
    *((TANAKA, recipe, 30_000) for recipe in ("default", "monotone", "phrase", "word")),
    (TANAKA, "hiero", 0),
]


def rows() -> Iterator[Row]:
    for task, recipe, words in RUNS:
        model, name = trained(task, recipe).model, f"{task.name}, {recipe}"
        yield Row(name, "BLEU", task.bleu(translated(model, task.source_file("test")).output))
        yield Row(name, "source words/s", speed(task, model, words=words))
        yield Row(name, "model, MB on disk", sum(file.stat().st_size for file in model.iterdir()) / 1e6)
