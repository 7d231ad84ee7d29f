"""Clear errors for Python values that cannot be translated."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from fstmt.core.errors import FstmtError
from fstmt.fst.lattice import Lattice, LatticeBatch

_KINDS = "a str, a Lattice, a pynini FST or a list of (text, log probability) pairs"
_BYTES = bytes | bytearray | memoryview


def is_pynini(value: Any) -> bool:
    """Whether the value is a pynini FST, which is told without importing pynini."""
    return type(value).__module__.lstrip("_").startswith(("pynini", "pywrapfst"))


def check_text(value: Any, what: str) -> None:
    """Refuse a value that is not a str. The error calls it `what`."""
    if not isinstance(value, str):
        raise FstmtError(f"{what} must be a str, not {_describe(value)}")


def check_collection(items: Any) -> None:
    """Refuse a value that is not a collection of inputs."""
    # Iterating over a mapping or a data frame gives its keys, which are hardly what was meant.
    if isinstance(items, Mapping) or hasattr(items, "columns"):
        raise FstmtError(f"cannot translate a {type(items).__name__}; give a list of its values, or one column")
    if isinstance(items, _BYTES) or not (isinstance(items, Iterable) or hasattr(items, "__getitem__")):
        raise FstmtError(f"cannot translate {_describe(items)}; give {_KINDS}, or a collection of those")


def check_item(item: Any, position: int) -> Any:
    """The item, if it can be translated. `position` counts from 0."""
    if isinstance(item, str):
        if not item.isascii():
            _check_encodable(item, position)
    elif not (isinstance(item, Lattice | LatticeBatch) or is_pynini(item) or _is_hypothesis_list(item)):
        raise FstmtError(f"the input at index {position} is {_describe(item)}; it must be {_KINDS}")
    return item


def _check_encodable(text: str, position: int) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise FstmtError(f"the input at index {position} has a lone surrogate; it was decoded wrongly") from None


def _is_hypothesis_list(item: Any) -> bool:
    return isinstance(item, Sequence) and not isinstance(item, _BYTES) and all(map(_is_hypothesis, item))


def _is_hypothesis(pair: Any) -> bool:
    if not isinstance(pair, Sequence) or len(pair) != 2:
        return False
    words, score = pair
    is_text = isinstance(words, str) or (isinstance(words, Iterable) and all(isinstance(word, str) for word in words))
    return is_text and (isinstance(score, Real) or getattr(score, "shape", None) == ())


def _describe(value: Any) -> str:
    return "None" if value is None else f"{reprlib.repr(value)} (of type {type(value).__name__})"
