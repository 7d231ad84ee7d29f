"""Checking stored records, which anyone may have edited, before kernels that check no bounds read them.

A field's type hint states its type, its dtype, its Shape and its bounds. A record's `check_invariants` states the rest.
"""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from annotated_types import Ge, Gt, Le, Lt

from fstmt.core.arrays import Array
from fstmt.core.errors import FstmtError, InputError

MAX_NUMBER = 1e9  # the size of a stored float that has no bounds of its own, so that sums stay finite
_COMPARISONS = {Ge: "ge", Gt: "gt", Le: "le", Lt: "lt"}


class Shape:
    """An annotation for an array that has several dimensions. None stands for any size."""

    def __init__(self, *sizes: int | None) -> None:
        self.sizes = sizes


class InvariantError(FstmtError):
    """A part of a record is not as it must be."""

    def __init__(self, problem: str, *path: str) -> None:
        super().__init__(f"{'.'.join(path) or 'it'} {problem}")
        self.problem, self.path = problem, path


def check_stored(value: Any, file: Path) -> None:
    """Refuse a record from this file or folder unless it and all its parts keep their invariants."""
    with naming_file(file):
        _check_value(value, type(value))


@contextmanager
def naming_file(file: Path) -> Iterator[None]:
    """Say that what is wrong with a record in the block is in this file."""
    try:
        yield
    except InvariantError as error:
        raise InputError(file, None, f"{error}, so it is not safe to use; get a new copy, or make it again") from None
    except InputError:
        raise
    except FstmtError as error:
        raise InputError(file, None, str(error)) from None


@contextmanager
def naming_part(name: str) -> Iterator[None]:
    """Say that whatever breaks an invariant in the block is inside this part."""
    try:
        yield
    except InvariantError as error:
        raise InvariantError(error.problem, name, *error.path) from None


def require(holds: Any, part: str, problem: str) -> None:
    if not holds:
        raise InvariantError(problem, *filter(None, [part]))


def require_type(value: Any, kind: type) -> Any:
    require(isinstance(value, kind), "", "is missing, or is of the wrong type")
    return value


def check_lengths(length: int, **parts: Any) -> None:
    """Each part must have this many items or rows."""
    for name, part in parts.items():
        require(len(part) == length, name, f"has length {len(part):,} and not {length:,}")


def check_indices(end: int, first: int = 0, **parts: Array) -> None:
    """Each part's values must be in `range(first, end)`."""
    for name, part in parts.items():
        for index in (part.min(), part.max()) if part.size else ():
            require(first <= index < end, name, f"has {index}, which is not from {first} to {end - 1}")


def check_offsets(end: int, first: int = 0, **parts: Array) -> None:
    """Each part must go from `first` to `end`, and never fall."""
    for name, part in parts.items():
        rises = len(part) and part[0] == first and part[-1] == end and not (part[1:] < part[:-1]).any()
        require(rises, name, f"does not rise from {first} to {end:,}")


def is_power_of_two(size: int) -> bool:
    """Whether a mask can pick a slot of a table of this size."""
    return size.bit_count() == 1


def _check_value(value: Any, hint: Any) -> None:
    hint, *notes = get_args(hint) if get_origin(hint) is Annotated else (hint,)
    kind, arguments = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        if value is not None:
            _check_value(value, next(choice for choice in arguments if choice is not NoneType))
    elif kind is Literal:
        require(value in arguments, "", f"cannot be {value!r:.40}")
    elif kind in (int, float):
        require(type(value) is kind is float or (type(value) is int and abs(value) < 2**63), "", "is not a number")
        _check_bounds(value, notes, kind is float)
    elif kind is not Any:
        require_type(value, kind)
        if kind is np.ndarray:
            _check_array(value, get_args(arguments[1])[0], notes)
        elif kind in (list, tuple, dict):
            _check_items(value, arguments)
        elif is_dataclass(value) or isinstance(value, tuple):
            check_record(value)


def check_record(record: Any) -> None:
    """Raise InvariantError unless the record's fields fit their hints, and it keeps its own invariants."""
    for name, hint in _list_checked_fields(record.__class__).items():
        with naming_part(name):
            _check_value(getattr(record, name), hint)
    if hasattr(record, "check_invariants"):
        record.check_invariants()


@cache
def _list_checked_fields(kind: Any) -> dict[str, Any]:
    """Each field's hint. No kernel reads a user's own fields, unless they hold one of our records."""
    hints = get_type_hints(kind, include_extras=True)
    names = [field.name for field in fields(kind)] if is_dataclass(kind) else kind._fields
    return {name: hints[name] for name in names if _is_ours(kind) or _is_ours(hints[name])}


def _is_ours(hint: Any) -> bool:
    return getattr(hint, "__module__", "").startswith("fstmt.")


def _check_items(items: Any, hints: tuple[Any, ...]) -> None:
    hint = hints[-1] if isinstance(items, dict) else hints[0]  # no stored tuple mixes types
    values = items.values() if isinstance(items, dict) else items
    if hint is not Any and not (hint in (str, bool) and set(map(type, values)) <= {hint}):
        for key, item in items.items() if isinstance(items, dict) else enumerate(items):
            try:
                _check_value(item, hint)
            except InvariantError as error:
                raise InvariantError(error.problem, str(getattr(item, "name", key)), *error.path) from None


def _check_array(array: Array, dtype: Any, notes: list[Any]) -> None:
    sizes = next((note.sizes for note in notes if isinstance(note, Shape)), (None,))
    has_shape = array.ndim == len(sizes) and all(size in (None, array.shape[i]) for i, size in enumerate(sizes))
    require(has_shape, "", f"cannot have the shape {array.shape}")
    require(array.dtype.isnative and (dtype is Any or array.dtype == dtype), "", f"cannot hold {array.dtype}")
    require(array.flags.c_contiguous and array.flags.aligned, "", "is not laid out in aligned rows")
    if array.size and array.dtype.kind == "f":
        # As integers, floats sort by size with NaN last, and far faster than half precision does.
        for sign in "iu":
            _check_bounds(float(array.view(f"{sign}{array.itemsize}").max().view(array.dtype)), notes, is_float=True)
    elif array.dtype.kind == "b":
        check_indices(2, values=array.view(np.uint8))


def _check_bounds(number: float, notes: list[Any], is_float: bool) -> None:
    bounds = [note for note in notes if type(note) in _COMPARISONS]
    for bound in bounds or [Ge(-MAX_NUMBER), Le(MAX_NUMBER)] * is_float:
        name = _COMPARISONS[type(bound)]
        require(getattr(operator, name)(number, getattr(bound, name)), "", f"cannot have the value {number}")
