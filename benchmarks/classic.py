"""Hierarchical rules and the word-based channel."""

from collections.abc import Iterator

from benchmarks.measure import Row
from benchmarks.tasks import EN_FR, TANAKA, speed, trained, translated


def rows() -> Iterator[Row]:
    for task, recipe, moses, words in (TANAKA, "hiero", 31.8, 10_000), (EN_FR, "word", 59.0, 100_000):
        model, name = trained(task, recipe).model, f"{task.name}, {recipe}"
        score = task.bleu(translated(model, task.source_file("test")).output)
        yield Row(name, "BLEU", score, "phrase-based Moses", moses)
        yield Row(name, "source words/s", speed(task, model, words=words))
