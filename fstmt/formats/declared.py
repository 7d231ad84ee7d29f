"""Files that declare their own encoding, as XML and PO files do. They are read whole, and can be written back."""

import codecs
import lzma
import re
import zlib
from pathlib import Path
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, open_binary

MAX_BYTES = 1 << 30
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_DECLARED_WITHIN = 1 << 16


class _Unstated(str):
    """An encoding that the user did not ask for."""


# UTF-8, unless a file declares another. An explicit "utf-8" overrules the declaration.
UNSTATED_ENCODING: str = _Unstated("utf-8")


def is_stated(encoding: str) -> bool:
    return not isinstance(encoding, _Unstated)


class Declared(NamedTuple):
    text: str  # with its byte-order mark and its line ends
    encoding: str


def read_declared(path: FilePath, encoding: str, declaration: bytes) -> Declared:
    """A byte-order mark decides; then a stated `encoding`; then the group in `declaration`."""
    data = read_bytes(path)
    declared = None if is_stated(encoding) else re.search(declaration, data[:_DECLARED_WITHIN])
    # A declaration that can be read as ASCII is wrong if it names a wider encoding.
    if declared and not re.match(rb"(?i)utf-?(16|32)|ucs|unicode", declared[1]):
        encoding = declared[1].decode()
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), encoding)
    advice = "name the file's encoding with --encoding"
    try:
        return Declared(data.decode(encoding), encoding)
    except LookupError:
        raise InputError(path, None, f"there is no encoding called {encoding!r}; {advice}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(path, line, f"this is not {encoding} text; {advice}") from None


def read_bytes(path: FilePath) -> bytearray:
    too_large = InputError(path, None, f"the file holds more than the limit of {MAX_BYTES:,} bytes; split it")
    data = bytearray()
    try:
        if Path(path).is_file() and Path(path).stat().st_size > MAX_BYTES:
            raise too_large
        with open_binary(path) as stream:
            while block := stream.read(1 << 20):
                data += block
                if len(data) > MAX_BYTES:
                    raise too_large
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(path, None, getattr(error, "strerror", None) or str(error)) from None
    return data
