"""Reading users' text files as lines. All text input passes through here."""

import codecs
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from fstmt.core.compression import OPENERS, open_compressed
from fstmt.core.errors import EncodingError, FstmtError, InputError

FilePath = str | Path  # "-" is standard input

MAX_LINE_LENGTH = 20_000_000
CR_ALONE = "the lines end in CR alone; save the file with Windows or Unix line ends"

_TOKEN = re.compile(r"\S+", re.ASCII)


def split_tokens(line: str) -> list[str]:
    """Split a line at ASCII white space only: U+3000 and no-break spaces stay inside their tokens."""
    # The plain space is the only one that is printable, and `str.split` is several times quicker.
    return line.split() if line.isprintable() else _TOKEN.findall(line)


class PeekedFile(str):
    """The name of a file or pipe that is already open, so that its first bytes can be seen and still be read."""

    def __init__(self, path: FilePath) -> None:
        with report_read_errors(path):
            self.stream = open_binary(path)
            self.head: bytes = self.stream.peek(1 << 12)


class HeldFile(str):
    """The name of a file whose bytes are in memory, such as an upload. Nothing with that name is opened."""

    data: bytes

    @staticmethod
    def of(name: FilePath, data: bytes) -> "HeldFile":
        held = HeldFile(name)
        held.data = data
        return held


@contextmanager
def report_read_errors(path: FilePath) -> Iterator[None]:
    """Raise InputError if the file cannot be opened, read or decompressed inside the block."""
    try:
        yield
    except (OSError, EOFError, UnicodeError, lzma.LZMAError, zlib.error) as error:
        raise InputError(path, None, getattr(error, "strerror", None) or str(error)) from None


def open_binary(path: FilePath, mode: str = "rb") -> Any:
    """Open a file, compressed as its suffix says."""
    if isinstance(path, PeekedFile):
        return path.stream
    if str(path) == "-" and not isinstance(path, HeldFile):
        return open(0 if mode == "rb" else 1, mode, closefd=False)
    suffix = Path(path).suffix.lower()
    if mode != "rb":
        return OPENERS.get(suffix, open)(path, mode)
    open_raw: Any = partial(io.BytesIO, path.data) if isinstance(path, HeldFile) else partial(open, path, mode, 0)
    return open_compressed(path, open_raw) if suffix in OPENERS else io.BufferedReader(open_raw())


def content_suffix(path: FilePath) -> str:
    """The lower-case suffix of a path, ignoring that of compression: `.slf` for `a.slf.gz`."""
    path = Path(path)
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


def read_blocks(path: FilePath, encoding: str = "utf-8", block_bytes: int = 1 << 16) -> Iterator[list[str]]:
    """A file's lines, as many at a time as have arrived, so that a pipe is never kept waiting.

    Lines end at LF only. A byte-order mark and a CR before the LF are dropped. Any other CR is text,
    but a file that has such CRs and no LF, or that ends in a run of lines with CR ends, is refused.
    """
    lines_read, unfinished = 0, ""
    for text in _read_text(path, encoding, block_bytes):
        if (decoded := _valid_prefix_length(text)) < len(text):
            line = lines_read + text.count("\n", 0, decoded) + 1
            raise EncodingError(path, line, encoding)
        unfinished += text
        if len(unfinished) > MAX_LINE_LENGTH:
            _refuse_cr_lines(path, lines_read, unfinished.partition("\n")[0])
            raise InputError(
                path, lines_read + 1, f"the line is longer than the limit of {MAX_LINE_LENGTH:,} characters"
            )
        if "\n" in text:
            is_plain = "\r" not in unfinished and "\ufeff" not in unfinished
            *lines, unfinished = unfinished.split("\n")
            lines_read += len(lines)
            yield lines if is_plain else [line.removeprefix("\ufeff").removesuffix("\r") for line in lines]
    if last := unfinished.removeprefix("\ufeff"):
        _refuse_cr_lines(path, lines_read, last)
        yield [last.removesuffix("\r")]


def _refuse_cr_lines(path: FilePath, lines_read: int, unfinished: str) -> None:
    """Raise InputError if `unfinished`, the text with no LF after `lines_read` lines, has CR line ends."""
    if "\r" in unfinished[:-1] and (not lines_read or unfinished.endswith("\r")):
        raise InputError(path, lines_read + 1, CR_ALONE)


def _valid_prefix_length(text: str) -> int:
    """The length of the text before its first NUL or, if any, surrogate, which stands for an undecodable byte."""
    before_nul = text.partition("\0")[0]
    try:
        before_nul.encode("utf-32")  # many times quicker than a search
    except UnicodeEncodeError as error:
        return error.start
    return len(before_nul)


def _read_text(path: FilePath, encoding: str, block_bytes: int) -> Iterator[str]:
    """Decode a file block by block, with surrogates for undecodable bytes. Raises InputError if it is unreadable."""
    try:
        "".encode(encoding)  # refuses codecs that are not for text, such as hex
        decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
    except LookupError:
        raise FstmtError(f"there is no encoding called {encoding!r}") from None
    with report_read_errors(path):
        with open_binary(path) as stream:
            while data := stream.read1(block_bytes):
                yield decoder.decode(data)
        yield decoder.decode(b"", final=True)


def read_lines(path: FilePath, encoding: str = "utf-8") -> Iterator[str]:
    """A file's lines without their ends, read lazily by the rules of `read_blocks`."""
    return chain.from_iterable(read_blocks(path, encoding))
