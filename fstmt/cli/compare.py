"""`fstmt compare`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.options import print_lines

Run = Annotated[Path, typer.Argument(help="A report, or a model that has its report beside it.")]


def compare(
    first: Run,
    second: Run,
    resamples: Annotated[int, typer.Option(min=100, max=1_000_000, help="For the bootstrap.")] = 1000,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Compare two training runs on their test sets, by paired bootstrap."""
    from fstmt.pipeline.reports.comparison import compare_scores, compare_settings
    from fstmt.pipeline.reports.report import read_report

    runs = read_report(first), read_report(second)
    settings, rows = compare_settings(*runs), compare_scores(*runs, resamples)
    if as_json:
        print_lines([json.dumps({"settings": settings, "scores": [row._asdict() for row in rows]}, indent=2)])
        return
    print_lines(f"{key}: {json.dumps(one)} -> {json.dumps(other)}" for key, (one, other) in settings.items())
    width = max(len(f"{row.test} {row.metric}") for row in rows)
    print_lines(
        f"{f'{row.test} {row.metric}':{width}} {row.first:6.2f} -> {row.second:6.2f}  {row.difference:+.2f} "
        f"(95%: {row.interval[0]:+.2f} to {row.interval[1]:+.2f})  p = {row.p_value:.3f}  {row.signature}"
        for row in rows
    )
    if untested := [name for name in runs[0].tests if all(row.test != name for row in rows)]:
        print_lines([f"Not compared, as the second run has no such references: {', '.join(untested)}"])
