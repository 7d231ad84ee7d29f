"""Pickling without copying arrays, and without what dataclasses have cached beside their fields."""

import io
import pickle
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from fstmt.core.arrays import Array

_ALIGNMENT = 16


def pickle_in_parts(value: Any) -> tuple[bytes, tuple[Array, ...]]:
    """The pickle of `value`, and its arrays as out-of-band buffers, which are not copied."""
    stream, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    _FieldsOnlyPickler(stream, protocol=5, buffer_callback=buffers.append).dump(value)
    return stream.getvalue(), tuple(np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers)


def unpickle_parts(pickled: bytes, buffers: Sequence[Array]) -> Any:
    """The inverse of `pickle_in_parts`. A buffer is copied only if it is read-only or unaligned."""
    # Kernels are compiled for aligned, writable arrays, and what comes from a file or the network may be neither.
    usable = (each if each.flags.writeable and each.ctypes.data % _ALIGNMENT == 0 else each.copy() for each in buffers)
    return pickle.loads(pickled, buffers=usable)


class _FieldsOnlyPickler(pickle.Pickler):
    """Pickles a dataclass by its fields alone."""

    def reducer_override(self, value: Any) -> Any:
        """Keep only a dataclass's fields: it may have cached closures, or the addresses of arrays in this process."""
        if is_dataclass(value) and not isinstance(value, type):
            return object.__new__, (type(value),), {field.name: getattr(value, field.name) for field in fields(value)}
        return NotImplemented


class PicklableWithoutCaches:
    """A base class that makes `pickle` and `copy.deepcopy` skip whatever the dataclasses inside it have cached."""

    def __getstate__(self) -> Any:
        return pickle_in_parts(vars(self))

    def __setstate__(self, parts: Any) -> None:
        vars(self).update(unpickle_parts(*parts))

    def __copy__(self) -> Any:
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        return duplicate
