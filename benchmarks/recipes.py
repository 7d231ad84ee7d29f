"""Every recipe for sentences, on the same data."""

from collections.abc import Iterator

from benchmarks.measure import Row, megabytes_on_disk
from benchmarks.speed import compare, fstmt_engine
from benchmarks.tasks import EN_FR, TANAKA, trained

RECIPES = {
    EN_FR: ("default", "monotone", "reorder", "phrase", "word", "hiero"),
    TANAKA: ("default", "monotone", "phrase", "word", "hiero"),
}


def rows() -> Iterator[Row]:
    for task, recipes in RECIPES.items():
        models = {recipe: trained(task, recipe).model for recipe in recipes}
        results = compare(task, {recipe: fstmt_engine(model) for recipe, model in models.items()}, rounds=3)
        for recipe, result in results.items():
            name = f"{task.name}, {recipe}"
            yield Row(name, "BLEU", result.bleu)
            yield Row(name, "source words/s", result.speed, "default", results["default"].speed)
            yield Row(name, "model, MB on disk", megabytes_on_disk(models[recipe]))
