"""Decoding files that declare their own encoding, as XML and PO files do. They are read whole."""

import codecs
import re
from pathlib import Path
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, HeldFile, open_binary, report_read_errors

MAX_BYTES = 1 << 30
_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_BYTE_ORDER_MARKS |= {b"<\0": "utf-16-le", b"\0<": "utf-16-be"}  # as XML's specification reads a file that has none
_MAX_DECLARATION_OFFSET = 1 << 16


class _DefaultEncoding(str):
    """Marks an encoding name as the default, to tell it from the same name given by the user."""


# UTF-8, unless a file declares another. An explicit "utf-8" overrules the declaration.
UNSTATED_ENCODING: str = _DefaultEncoding("utf-8")


def is_stated(encoding: str) -> bool:
    """Whether the user gave this encoding, which then overrules a file's declaration."""
    return not isinstance(encoding, _DefaultEncoding)


class _DecodedFile(NamedTuple):
    text: str  # with its byte-order mark and its line ends
    encoding: str


def read_declared(path: FilePath, encoding: str, declaration: bytes) -> _DecodedFile:
    """Decode a file by its byte-order mark, or else a stated `encoding`, or else its own declaration.

    `declaration` is a regular expression whose first group captures the name of the encoding.
    """
    data = read_bytes(path)
    declared = None if is_stated(encoding) else re.search(declaration, data[:_MAX_DECLARATION_OFFSET])
    # A declaration that can be read as ASCII is wrong if it names a wider encoding.
    if declared and not re.match(rb"(?i)utf-?(16|32)|ucs|unicode", declared[1]):
        encoding = declared[1].decode()
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), encoding)
    advice = "name the file's encoding with --encoding"
    try:
        return _DecodedFile(data.decode(encoding), encoding)
    except LookupError:
        raise InputError(path, None, f"there is no encoding called {encoding!r}; {advice}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(path, line, f"this is not {encoding} text; {advice}") from None


def read_bytes(path: FilePath) -> bytearray:
    """Read and decompress a whole file, refusing one of more than `MAX_BYTES`."""
    too_large = InputError(path, None, f"the file holds more than the limit of {MAX_BYTES:,} bytes; split it")
    data = bytearray()
    with report_read_errors(path):
        if not isinstance(path, HeldFile) and Path(path).is_file() and Path(path).stat().st_size > MAX_BYTES:
            raise too_large
        with open_binary(path) as stream:
            while block := stream.read(1 << 20):
                data += block
                if len(data) > MAX_BYTES:
                    raise too_large
    return data
