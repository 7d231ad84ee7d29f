"""Reading recipes: TOML files that say how to train, and that may extend one another."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fstmt.core.folders import bundled_folder
from fstmt.grammar.locate import resolve_grammar_paths
from fstmt.pipeline.data.datasets import complete_data_sets, resolve_data_paths
from fstmt.pipeline.families.base import Recipe
from fstmt.pipeline.families.choose_family import parse_recipe
from fstmt.pipeline.recipe_errors import Mistake
from fstmt.pipeline.recipe_tables import (
    PATH_SETTINGS,
    Table,
    apply_changes,
    change_paths,
    merge_tables,
    pin_explicit_settings,
    read_toml,
)


def format_recipe(table: Table) -> str:
    """A recipe's table as TOML. Settings that are None are left out, as TOML has no null."""
    import tomli_w

    def drop_nulls(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: drop_nulls(item) for key, item in value.items() if item is not None}
        return list(map(drop_nulls, value)) if isinstance(value, list | tuple) else value

    return tomli_w.dumps(drop_nulls(table))


def list_bundled_recipes() -> dict[str, Path]:
    """The files of the recipes that come with fstmt, by name."""
    return {path.stem: path for path in sorted(bundled_folder("recipes").glob("*.toml"))}


def load_recipe(name: str | Path, changes: Mapping[str, Any] | None = None) -> Recipe:
    """A bundled recipe or a file, with `changes` such as {"search.beam": 3} applied."""
    layers = _read_layers(name, Path(), ())
    table: Table = {}
    given: Table = {}  # what the user's own files set
    for path, layer in layers:
        table = merge_tables(table, layer)
        given = given if path.parent == bundled_folder("recipes").resolve() else merge_tables(given, layer)
    table = merge_tables(table, pin_explicit_settings(apply_changes(given, changes)))
    return parse_recipe(table, changes, [path for path, _ in reversed(layers)])


def _read_layers(name: str | Path, folder: Path, children: tuple[Path, ...]) -> list[tuple[Path, Table]]:
    """The file and the table of each recipe that this one extends, then its own. `children` extend this one."""
    path = list_bundled_recipes().get(str(name), folder / name).resolve()
    if not path.is_file():
        problem = f"{name} is neither a file nor one of the bundled recipes: {', '.join(list_bundled_recipes())}"
        raise Mistake(("extends",), problem).make_error(children[-1:])
    if path in children:
        raise Mistake(("extends",), "the recipe extends itself").make_error([path])
    table = read_toml(path, "a recipe")
    # A recipe with no n-gram models would silently train a poor system, so it extends the default.
    if not isinstance(parent := table.pop("extends", "" if "ngrams" in table else "default"), str):
        raise Mistake(("extends",), "extends must be the name of one recipe, in quotes").make_error([path])
    change_paths(table, PATH_SETTINGS, lambda name: name and str(path.parent / name))
    resolve_grammar_paths(path.parent, table)
    resolve_data_paths(path.parent, table)
    complete_data_sets(table)
    ancestors = _read_layers(parent, path.parent, (*children, path)) if parent else []
    return [*ancestors, (path, table)]
