"""Pickling values that are in use: what their dataclasses have cached is left out."""

import io
import pickle
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from fstmt.core.arrays import Array

_ALIGNMENT = 16


def pickle_in_parts(value: Any) -> tuple[bytes, tuple[Array, ...]]:
    """The pickle, and apart from it the bytes of its arrays, which are not copied."""
    stream, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    _Pickler(stream, protocol=5, buffer_callback=buffers.append).dump(value)
    return stream.getvalue(), tuple(np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers)


def unpickle_parts(pickled: bytes, buffers: Sequence[Array]) -> Any:
    # Kernels are compiled for aligned, writable arrays, and what comes from a file or the network may be neither.
    usable = (each if each.flags.writeable and each.ctypes.data % _ALIGNMENT == 0 else each.copy() for each in buffers)
    return pickle.loads(pickled, buffers=usable)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Keep only a dataclass's fields: it may have cached closures, or the addresses of arrays in this process."""
        if is_dataclass(value) and not isinstance(value, type):
            return object.__new__, (type(value),), {field.name: getattr(value, field.name) for field in fields(value)}
        return NotImplemented


class PicklableInUse:
    """A base for classes that hold such dataclasses, so that `pickle` and `copy.deepcopy` work on them."""

    def __getstate__(self) -> Any:
        return pickle_in_parts(vars(self))

    def __setstate__(self, parts: Any) -> None:
        vars(self).update(unpickle_parts(*parts))

    def __copy__(self) -> Any:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin
