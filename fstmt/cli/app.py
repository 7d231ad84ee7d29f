"""The `fstmt` command."""

import gc
import logging
import os
import sys
from contextlib import AbstractContextManager
from copy import copy

import typer

from fstmt.cli import (
    align,
    build,
    cache,
    combine,
    compare,
    demo,
    explain,
    export,
    grammar,
    importing,
    info,
    lattice,
    lm,
    pack,
    recipe,
    score,
    serve,
    train,
    translate,
    tune,
    update,
)
from fstmt.cli.repeats import SingleValueGroup
from fstmt.core import compile_notice
from fstmt.core.errors import FstmtError, is_out_of_memory

_OUT_OF_MEMORY = "error: there is not enough memory; use fewer --threads, a smaller input, or a larger machine"

# Plain help, as importing Rich would double the time that it takes.
app = typer.Typer(
    cls=SingleValueGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(train.train)
app.command()(build.build)
app.command()(tune.tune)
app.command()(update.update)
app.command()(pack.pack)
app.command()(translate.translate)
app.command()(serve.serve)
app.command()(combine.combine)
app.command()(score.score)
app.command()(compare.compare)
app.command()(align.align)
app.command()(info.info)
app.command()(explain.explain)
app.command()(export.export)
app.command("import")(importing.import_moses)
app.command()(grammar.complete)
app.add_typer(grammar.app, name="grammar")
app.add_typer(lm.app, name="lm")
app.add_typer(lattice.app, name="lattice")
app.add_typer(recipe.app, name="recipe")
app.add_typer(cache.app, name="cache")


@app.callback()
def describe_app() -> None:
    """Finite-state translation of text and speech lattices."""


class _StderrHandler(logging.Handler):
    """Prints log messages to standard error, with "warning: " before those of that level or above."""

    def emit(self, record: logging.LogRecord) -> None:
        # Looked up on each call, because progress bars put their own stream there.
        print("warning: " * (record.levelno >= logging.WARNING) + record.getMessage(), file=sys.stderr)


def _narrow_to_command(names: list[str]) -> typer.Typer:
    """The app with only the command that is named, if there is one, as Typer takes time to build each."""
    named = [
        each for each in app.registered_commands if each.callback and (each.name or each.callback.__name__) in names
    ]
    if not named:
        return app
    narrowed = copy(app)
    narrowed.registered_commands, narrowed.registered_groups = named, []
    return narrowed


def _show_status(title: str) -> AbstractContextManager[None]:
    from fstmt.cli.progress import show_status

    return show_status(title)


def main() -> None:
    """Run the command. An error that the user can put right is printed without a traceback."""
    # fstmt runs its own threads; an idle BLAS pool would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many lasting objects, which the collector would scan again and again.
    gc.set_threshold(250_000)
    # A thread wants the GIL only for a moment between kernels, and by default would wait 5 ms for it each time.
    sys.setswitchinterval(0.0005)
    logger = logging.getLogger("fstmt")
    logger.addHandler(_StderrHandler())
    logger.setLevel(logging.INFO)
    if os.isatty(2):
        compile_notice.show_status = _show_status
    try:
        _narrow_to_command(sys.argv[1:2])(prog_name="fstmt")
    except FstmtError as error:
        sys.exit(f"error: {error}")
    except Exception as error:
        if is_out_of_memory(error):
            sys.exit(_OUT_OF_MEMORY)
        if not isinstance(error, OSError):
            raise
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    finally:
        gc.freeze()  # spares the last collection, at exit
