"""`fstmt build`."""

from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.options import Changes, Encoding, parse_changes


def build(
    cascade: Annotated[Path, typer.Argument(metavar="CASCADE.toml", help="A file that names the parts.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model folder to write.")],
    changes: Changes = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Make a model of your own transducers, tables and language models, with no training."""
    from fstmt.cli.progress import console
    from fstmt.pipeline.families.parts import building

    building.build(cascade, output, settings=parse_changes(changes), encoding=encoding)
    console.print(f"The model is in {output}. Tune its weights with fstmt tune.")
