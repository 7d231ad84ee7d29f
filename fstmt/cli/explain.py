"""`fstmt explain`."""

import sys
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.options import Columns, Encoding, Languages, parse_name_pair, print_lines
from fstmt.core.errors import FstmtError
from fstmt.core.overwrite_checks import check_not_input, is_nonempty_file


def explain(
    model: Annotated[Path, typer.Argument(help="A model folder.")],
    sentence: Annotated[str, typer.Argument(help="The sentence to translate and explain.")],
    want: Annotated[str | None, typer.Option(help="A translation that you expected: say why it did not win.")] = None,
    html: Annotated[Path | None, typer.Option(help="Also write a page, with drawings, to this file.")] = None,
    source: Annotated[Path | None, typer.Option(help="Source text, a sentence on each line.")] = None,
    target: Annotated[Path | None, typer.Option(help="Its translation, line by line.")] = None,
    pairs: Annotated[
        list[Path] | None, typer.Option(help="Both in a file or folder, as for train. May be repeated.")
    ] = None,
    languages: Languages = None,
    columns: Columns = None,
    beam: Annotated[float | None, typer.Option(min=0.01, max=1e4, help="As for translate.")] = None,
    expansions: Annotated[int | None, typer.Option(min=1, max=10**6, help="As for translate.")] = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Show why a sentence is translated as it is."""
    from rich.console import Console

    from fstmt.core.lines import read_parallel
    from fstmt.formats.collection import join_pairs, read_collection
    from fstmt.formats.pairs import PairReader
    from fstmt.system.explain import explanation
    from fstmt.system.explain.evidence import Example
    from fstmt.system.explain.page import is_explanation, to_html
    from fstmt.system.explain.terminal import print_explanation
    from fstmt.system.system import load

    if (source is None) != (target is None) or (source and pairs):
        raise FstmtError("give the training data as --source and --target, or else as --pairs")
    check_not_input([html] if html else [], [source, target, *(pairs or [])])
    if html and is_nonempty_file(html) and not is_explanation(html):
        raise FstmtError(f"{html} exists and is not an explanation; it will not be overwritten")
    system, corpus = load(model), None
    if pairs:
        chosen = parse_name_pair(languages, "--languages")
        reader = PairReader(encoding, chosen or system.languages, parse_name_pair(columns, "--columns"), bool(chosen))
        read = join_pairs(read_collection(pairs, reader))
        corpus = map(Example, read.lines, read.source, read.target)
    elif source and target:
        corpus = map(Example, count(1), *read_parallel([source, target], encoding))
    found = explanation.explain(system.with_search(beam, expansions).model, sentence, want, corpus)
    if html:
        html.write_bytes(to_html(found).encode())
    console = Console(width=None if sys.stdout.isatty() else 120)
    with console.capture() as text:
        print_explanation(found, console)
    print_lines(line.rstrip(" ") for line in text.get().removesuffix("\n").split("\n"))
