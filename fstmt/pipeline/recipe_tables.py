"""Recipes as plain TOML tables, before they are checked."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

# The settings that name files, outside `data`. NAME stands for each table of its section.
PATH_SETTINGS = ("domains.NAME.source", "domains.NAME.target", "ngrams.NAME.arpa", "hiero.grammar")


def change_paths(table: dict[str, Any], settings: Sequence[str], change: Callable[[str], str]) -> dict[str, Any]:
    """Change the named paths of a table in place. It may not have been checked yet."""
    for section, *is_named, key in (setting.split(".") for setting in settings):
        outer = table.get(section)
        for inner in outer.values() if is_named and isinstance(outer, dict) else [outer]:
            if isinstance(inner, dict) and isinstance(inner.get(key), str) and inner[key]:
                inner[key] = change(inner[key])
    return table


def apply_changes(table: dict[str, Any], changes: Mapping[str, Any] | None) -> dict[str, Any]:
    """The table with changes such as {"search.beam": 3}."""
    for key, value in (changes or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        table = merge_tables(table, value)
    return table


def merge_tables(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, table by table."""
    nested = {key for key, value in changes.items() if isinstance(value, dict) and isinstance(base.get(key), dict)}
    return base | changes | {key: merge_tables(base[key], changes[key]) for key in nested}
