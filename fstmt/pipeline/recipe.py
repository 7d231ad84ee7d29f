"""Reading recipes: TOML files that say how to train, and that may extend one another."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fstmt.core.errors import FstmtError, InputError, advise_on_encoding
from fstmt.core.folders import bundled_folder
from fstmt.core.lines import read_lines
from fstmt.grammar.locate import resolve_grammar_paths
from fstmt.pipeline.data.datasets import with_data_from
from fstmt.pipeline.explicit_settings import disable_size_rules
from fstmt.pipeline.families.base import Recipe
from fstmt.pipeline.families.parsing import parse_recipe
from fstmt.pipeline.recipe_errors import line_of
from fstmt.pipeline.recipe_tables import PATH_SETTINGS, apply_changes, change_paths, merge_tables


def without_blanks(value: Any) -> Any:
    """A table as TOML can hold it: that has no null."""
    if isinstance(value, dict):
        return {key: without_blanks(item) for key, item in value.items() if item is not None}
    return list(map(without_blanks, value)) if isinstance(value, list | tuple) else value


def bundled_recipes() -> dict[str, Path]:
    """The files of the recipes that come with fstmt, by name."""
    return {path.stem: path for path in sorted(bundled_folder("recipes").glob("*.toml"))}


def load_recipe(name: str | Path, changes: Mapping[str, Any] | None = None) -> Recipe:
    """A bundled recipe or a file, with `changes` such as {"search.beam": 3} applied."""
    layers = _read_layers(name, Path(), ())
    table: dict[str, Any] = {}
    given: dict[str, Any] = {}
    for path, layer in layers:
        table = merge_tables(table, layer)
        given = given if path.parent == bundled_folder("recipes").resolve() else merge_tables(given, layer)
    table = merge_tables(table, disable_size_rules(apply_changes(given, changes)))
    return parse_recipe(table, changes, [path for path, _ in reversed(layers)])


def parse_changes(assignments: Sequence[str]) -> dict[str, Any]:
    """KEY=VALUE strings as changes. A value is TOML, or else a plain word."""
    changes = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise FstmtError(f"--set takes KEY=VALUE, not {assignment!r}")
        try:
            changes[key.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            changes[key.strip()] = value.strip()
    return changes


def _read_layers(name: str | Path, folder: Path, children: tuple[Path, ...]) -> list[tuple[Path, dict[str, Any]]]:
    """The recipe's table, after those of the recipes that it extends."""
    path = bundled_recipes().get(str(name), folder / name).resolve()
    if not path.is_file():
        problem = f"{name} is neither a file nor one of the bundled recipes: {', '.join(bundled_recipes())}"
        raise _error_in_extends(children[-1], problem) if children else FstmtError(problem)
    if path in children:
        raise _error_in_extends(path, "the recipe extends itself")
    try:
        with advise_on_encoding("a recipe must be saved as UTF-8"):
            table = tomllib.loads("\n".join(read_lines(path)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(path, None, f"this is not valid TOML: {error}") from None
    # With no n-gram models at all, a recipe would train a poor system without a word of complaint.
    if not isinstance(parent := table.pop("extends", "" if "ngrams" in table else "default"), str):
        raise _error_in_extends(path, "extends must be the name of one recipe, in quotes")
    return [
        *(_read_layers(parent, path.parent, (*children, path)) if parent else ()),
        (
            path,
            with_data_from(
                path.parent,
                resolve_grammar_paths(
                    path.parent, change_paths(table, PATH_SETTINGS, lambda name: str(path.parent / name))
                ),
            ),
        ),
    ]


def _error_in_extends(path: Path, problem: str) -> InputError:
    return InputError(path, line_of(path, ("extends",)), problem)
