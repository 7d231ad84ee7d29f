"""Nested records as JSON plus arrays, and back. Type hints say what to rebuild, so stored data never names code."""

import json
import pickle
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
import xxhash

from fstmt.core.arrays import Array
from fstmt.core.invariants import InvariantError, naming_part, require_type
from fstmt.core.vocab import Vocab

TAG, _COMPACT = "$tag", "$compact"  # no field can be called these


class Tagged:
    """A base for dataclasses of several classes that may stand in one place. Each is stored with its class's tag."""

    def get_tag(self) -> str:
        """The tag to store with this value."""
        raise NotImplementedError

    @classmethod
    def find_class(cls, tag: str) -> type:
        """The class that a stored tag stands for."""
        raise NotImplementedError


def pack(value: Any, arrays: dict[str, Array], name: str = "", small: bool = False) -> Any:
    """The JSON form of `value`. Its arrays are added to `arrays`, under names that end in their checksums.

    If `small`, a record with a `shrink` method is packed as what that returns: a rounded copy, or a record of another
    type, from which the static method `expand` rebuilds it.
    """
    if small and hasattr(value, "shrink"):
        kind, value = type(value), value.shrink()
        if type(value) is not kind:
            return {_COMPACT: pack(value, arrays, name)}
    if isinstance(value, Vocab):
        value = np.frombuffer("\n".join([*value.words, ""]).encode(), np.uint8)
    if isinstance(value, np.ndarray):
        name = f"{name.strip('.') or 'array'}.{checksum(value)}"
        arrays[name] = value
        return name
    if is_dataclass(value) or isinstance(value, Tagged):
        tag = {TAG: value.get_tag()} if isinstance(value, Tagged) else {}
        value = tag | {field.name: getattr(value, field.name) for field in fields(value)}  # type: ignore[arg-type]
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif isinstance(value, dict):
        return {key: pack(item, arrays, name, small) for key, item in value.items()}
    if isinstance(value, dict):
        return {key: pack(item, arrays, f"{name}.{key}", small) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if type(item) is str else pack(item, arrays, name, small) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def measure_bytes(value: Any) -> int:
    """About how much room a value takes when it is stored."""
    arrays: dict[str, Array] = {}
    return len(json.dumps(pack(value, arrays))) + sum(array.nbytes for array in arrays.values())


def arrays_in(value: Any) -> Iterator[Array]:
    """The arrays in nested records and tuples."""
    if isinstance(value, np.ndarray):
        yield value
    elif is_dataclass(value):
        yield from arrays_in(tuple(getattr(value, field.name) for field in fields(value)))
    elif isinstance(value, tuple):
        for item in value:
            yield from arrays_in(item)


def unpack(hint: Any, packed: Any, arrays: dict[str, Array]) -> Any:
    """The value of type `hint` that `pack` turned into `packed`. Fields that are absent take their defaults."""
    kind, arguments = get_origin(hint) or hint, get_args(hint)
    if packed is None:
        return None
    if kind in (Union, UnionType):
        return unpack(next(choice for choice in arguments if choice is not NoneType), packed, arrays)
    if kind is Vocab:
        try:
            return Vocab(unpack(Array, packed, arrays).tobytes().decode().split("\n")[:-1])
        except UnicodeDecodeError:
            raise InvariantError("is not UTF-8") from None
    if kind is np.ndarray:
        return require_type(arrays.get(str(packed)), kind)
    if isinstance(packed, dict) and TAG in packed and isinstance(kind, type) and issubclass(kind, Tagged):
        return unpack(kind.find_class(packed[TAG]), {key: packed[key] for key in packed if key != TAG}, arrays)
    if is_dataclass(kind) or hasattr(kind, "_fields"):
        if _COMPACT in require_type(packed, dict):
            return hint.expand(unpack(get_type_hints(hint.expand)["compact"], packed[_COMPACT], arrays))
        hints, values = get_type_hints(hint), {}
        for key, item in packed.items():
            with naming_part(key):
                values[key] = unpack(hints[key], item, arrays)
        return hint(**values)
    if kind is dict and arguments[1] not in _PLAIN:
        return {key: unpack(arguments[1], item, arrays) for key, item in require_type(packed, dict).items()}
    if kind is list and arguments[0] not in _PLAIN:
        return [unpack(arguments[0], item, arrays) for item in require_type(packed, list)]
    if kind is tuple:
        require_type(packed, list)
        hints_in_turn = arguments[:1] * len(packed) if arguments[-1] is ... else arguments
        return tuple(unpack(each, item, arrays) for each, item in zip(hints_in_turn, packed, strict=True))
    return packed


_PLAIN = (str, int, float, bool, Any)


def checksum(array: Array) -> str:
    digest = xxhash.xxh3_64(f"{array.dtype.descr}{array.shape}".encode())
    digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def fingerprint(value: Any) -> str:
    """A hash of anything that can be packed."""
    digest = xxhash.xxh3_128()
    # A corpus streams through, and equal values give equal bytes, as "fast" keeps no record of what it has seen.
    writer = pickle.Pickler(SimpleNamespace(write=digest.update), protocol=4)
    writer.fast = True
    writer.dump(pack(value, {}))
    return digest.hexdigest()
