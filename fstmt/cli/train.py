"""`fstmt train`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.options import ClusterAddress, Columns, Encoding, Languages, Threads, source_and_target

Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe setting, as in search.beam=3.")
]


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
    encoding: Encoding = "utf-8",
    threads: Threads = None,
    cluster: ClusterAddress = None,
) -> None:
    """Train a translation system on parallel text. Data that is not given here comes from the recipe."""
    from fstmt.cli.progress import console, print_report, progress_bars
    from fstmt.core.parallel import open_workers
    from fstmt.pipeline.data.pairs import PairInputs
    from fstmt.pipeline.data.reading import read_data
    from fstmt.pipeline.recipe import load_recipe, parse_changes
    from fstmt.pipeline.reports.report import ReportFiles
    from fstmt.pipeline.training import check_places, run_experiment

    checked = load_recipe(recipe, ({"text.tokenized": True} if tokenized else {}) | parse_changes(changes or []))
    files = ReportFiles.at(report) if report else ReportFiles.beside(output)
    check_places(output, files)
    declared = checked.data.in_folder(folder).with_test(test_source, test_target or [], test_pairs or [], encoding)
    choice = source_and_target(languages, "--languages"), source_and_target(columns, "--columns")
    texts = source, target or [], dev_source, dev_target or [], lm_text or []
    read = partial(
        read_data,
        *texts,
        links,
        encoding,
        PairInputs(pairs or None, dev_pairs or None, *choice, checked.text.level),
        declared,
    )
    with open_workers(threads, cluster) as workers, progress_bars() as progress:
        _, outcome = run_experiment(checked, read, output, files, workers, progress)
    print_report(outcome)
    console.print(f"The model is in {output}. The report is {files.html}, and {files.json.name} beside it.")
