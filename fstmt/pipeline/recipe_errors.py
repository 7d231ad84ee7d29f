"""Saying what is wrong with a recipe, and on which line."""

import difflib
import tomllib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import read_lines
from fstmt.pipeline.recipe_tables import ANY_NAME

Keys = tuple[str | int, ...]  # the keys and list indices that lead to a value


class Mistake(NamedTuple):
    """What is wrong in a recipe, and the keys of the value at fault."""

    keys: Keys
    problem: str

    def make_error(self, files: Sequence[Path], changed: Iterable[str] = ()) -> FstmtError:
        """An error at the line of the first file that sets the value, unless one of the `changed` keys overrides it."""
        if not any(f"{key}.".startswith(f"{_join_keys(self.keys)}.") for key in changed):
            for path in files:
                if line := _find_line(path, self.keys):
                    return InputError(path, line, self.problem)
        return FstmtError(self.problem)


def _join_keys(keys: Keys) -> str:
    """The name of a setting, such as "data.train.first". List indices are left out."""
    return ".".join(key for key in keys if isinstance(key, str))


def list_settings(hint: Any, section: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The keys of every setting and table that a type allows, with NAME for a key that the user chooses."""
    if is_dataclass(hint):
        hints = get_type_hints(hint)
        for field in fields(hint):
            yield (*section, field.name)
            yield from list_settings(hints[field.name], (*section, field.name))
    else:
        for inner in get_args(hint):
            yield from list_settings(inner, (*section, ANY_NAME) if get_origin(hint) is dict else section)


def describe_validation_error(errors: Sequence[Mapping[str, Any]], table: dict[str, Any], schema: type) -> Mistake:
    """Word one of pydantic's errors in a recipe's terms. An unknown key is preferred, as it may cause others."""
    error = min(errors, key=lambda error: (error["type"] != "unexpected_keyword_argument", "[key]" not in error["loc"]))
    keys = _keep_existing_keys(table, error["loc"])
    name = _join_keys(keys)
    if error["type"] == "unexpected_keyword_argument":
        return Mistake(keys, f"there is no setting {name}; the nearest is {_suggest_setting(keys, schema)}")
    if error["type"] == "value_error":
        return Mistake(keys, f"{name} {error['ctx']['error']}")
    expected = {"dataclass_type": "table", "dict_type": "table", "tuple_type": "list"}.get(error["type"])
    reason = f"it must be a {expected}" if expected else error["msg"][0].lower() + error["msg"][1:]
    return Mistake(keys, f"{name} cannot be {error['input']!r}: {reason}")


def find_misplaced_booleans(given: Any, checked: Any, keys: Keys = ()) -> Iterator[Mistake]:
    """The booleans in a table that validation has turned into numbers.

    Pydantic's strict mode would refuse them, but it would refuse tables for dataclasses and lists for tuples too.
    """
    if isinstance(given, bool) and not isinstance(checked, bool):
        yield Mistake(keys, f"{_join_keys(keys)} cannot be {str(given).lower()}: it must be a number")
    elif isinstance(given, dict):
        if isinstance(checked, tuple):  # one table, where there may be several
            checked = checked[0]
        for key, value in given.items():
            inner = checked[key] if isinstance(checked, dict) else getattr(checked, key)
            yield from find_misplaced_booleans(value, inner, (*keys, key))
    elif isinstance(given, list | tuple):
        for index, (value, inner) in enumerate(zip(given, checked, strict=True)):
            yield from find_misplaced_booleans(value, inner, (*keys, index))


def _find_line(path: Path, keys: Keys) -> int | None:
    """The line of a TOML file that sets a value, if any does.

    tomllib keeps no positions, so this bisects for the shortest prefix of the file that has the value.
    """
    lines = list(read_lines(path))

    def is_set_by(line: int) -> bool:
        for end in range(line, len(lines) + 1):  # to the end of a value that takes several lines
            with suppress(tomllib.TOMLDecodeError):
                return _keep_existing_keys(tomllib.loads("\n".join(lines[:end])), keys) == keys
        return False

    line = bisect_left(range(len(lines) + 1), True, key=is_set_by)
    return line if line <= len(lines) else None


def _keep_existing_keys(value: Any, location: Keys) -> Keys:
    """The keys of an error's location that exist in the table. Pydantic adds others, for the members of a union."""
    keys = []
    for key in location:
        if key in (value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()):
            keys.append(key)
            value = value[key]
    return tuple(keys)


def _suggest_setting(keys: Keys, schema: type) -> str:
    """The setting that an unknown key may mean: a similar key in its table, or else the same key in another."""
    *section, wrong = (key for key in keys if isinstance(key, str))
    valid = [*list_settings(schema), ("extends",)]
    siblings = [
        setting[-1]
        for setting in valid
        if len(setting) == len(section) + 1
        and all(own in (key, ANY_NAME) for own, key in zip(setting, section, strict=False))
        and setting[-1] != wrong
    ]
    elsewhere = [".".join(setting) for setting in valid if setting[-1] == wrong]
    if elsewhere == ["extends"]:
        return "extends, which goes at the top of a recipe's file"
    if elsewhere and not difflib.get_close_matches(wrong, siblings, cutoff=0.8):
        return " or ".join(elsewhere)
    return ".".join([*section, difflib.get_close_matches(wrong, siblings, n=1, cutoff=0)[0]])
