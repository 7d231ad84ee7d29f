"""What each part of the default recipe gives and costs."""

from collections.abc import Iterator

from benchmarks.measure import Row
from benchmarks.speed import measure_model
from benchmarks.tasks import EN_FR, TANAKA, Task, trained

WITHOUT = {
    "reordering": "reorder.method=none",
    "source context": "source_context=false",
    "phrase-sized units": "units.min_counts=[1]",
    "the word n-gram": "ngrams.lm.enabled=false",
    "the tuple n-gram": "ngrams.tuple-lm.enabled=false",
    "the word-class n-gram": "ngrams.class-lm.enabled=false",
    "the tuple-class n-gram": "ngrams.tuple-class-lm.enabled=false",
    "tuning": "tune.iterations=0",
}
WITH = {"skip n-grams": "components.skip-ngrams={}", "alignment templates": "components.alignment-templates={}"}
METHODS = ("window", "ibm", "itg", "patterns", "statistical", "btg")


def rows() -> Iterator[Row]:
    yield from _rows(EN_FR, "everything")
    for part, setting in WITHOUT.items():
        yield from _rows(EN_FR, f"without {part}", setting)
    for part, setting in WITH.items():
        yield from _rows(EN_FR, f"with {part}", setting)
    for task in (EN_FR, TANAKA):
        for method in METHODS:
            yield from _rows(task, f"reordering by {method}", f"reorder.method={method}")


def _rows(task: Task, name: str, *settings: str) -> Iterator[Row]:
    result = measure_model(task, trained(task, "default", *settings).model)
    yield Row(task.name, f"{name}: BLEU", result.bleu)
    yield Row(task.name, f"{name}: source words/s", result.speed)
