"""Reading recipes: TOML files that say how to train, checked against the settings type of their family."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from fstmt.core.errors import FstmtError, InputError, advise_on_encoding
from fstmt.core.folders import bundled_folder
from fstmt.core.lines import read_lines
from fstmt.grammar.locate import resolve_grammar_paths
from fstmt.pipeline.data.datasets import with_data_from
from fstmt.pipeline.explicit_settings import disable_size_rules
from fstmt.pipeline.families.base import Recipe
from fstmt.pipeline.families.letters import LetterRecipe
from fstmt.pipeline.families.phrases import PhraseRecipe
from fstmt.pipeline.families.rules import RuleRecipe
from fstmt.pipeline.families.tuples import TupleRecipe
from fstmt.pipeline.families.words import ChannelRecipe
from fstmt.pipeline.recipe_errors import Mistake, described, dotted, line_of, misplaced_booleans

_WORD_FAMILIES = {"tuples": TupleRecipe, "phrases": PhraseRecipe, "hiero": RuleRecipe, "channel": ChannelRecipe}
FAMILIES: list[type[Recipe]] = [*_WORD_FAMILIES.values(), LetterRecipe]
# The settings that name files, outside `data`. NAME stands for each table of its section.
_PATHS = ("domains.NAME.source", "domains.NAME.target", "ngrams.NAME.arpa", "hiero.grammar")

_get_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def record_recipe(recipe: Recipe) -> dict[str, Any]:
    """What a model records: nothing about where files were, which may be private, and differs among machines."""
    table = _get_adapter(type(recipe)).dump_python(recipe, mode="json", exclude={"data", "score"})
    return _change_paths(table, (*_PATHS, "grammars.NAME.file"), lambda path: Path(path).name)


def _change_paths(table: dict[str, Any], settings: Sequence[str], change: Callable[[str], str]) -> dict[str, Any]:
    """Change the named paths of a table in place. It may not have been checked yet."""
    for section, *is_named, key in (setting.split(".") for setting in settings):
        outer = table.get(section)
        for inner in outer.values() if is_named and isinstance(outer, dict) else [outer]:
            if isinstance(inner, dict) and isinstance(inner.get(key), str) and inner[key]:
                inner[key] = change(inner[key])
    return table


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
        table = _merge_tables(table, layer)
        given = given if path.parent == bundled_folder("recipes").resolve() else _merge_tables(given, layer)
    table = _merge_tables(table, disable_size_rules(_with_changes(given, changes)))
    return parse_recipe(table, changes, [path for path, _ in reversed(layers)])


def _with_changes(table: dict[str, Any], changes: Mapping[str, Any] | None) -> dict[str, Any]:
    for key, value in (changes or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        table = _merge_tables(table, value)
    return table


def parse_recipe(table: dict[str, Any], changes: Mapping[str, Any] | None, files: Sequence[Path] = ()) -> Recipe:
    """Check a table as its family's settings. A mistake is reported with its line in the first file to have it."""
    table = _with_changes(table, changes)
    family = _choose_family(table)
    table, mistake = _drop_other_families(table, family)
    try:
        recipe = _get_adapter(family).validate_python(table)
        if (mistake := mistake or next(misplaced_booleans(table, recipe), None)) is None:
            return recipe
    except ValidationError as invalid:
        mistake = described(invalid.errors(), table, family)
    if not any(f"{key}.".startswith(f"{dotted(mistake.keys)}.") for key in changes or ()):
        for path in files:
            if line := line_of(path, mistake.keys):
                raise InputError(path, line, mistake.problem)
    raise FstmtError(mistake.problem)


def _choose_family(table: dict[str, Any]) -> type[Recipe]:
    if isinstance(text := table.get("text"), dict) and text.get("level", "words") != "words":
        return LetterRecipe
    if str(model := table.get("model", "tuples")) not in _WORD_FAMILIES:
        raise FstmtError(f"model cannot be {model!r}: it is one of {', '.join(_WORD_FAMILIES)}")
    return _WORD_FAMILIES[model]


def _drop_other_families(table: dict[str, Any], family: type[Recipe]) -> tuple[dict[str, Any], Mistake | None]:
    """The table without other families' settings. It is a mistake for one of those to differ from its default."""
    own, kept, mistake = {field.name for field in fields(family)}, dict(table), None
    for other in FAMILIES:
        for key in [field.name for field in fields(other) if field.name in kept and field.name not in own]:
            value, default = kept.pop(key), record_recipe(other())[key]
            if value != default and not (isinstance(value, dict) and _merge_tables(default, value) == default):
                problem = (
                    f"{key} is a setting of the {other.family} family, and this recipe is of the {family.family} family"
                )
                mistake = mistake or Mistake((key,), problem)
    return kept, mistake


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
                resolve_grammar_paths(path.parent, _change_paths(table, _PATHS, lambda name: str(path.parent / name))),
            ),
        ),
    ]


def _error_in_extends(path: Path, problem: str) -> InputError:
    return InputError(path, line_of(path, ("extends",)), problem)


def _merge_tables(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = {key for key, value in changes.items() if isinstance(value, dict) and isinstance(base.get(key), dict)}
    return base | changes | {key: _merge_tables(base[key], changes[key]) for key in nested}
