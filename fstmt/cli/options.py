"""Options that several commands share, their parsing, and printing to standard output."""

import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

from fstmt.core.errors import FstmtError
from fstmt.formats.declared import UNSTATED_ENCODING


def _mark_if_unstated(context: typer.Context, encoding: str) -> str:
    """Mark the default encoding as unstated, so that a file may declare its own."""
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
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe setting, as in search.beam=3.")
]


def parse_changes(assignments: Sequence[str] | None) -> dict[str, Any]:
    """Parse the KEY=VALUE strings of `--set`. A value that is not TOML is a string, and a key takes one value."""
    import tomllib

    texts, changes = dict[str, str](), {}
    for assignment in assignments or ():
        key, equals, text = map(str.strip, assignment.partition("="))
        if not equals:
            raise FstmtError(f"--set takes KEY=VALUE, not {assignment!r}")
        if texts.setdefault(key, text) != text:
            problem = f"{key} takes one value, but was given {texts[key]} and {text}"
            raise typer.BadParameter(problem, param_hint="--set")
        try:
            changes[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            changes[key] = text
    return changes


def parse_name_pair(names: str | None, option: str) -> tuple[str, str] | None:
    """Parse the SOURCE,TARGET value of an option, if it was given."""
    if names is None:
        return None
    parts = [name.strip() for name in names.split(",")]
    if len(parts) != 2 or not all(parts):
        raise typer.BadParameter("give the source and the target, with a comma between them", param_hint=option)
    return parts[0], parts[1]


def print_lines(lines: Iterable[str]) -> None:
    """Write lines to standard output as UTF-8, and flush, as the reader of a pipe may be waiting for them."""
    sys.stdout.buffer.write("".join(line + "\n" for line in lines).encode())
    sys.stdout.buffer.flush()
