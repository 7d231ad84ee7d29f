"""`fstmt update`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.options import Encoding
from fstmt.core.errors import FstmtError
from fstmt.core.wording import format_count

log = logging.getLogger(__name__)


def update(
    model: Annotated[Path, typer.Argument(help="A model, which is changed.")],
    pairs: Annotated[
        list[Path] | None, typer.Option(help="A file or folder of corrected translations. May be repeated.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last update.")] = False,
    encoding: Encoding = "utf-8",
    threads: Annotated[int | None, typer.Option(min=1, help="The most threads to use. An update uses one.")] = None,
) -> None:
    """Teach a model some corrected translations, without training it again."""
    from fstmt.system.updates import undo_stored_update, update_stored_model

    if bool(pairs) == undo:
        raise FstmtError("give either --pairs or --undo")
    if pairs:
        count = format_count(update_stored_model(model, pairs, encoding), "pair")
        log.info("%s has learned %s. `fstmt update --undo` takes them back.", model, count)
    else:
        undo_stored_update(model)
        log.info("%s is as it was before its last update.", model)
