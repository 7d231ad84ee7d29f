"""Options that several commands share, and their one way of printing."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer

Encoding = Annotated[str, typer.Option(help="The encoding of the input files. Output is always UTF-8.")]
Threads = Annotated[int | None, typer.Option(min=1, show_default="all cores", help="How many threads to use.")]


def print_lines(lines: Iterable[str]) -> None:
    """Write results to standard output now, as whoever reads the pipe may be waiting for them."""
    sys.stdout.buffer.write("".join(line + "\n" for line in lines).encode())
    sys.stdout.buffer.flush()
