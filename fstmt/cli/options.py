"""Options that several commands share, and their one way of printing."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from fstmt.formats.declared import UNSTATED_ENCODING


def _mark_if_unstated(context: typer.Context, encoding: str) -> str:
    source = context.get_parameter_source("encoding")
    return UNSTATED_ENCODING if source and source.name == "DEFAULT" else encoding


Encoding = Annotated[
    str, typer.Option(help="The encoding of the input files. Output is always UTF-8.", callback=_mark_if_unstated)
]
Threads = Annotated[int | None, typer.Option(min=1, show_default="all cores", help="How many threads to use.")]
ClusterAddress = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="Share the work among a Dask scheduler's workers.")
]
Languages = Annotated[
    str | None,
    typer.Option(metavar="SOURCE,TARGET", help="The languages, such as en,de. They also choose among the data's."),
]
Columns = Annotated[str | None, typer.Option(metavar="SOURCE,TARGET", help="Which columns, by name or number.")]


def source_and_target(names: str | None, option: str) -> tuple[str, str] | None:
    if names is None:
        return None
    parts = [name.strip() for name in names.split(",")]
    if len(parts) != 2 or not all(parts):
        raise typer.BadParameter("give the source and the target, with a comma between them", param_hint=option)
    return parts[0], parts[1]


def print_lines(lines: Iterable[str]) -> None:
    """Write results to standard output now, as whoever reads the pipe may be waiting for them."""
    sys.stdout.buffer.write("".join(line + "\n" for line in lines).encode())
    sys.stdout.buffer.flush()
