"""`fstmt translate`."""

from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.options import Encoding, Threads, print_lines


def translate(
    model: Annotated[Path, typer.Argument(help="A model folder.")],
    inputs: Annotated[list[str] | None, typer.Argument(help="Files to translate.", show_default="stdin")] = None,
    beam: Annotated[float | None, typer.Option(min=0.01, help="The search's width, as a cost.")] = None,
    expansions: Annotated[int | None, typer.Option(min=1, max=10**6, help="Hypotheses to try for each word.")] = None,
    encoding: Encoding = "utf-8",
    threads: Threads = None,
) -> None:
    """Translate text or lattices. Prints a line for each input, in order."""
    from fstmt.core.lines import read_blocks
    from fstmt.core.parallel import parallel_map
    from fstmt.system.translator import load

    system = load(model).with_search(beam, expansions)
    blocks = (block for path in inputs or ["-"] for block in read_blocks(path, encoding, 1 << 14))
    for translations in parallel_map(system.best, blocks, threads):
        print_lines(translations)
