"""How runs differ: in their settings, and on the test sets that they share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fstmt.core.errors import FstmtError
from fstmt.metrics.scorers import in_one_form, scorers_for
from fstmt.metrics.significance import paired_bootstrap
from fstmt.pipeline.reports.evaluation import Evaluation
from fstmt.pipeline.reports.report import Report


class Difference(NamedTuple):
    """Two runs' scores by one metric on one test set, with the bootstrap's 95% interval for their difference."""

    test: str
    metric: str
    first: float
    second: float
    difference: float  # the second less the first
    interval: tuple[float, float]
    p_value: float
    signature: str


def compare_settings(*runs: Report) -> dict[str, tuple[Any, ...]]:
    """Every run's value of each setting in which they differ, by its dotted name."""
    tables = [dict(_flatten_table(run.recipe)) | {"pairs kept": run.training.pairs} for run in runs]
    values = {key: tuple(each.get(key) for each in tables) for table in tables for key in table if key != "description"}
    return {key: each for key, each in values.items() if each.count(each[0]) < len(runs)}


def compare_scores(first: Report, second: Report, resamples: int) -> list[Difference]:
    """Compare two runs by paired bootstrap, on each test set that they share.

    Test sets are matched by their references, whatever their names. If several match, the name decides.
    """
    found: list[Difference] = []
    for name, test in first.tests.items():
        same = {key: other for key, other in second.tests.items() if other.references == test.references}
        if name in same or len(same) == 1:
            found += _compare_on_test_set(name, test, same.get(name) or next(iter(same.values())), resamples)
    if not found:
        have = "; ".join(f"{run.model} has {', '.join(run.tests) or 'none'}" for run in (first, second))
        raise FstmtError(f"the runs have no test set with the same references ({have})")
    return found


def _compare_on_test_set(name: str, first: Evaluation, second: Evaluation, resamples: int) -> Iterator[Difference]:
    """Score both outputs again by the metrics of either run, with the first run's tokeniser and casing."""
    one, other, *references = in_one_form([first.translations, second.translations, *first.references])
    if not one or any(len(lines) != len(one) for lines in [other, *references]) or not references:
        raise FstmtError(f"a report is damaged: the translations and references of {name} differ in number")
    for metric in dict.fromkeys([*(first.scoring.metrics or ()), *(second.scoring.metrics or ())]):
        for scorer, statistics in scorers_for(metric, references, first.scoring.tokenize, first.scoring.lowercase):
            baseline, change, interval, p_value = paired_bootstrap(
                scorer.value, statistics(other), statistics(one), resamples
            )
            yield Difference(
                name, scorer.title, baseline, baseline + change, change, interval, p_value, scorer.signature
            )


def _flatten_table(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of a nested table, with its dotted key."""
    for key, value in table.items():
        yield from _flatten_table(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]
