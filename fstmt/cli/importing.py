"""`fstmt import`."""

from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.options import Changes, Encoding, parse_changes


def import_moses(
    table: Annotated[str, typer.Argument(help="A Moses phrase table, as text.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model folder to write.")],
    lm: Annotated[list[str], typer.Option(help="An ARPA model of the target language. May be repeated.")],
    changes: Changes = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Make a model of a Moses phrase table and language models."""
    from fstmt.cli.progress import console
    from fstmt.core.storage import check_destination
    from fstmt.pipeline.families import importing

    check_destination(output)
    importing.import_moses(table, lm, parse_changes(changes), encoding).save(output)
    console.print(f"The model is in {output}. Tune its weights with fstmt tune.")
