"""`fstmt compare`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.options import print_lines


def compare(
    paths: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Reports, or models with reports beside them.")],
    plot: Annotated[Path | None, typer.Option(metavar="FILE.svg", help="Also draw the scores.")] = None,
    resamples: Annotated[int, typer.Option(min=100, max=1_000_000, help="For the bootstrap.")] = 1000,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Compare training runs with the first of them, by paired bootstrap on their test sets."""
    from fstmt.pipeline.reports.comparison import compare_scores, compare_settings
    from fstmt.pipeline.reports.report import read_report
    from fstmt.pipeline.reports.run_table import format_runs, plot_runs, score_runs

    runs = list(map(read_report, paths))
    if len({run.model for run in runs}) < len(runs):
        runs = [replace(run, model=str(path)) for run, path in zip(runs, paths, strict=True)]
    settings, scores = compare_settings(*runs), score_runs(runs, resamples) if plot or len(runs) != 2 else {}
    if plot:
        plot_runs(runs, scores, plot)
    changes = [f"{key}: {' -> '.join(map(json.dumps, values))}" for key, values in settings.items()]
    if len(runs) != 2:  # two are compared in more detail
        table = {"runs": [run.model for run in runs], "settings": settings, "scores": scores}
        print_lines([json.dumps(table, indent=2)] if as_json else changes + format_runs(runs, scores))
        return
    rows = compare_scores(runs[0], runs[1], resamples)
    if as_json:
        print_lines([json.dumps({"settings": settings, "scores": [row._asdict() for row in rows]}, indent=2)])
        return
    print_lines(changes)
    width = max(len(f"{row.test} {row.metric}") for row in rows)
    print_lines(
        f"{f'{row.test} {row.metric}':{width}} {row.first:6.2f} -> {row.second:6.2f}  {row.difference:+.2f} "
        f"(95%: {row.interval[0]:+.2f} to {row.interval[1]:+.2f})  p = {row.p_value:.3f}  {row.signature}"
        for row in rows
    )
    if untested := [name for name in runs[0].tests if all(row.test != name for row in rows)]:
        print_lines([f"Not compared, as the second run has no such references: {', '.join(untested)}"])
