"""Describing a kernel and its argument types as JSON, so that another process can compile the same."""

from ast import literal_eval
from pkgutil import resolve_name
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.np.numpy_support import as_dtype


def describe_kernel(function: Any, arguments: tuple[Any, ...]) -> list[Any]:
    """The function's name, and then a description of each argument's Numba type."""
    return [_name(function), *map(_describe_type, arguments)]


def find_kernel(description: list[Any]) -> tuple[Any, tuple[Any, ...]]:
    """The kernel and the argument types that `describe_kernel` described."""
    name, *arguments = description
    return resolve_name(name), tuple(map(_build_type, arguments))


def _name(definition: Any) -> str:
    return f"{definition.__module__}:{definition.__qualname__}"


def _describe_type(kind: Any) -> Any:
    """A scalar's name, or a list: "array", "tuple" or a NamedTuple's name, and then its details."""
    if isinstance(kind, types.Array):
        return ["array", str(as_dtype(kind.dtype)), kind.ndim, kind.layout, not kind.mutable]
    if isinstance(kind, types.BaseTuple):
        name = _name(kind.instance_class) if isinstance(kind, types.BaseNamedTuple) else "tuple"
        return [name, *map(_describe_type, kind)]
    return str(kind)


def _build_type(description: Any) -> Any:
    match description:
        case ["array", dtype, dimensions, layout, is_read_only]:
            item = numba.from_dtype(np.dtype(dtype if dtype.isalnum() else literal_eval(dtype)))
            return types.Array(item, dimensions, layout, is_read_only)
        case [name, *items]:
            container = None if name == "tuple" else resolve_name(name)
            return types.BaseTuple.from_types(list(map(_build_type, items)), container)
    return getattr(types, description)
