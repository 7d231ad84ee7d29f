"""`fstmt pack`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

log = logging.getLogger(__name__)


def pack(
    model: Annotated[Path, typer.Argument(help="A model.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write, such as en-fr.fstmt.")],
    small: Annotated[bool, typer.Option("--small", help="Round and compress it, at a little cost in quality.")] = False,
    memory: Annotated[bool, typer.Option("--memory", help="Include its memory, which holds the corpus.")] = False,
) -> None:
    """Write a model as one file, which every command opens."""
    from fstmt.core.overwrite_checks import check_not_input
    from fstmt.system.packed_models import check_pack_destination
    from fstmt.system.system import load

    check_not_input([output], [model])
    check_pack_destination(output)
    load(model, memory).pack(output, small=small, memory=memory)
    log.info("The model is in %s (%.1f MB).", output, output.stat().st_size / 1e6)
