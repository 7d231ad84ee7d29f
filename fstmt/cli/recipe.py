"""`fstmt recipe`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.options import print_lines
from fstmt.cli.train import Changes
from fstmt.core.errors import FstmtError

app = typer.Typer(no_args_is_help=True, help="List the bundled recipes, see all of one's settings, or start your own.")

_DATA = """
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
_SETTINGS = """
# `fstmt recipe show` lists every setting. For example:
# [tune]
# iterations = 5"""


@app.command("list")
def list_recipes() -> None:
    """List the bundled recipes."""
    from fstmt.pipeline.recipe import bundled_recipes, load_recipe

    width = max(map(len, bundled_recipes()))
    print_lines(f"{name:{width}}  {load_recipe(name).description}" for name in bundled_recipes())


@app.command()
def show(
    recipe: Annotated[str, typer.Argument(help="A bundled recipe or a TOML file.")], changes: Changes = None
) -> None:
    """Check a recipe, and print it as TOML with all that it inherits and every default."""
    from dataclasses import asdict

    import tomli_w

    from fstmt.pipeline.recipe import load_recipe, parse_changes, without_blanks

    print_lines([tomli_w.dumps(without_blanks(asdict(load_recipe(recipe, parse_changes(changes or []))))).rstrip()])


@app.command()
def new(
    file: Annotated[Path, typer.Argument(help="The TOML file to write.")],
    extends: Annotated[str, typer.Option(help="The recipe to start from.")] = "default",
) -> None:
    """Write a recipe for you to fill in."""
    import tomli_w

    from fstmt.pipeline.recipe import bundled_recipes, load_recipe

    has_data = bool(load_recipe(extends).data.train)
    if os.path.lexists(file):
        raise FstmtError(f"{file} exists already; choose another name")
    parent = extends
    if extends not in bundled_recipes():
        parent = os.path.join(os.curdir, os.path.relpath(Path(extends).resolve(), file.resolve().parent))  # noqa: PTH118
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8") as output:
        print(
            tomli_w.dumps({"extends": parent, "description": file.stem}) + _DATA * (not has_data) + _SETTINGS,
            file=output,
        )
    print_lines([f"Fill in {file}, then run: fstmt train {shlex.quote(str(file))} -o model"])
