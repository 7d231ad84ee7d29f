"""`fstmt train`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.options import (
    Changes,
    ClusterAddress,
    Columns,
    Encoding,
    Languages,
    Threads,
    parse_changes,
    parse_name_pair,
)
from fstmt.core.errors import FstmtError


def train(
    recipe: Annotated[str, typer.Argument(help="A bundled recipe, such as default or monotone, or a TOML file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model folder to write.")],
    source: Annotated[Path | None, typer.Option(help="Source text, a sentence on each line.")] = None,
    target: Annotated[
        list[Path] | None, typer.Option(help="Its translation, line by line. Repeat for several.")
    ] = None,
    dev_source: Annotated[
        Path | None, typer.Option(help="Text or lattices to tune on. By default some pairs are held out.")
    ] = None,
    dev_target: Annotated[list[Path] | None, typer.Option(help="Its translation. Repeat for several.")] = None,
    test_source: Annotated[Path | None, typer.Option(help="Text or lattices to score for the report.")] = None,
    test_target: Annotated[list[Path] | None, typer.Option(help="Its translation. Repeat for several.")] = None,
    pairs: Annotated[
        list[Path] | None,
        typer.Option(help="A TSV, CSV, XLSX, TMX, XLIFF, PO or MO file, or a folder. May be repeated."),
    ] = None,
    dev_pairs: Annotated[
        list[Path] | None, typer.Option(help="Such files to tune on. A source may have several rows.")
    ] = None,
    test_pairs: Annotated[list[Path] | None, typer.Option(help="Such files to score for the report.")] = None,
    languages: Languages = None,
    columns: Columns = None,
    tokenized: Annotated[bool, typer.Option("--tokenized", help="Split on white space, and change nothing.")] = False,
    lm_text: Annotated[list[Path] | None, typer.Option(help="More target-language text. May be repeated.")] = None,
    links: Annotated[Path | None, typer.Option(help="Word links to use instead of aligning: 0-0 1-2 ...")] = None,
    folder: Annotated[
        Path | None, typer.Option("--data", help="A local folder to use in place of the recipe's data.folder.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(show_default="beside the model", help="Where to write the report's .json and .html.")
    ] = None,
    changes: Changes = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B,C", help="Train with each value, into a folder of models. Repeat for a grid."),
    ] = None,
    encoding: Encoding = "utf-8",
    threads: Threads = None,
    cluster: ClusterAddress = None,
) -> None:
    """Train a translation system on parallel text. Data that is not given here comes from the recipe."""
    from fstmt.cli.progress import console, print_report, show_progress
    from fstmt.cli.sweep import parse_grid, run_sweep
    from fstmt.core.parallel import open_workers
    from fstmt.pipeline.cache import StageRunner
    from fstmt.pipeline.data.parallel_text import ParallelText
    from fstmt.pipeline.data.reading import GivenData
    from fstmt.pipeline.recipe import load_recipe
    from fstmt.pipeline.reports.report import ReportFiles
    from fstmt.pipeline.training import run_experiment
    from fstmt.system.model_files import locate_memory

    settings = ({"text.tokenized": True} if tokenized else {}) | parse_changes(changes)
    recipes = {name: load_recipe(recipe, settings | point) for name, point in parse_grid(sweep or [], settings).items()}
    for name, checked in recipes.items() if folder else ():
        if not checked.data.folder:
            raise FstmtError("--data takes the place of the recipe's data.folder, but this recipe has none")
        recipes[name] = replace(checked, data=replace(checked.data, folder=str(folder)))
    options = encoding, parse_name_pair(languages, "--languages"), parse_name_pair(columns, "--columns")
    given = GivenData(
        ParallelText(source, target or [], pairs or None, *options),
        ParallelText(dev_source, dev_target or [], dev_pairs or None, *options),
        ParallelText(test_source, test_target or [], test_pairs or None, *options),
        lm_text or [],
        links,
    )
    if sweep:
        if report:
            raise FstmtError("a sweep puts each report beside its model, so it takes no --report")
        with open_workers(threads, cluster) as workers:
            run_sweep(recipes, given, output, workers)
        return
    files = ReportFiles.from_path(report) if report else ReportFiles.beside_model(output)
    with open_workers(threads, cluster) as workers, show_progress() as progress:
        _, outcome = run_experiment(recipes[""], given, output, files, StageRunner(progress, workers))
    print_report(outcome)
    console.print(f"The model is in {output}. The report is {files.html}, and {files.json.name} beside it.")
    if (memory := locate_memory(output)).exists():
        console.print(f"Its memory, which holds the training text, is {memory}.")
