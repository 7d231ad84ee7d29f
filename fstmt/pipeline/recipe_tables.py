"""Recipes as plain TOML tables. These have not been checked, so any value may be of the wrong type."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fstmt.core.errors import InputError, advise_on_encoding
from fstmt.core.lines import read_lines

Table = dict[str, Any]

ANY_NAME = "NAME"  # in a dotted key, stands for every table of a section
PATH_SETTINGS = ("domains.NAME.source", "domains.NAME.target", "ngrams.NAME.arpa", "hiero.grammar")  # outside `data`
_MAX_CORPUS_WORDS = 2**31 - 1


def read_toml(path: Path, what: str) -> Table:
    """The table in a file. `what` says in errors what the file is, such as "a recipe"."""
    try:
        with advise_on_encoding(f"{what} must be saved as UTF-8"):
            return tomllib.loads("\n".join(read_lines(path)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(path, None, f"this is not valid TOML: {error}") from None


def find_tables(table: Table, section: str) -> list[Table]:
    """The tables at a dotted key such as "data.tests.NAME". A list of tables gives each of them."""
    tables = [table]
    for key in section.split("."):
        values = [value for each in tables for name, value in each.items() if key in (name, ANY_NAME)]
        items = [item for value in values for item in (value if isinstance(value, list) else [value])]
        tables = [item for item in items if isinstance(item, dict)]
    return tables


def change_paths(table: Table, settings: Sequence[str], change: Callable[[str], str]) -> None:
    """Apply `change`, in place, to the path or the list of paths that each of the dotted `settings` holds."""

    def change_value(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(change_value, value))
        return change(value) if isinstance(value, str) else value

    for section, _, key in (setting.rpartition(".") for setting in settings):
        for inner in find_tables(table, section):
            if key in inner:
                inner[key] = change_value(inner[key])


def apply_changes(table: Table, changes: Mapping[str, Any] | None) -> Table:
    """A copy of the table with changes such as {"search.beam": 3}."""
    for key, value in (changes or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        table = merge_tables(table, value)
    return table


def merge_tables(base: Table, changes: Table) -> Table:
    """A copy of `base` with the values of `changes`. Tables that both have are merged recursively."""
    nested = {key for key, value in changes.items() if isinstance(value, dict) and isinstance(base.get(key), dict)}
    return base | changes | {key: merge_tables(base[key], changes[key]) for key in nested}


def pin_explicit_settings(given: Table) -> Table:
    """A table that keeps the user's `min_counts` and `cutoffs` from being adapted to the corpus.

    It switches off the size threshold of each such setting, unless `given` sets the threshold too.
    """

    def sets_alone(section: Any, setting: str, threshold: str) -> bool:
        return isinstance(section, dict) and setting in section and threshold not in section

    table: Table = {}
    if isinstance(units := given.get("units"), dict) and "min_counts" in units:
        pinned = {"repeated_above": _MAX_CORPUS_WORDS, "distant_min_counts": units["min_counts"]}
        table["units"] = {key: value for key, value in pinned.items() if key not in units}
    if isinstance(ngrams := given.get("ngrams"), dict):
        names = [name for name, model in ngrams.items() if sets_alone(model, "cutoffs", "cutoffs_above")]
        table["ngrams"] = {name: {"cutoffs_above": 0} for name in names}
    return table
