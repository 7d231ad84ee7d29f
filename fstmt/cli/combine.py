"""`fstmt combine`."""

from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.options import Encoding, print_lines


def combine(
    systems: Annotated[
        list[Path], typer.Argument(help="Each system's output: a text file, or a folder from translate --lattices.")
    ],
    weight: Annotated[
        list[float] | None, typer.Option(help="A system's share of the vote. Give one for each.", show_default="equal")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="A model whose tokens to use, if it was trained on raw text.")
    ] = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Combine several systems' translations of one text. Where the vote is tied, the first system wins."""
    from fstmt.system.combination import combine_files
    from fstmt.system.system import load

    for lines in combine_files(systems, weight, load(model).model.text if model else None, encoding):
        print_lines(lines)
