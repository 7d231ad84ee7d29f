"""`fstmt recipe`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.options import Changes, parse_changes, print_lines
from fstmt.core.errors import FstmtError

app = typer.Typer(no_args_is_help=True, help="List the bundled recipes, see all of one's settings, or start your own.")

_DATA_TEMPLATE = """
# Paths are relative to this file. In place of source and target, pairs names a TSV, CSV, TMX, XLIFF or PO file.
# [data.train]
# source = "train.en"
# target = "train.fr"

# Without a dev set, some training pairs are held out for tuning.
# [data.dev]
# source = "dev.en"
# target = "dev.fr"

# [data.tests.test]
# source = "test.en"
# target = "test.fr"
"""
_SETTINGS_TEMPLATE = """
# `fstmt recipe show` lists every setting. For example:
# [tune]
# iterations = 5"""


@app.command("list")
def list_recipes() -> None:
    """List the bundled recipes."""
    from fstmt.pipeline.recipe import list_bundled_recipes, load_recipe

    width = max(map(len, list_bundled_recipes()))
    print_lines(f"{name:{width}}  {load_recipe(name).description}" for name in list_bundled_recipes())


@app.command()
def show(
    recipe: Annotated[str, typer.Argument(help="A bundled recipe or a TOML file.")], changes: Changes = None
) -> None:
    """Check a recipe, and print it as TOML with all that it inherits and every default."""
    from dataclasses import asdict

    from fstmt.pipeline.recipe import format_recipe, load_recipe

    print_lines([format_recipe(asdict(load_recipe(recipe, parse_changes(changes)))).rstrip()])


@app.command()
def new(
    file: Annotated[Path, typer.Argument(help="The TOML file to write.")],
    extends: Annotated[str, typer.Option(help="The recipe to start from.")] = "default",
) -> None:
    """Write a recipe for you to fill in."""
    import tomli_w

    from fstmt.pipeline.recipe import list_bundled_recipes, load_recipe

    has_data = bool(load_recipe(extends).data.train)
    if os.path.lexists(file):
        raise FstmtError(f"{file} exists already; choose another name")
    parent = extends
    if extends not in list_bundled_recipes():
        parent = os.path.join(os.curdir, os.path.relpath(Path(extends).resolve(), file.resolve().parent))  # noqa: PTH118
    file.parent.mkdir(parents=True, exist_ok=True)
    header = tomli_w.dumps({"extends": parent, "description": file.stem})
    with file.open("x", encoding="utf-8") as output:
        print(header + _DATA_TEMPLATE * (not has_data) + _SETTINGS_TEMPLATE, file=output)
    print_lines([f"Fill in {file}, then run: fstmt train {shlex.quote(str(file))} -o model"])
