"""Any number of runs side by side, as a table and as a plot. The first run is the baseline."""

from collections.abc import Sequence
from pathlib import Path

from fstmt.core.errors import FstmtError
from fstmt.pipeline.reports.comparison import compare_scores
from fstmt.pipeline.reports.page import load_template
from fstmt.pipeline.reports.report import Report, is_report

# By title, and then by run: its score and, against the first run's, the difference, its interval and the p-value.
Columns = dict[str, dict[int, dict[str, float]]]


def score_runs(runs: Sequence[Report], resamples: int = 1000) -> Columns:
    """The held-out score of each run's tuning, and its scores on the first run's test sets."""
    columns: Columns = {}
    for index, run in enumerate(runs):
        if check := run.training.check:
            score = check.tuned if check.passed else check.untuned
            columns.setdefault(f"tuning ({check.metric})", {})[index] = {"score": score}
        for row in compare_scores(runs[0], run, resamples) if any(each.tests for each in runs) else ():
            change = {"difference": row.difference, "low": row.interval[0], "high": row.interval[1], "p": row.p_value}
            column = columns.setdefault(f"{row.test} {row.metric}", {0: {"score": row.first}})
            column.setdefault(index, {"score": row.second} | change)
    return columns


def format_runs(runs: Sequence[Report], scores: Columns) -> list[str]:
    """A row for each run, with its scores."""
    columns = [["run", *(run.model for run in runs)]]
    forms = {0: "-", 1: "{score:.2f}", 5: "{score:.2f} ({difference:+.2f}, p = {p:.3f})"}  # by a cell's size
    for title, column in scores.items():
        cells = (column.get(index, {}) for index in range(len(runs)))
        columns.append([title, *(forms[len(cell)].format(**cell) for cell in cells)])
    widths = [max(map(len, column)) for column in columns]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True)]


def plot_runs(runs: Sequence[Report], scores: Columns, path: Path) -> None:
    """Write an SVG picture with a panel for each column of scores. It replaces only an earlier plot."""
    if path.suffix.lower() != ".svg" or (path.exists() and not is_report(path)):
        raise FstmtError(f"the plot needs a name that ends in .svg, and that no other file has; {path} is not one")
    if not scores:
        raise FstmtError("there are no scores to plot; train with a dev set or a test set")
    path.write_text(load_template("run_table.svg").render(runs=runs, scores=scores), "utf-8")
