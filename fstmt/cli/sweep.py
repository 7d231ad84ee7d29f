"""`fstmt train --sweep`: a run for each point of a grid of settings."""

import tomllib
from collections.abc import Collection, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fstmt.cli.options import parse_changes, print_lines
from fstmt.cli.progress import console, show_progress
from fstmt.core.errors import FstmtError
from fstmt.core.parallel import Workers
from fstmt.core.storage import MANIFEST, check_destination
from fstmt.pipeline.cache import StageRunner
from fstmt.pipeline.data.reading import GivenData
from fstmt.pipeline.families.base import Recipe
from fstmt.pipeline.reports.report import ReportFiles
from fstmt.pipeline.reports.run_table import format_runs, plot_runs, score_runs
from fstmt.pipeline.training import run_experiment

MAX_RUNS = 1000


def parse_grid(sweeps: Sequence[str], fixed: Collection[str]) -> dict[str, dict[str, Any]]:
    """The settings at each point of the grid, by the name of its run. With no sweeps, one point has the name ""."""
    axes: dict[str, list[Any]] = {}
    for sweep in sweeps:
        key, _, text = map(str.strip, sweep.partition("="))
        if not key or not all(map(str.strip, text.split(","))):
            raise FstmtError(f"--sweep takes KEY=A,B,C, not {sweep!r}")
        if key in axes or key in fixed:
            raise FstmtError(f"{key} is given twice; list all its values in one --sweep")
        try:  # first as a whole, since a value that is a list has commas of its own
            axes[key] = tomllib.loads(f"values = [{text}]")["values"]
        except tomllib.TOMLDecodeError:
            axes[key] = [parse_changes([f"{key}={value}"])[key] for value in text.split(",")]
    points = [dict(zip(axes, each, strict=True)) for each in islice(product(*axes.values()), MAX_RUNS + 1)]
    if len(points) > MAX_RUNS:
        raise FstmtError(f"a sweep may have at most {MAX_RUNS:,} runs")
    return {quote(",".join(f"{key}={value}" for key, value in each.items()), safe="=,[]"): each for each in points}


def run_sweep(recipes: dict[str, Recipe], given: GivenData, folder: Path, workers: Workers) -> None:
    """Train each recipe into `folder` under its name, and compare them. Every model's place is checked first."""
    models, plot, reports = [folder / name for name in recipes], folder / "sweep.svg", []
    if (folder / MANIFEST).exists():
        raise FstmtError(f"{folder} is a model, but a sweep writes a folder of models; choose another place")
    for model in models:
        check_destination(model)
        ReportFiles.beside_model(model).check_destination(model)
    for number, (model, recipe) in enumerate(zip(models, recipes.values(), strict=True), 1):
        console.print(f"Run {number} of {len(recipes)}: {model}")
        with show_progress() as progress:
            runner = StageRunner(progress, workers)
            reports.append(run_experiment(recipe, given, model, ReportFiles.beside_model(model), runner)[1])
    print_lines(format_runs(reports, scores := score_runs(reports)))
    if scores:
        plot_runs(reports, scores, plot)
    ending = f"The plot is {plot}." if scores else "They have no scores to compare; give a dev set or a test set."
    console.print(f"The models and their reports are in {folder}. {ending}")
