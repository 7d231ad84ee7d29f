"""Saying what is wrong with a recipe, and on which line."""

import difflib
import tomllib
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from fstmt.core.lines import read_lines

Keys = tuple[str | int, ...]  # the way to a value, through tables and lists
ANY_NAME = "NAME"


class Mistake(NamedTuple):
    keys: Keys
    problem: str


def dotted(keys: Keys) -> str:
    return ".".join(key for key in keys if isinstance(key, str))


def settings_of(hint: Any, section: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Every setting and table that a type allows."""
    if is_dataclass(hint):
        for key, inner in get_type_hints(hint).items():
            yield (*section, key)
            yield from settings_of(inner, (*section, key))
    else:
        for inner in get_args(hint):
            yield from settings_of(inner, (*section, ANY_NAME) if get_origin(hint) is dict else section)


def described(errors: Sequence[Mapping[str, Any]], table: dict[str, Any], schema: type) -> Mistake:
    """One of pydantic's errors, in a recipe's terms. A mistyped key comes first, as it may cause others."""
    error = min(errors, key=lambda error: (error["type"] != "unexpected_keyword_argument", "[key]" not in error["loc"]))
    keys = _found(table, error["loc"])
    name = dotted(keys)
    if error["type"] == "unexpected_keyword_argument":
        return Mistake(keys, f"there is no setting {name}; the nearest is {_nearest(keys, schema)}")
    if error["type"] == "value_error":
        return Mistake(keys, f"{name} {error['ctx']['error']}")
    wanted = {
        "dataclass_type": "it must be a table",
        "dict_type": "it must be a table",
        "tuple_type": "it must be a list",
    }
    reason = wanted.get(error["type"], error["msg"][0].lower() + error["msg"][1:])
    return Mistake(keys, f"{name} cannot be {error['input']!r}: {reason}")


def misplaced_booleans(given: Any, checked: Any, keys: Keys = ()) -> Iterator[Mistake]:
    """Pydantic reads true as 1, but its strict mode would refuse tables and lists too."""
    if isinstance(given, bool) and not isinstance(checked, bool):
        yield Mistake(keys, f"{dotted(keys)} cannot be {str(given).lower()}: it must be a number")
    elif isinstance(given, dict):
        if isinstance(checked, tuple):  # one table, where there may be several
            checked = checked[0]
        for key, value in given.items():
            inner = checked[key] if isinstance(checked, dict) else getattr(checked, key)
            yield from misplaced_booleans(value, inner, (*keys, key))
    elif isinstance(given, list | tuple):
        for index, (value, inner) in enumerate(zip(given, checked, strict=True)):
            yield from misplaced_booleans(value, inner, (*keys, index))


def line_of(path: Path, keys: Keys) -> int | None:
    """The line where a value is set. tomllib keeps no positions, so this seeks the shortest start that has it."""
    lines = list(read_lines(path))

    def is_set_by(line: int) -> bool:
        for end in range(line, len(lines) + 1):  # to the end of a value that takes several lines
            with suppress(tomllib.TOMLDecodeError):
                return _found(tomllib.loads("\n".join(lines[:end])), keys) == keys
        return False

    line = bisect_left(range(len(lines) + 1), True, key=is_set_by)
    return line if line <= len(lines) else None


def _found(value: Any, location: Keys) -> Keys:
    """Those steps that exist. Pydantic adds others, for the choices of a union."""
    keys = []
    for key in location:
        if key in (value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()):
            keys.append(key)
            value = value[key]
    return tuple(keys)


def _nearest(keys: Keys, schema: type) -> str:
    """A close key in the same table, or else the same key in another."""
    *section, wrong = (key for key in keys if isinstance(key, str))
    valid = [*settings_of(schema), ("extends",)]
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
