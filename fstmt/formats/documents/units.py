"""What every reader of documents gives: units of text, and the way to splice their translations into the source."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath
from fstmt.formats.declared import read_declared
from fstmt.text.placeholders import Code, Piece

NO_DECLARATION = rb"\A(?!)"
has_letter = re.compile(r"[^\W\d_]").search


class Span(str):
    """Text that stands for the source from `start` to `end`.

    When it is written, that part of the source is copied between `before` and `after`, with the translations of any
    units inside it. So a tag's attributes are translated while the tag moves in its sentence.
    """

    start: int
    end: int
    before: str
    after: str

    @staticmethod
    def of(text: str, start: int, end: int, before: str = "", after: str = "") -> "Span":
        span = Span(text)
        span.start, span.end, span.before, span.after = start, end, before, after
        return span


# Gives a translation in the format's syntax, as Spans and new text; or None if the format cannot express it.
Writer = Callable[[list[Piece]], list[str] | None]


class Unit(NamedTuple):
    """A paragraph, a string or an attribute, which lies from `start` to `end` in its source."""

    start: int
    end: int
    pieces: Sequence[Piece]
    write: Writer
    context: str = ""  # the key of a string
    quantity: str = ""  # for a plural form, its category in CLDR, such as `few`


class Edit(NamedTuple):
    """What is written in the place of a unit."""

    start: int
    end: int
    written: list[str]


class LanguageMark(NamedTuple):
    """Where a document names its own language."""

    start: int
    end: int
    separator: str = "-"  # between the language and its script or region

    def rename(self, tag: str) -> Edit:
        """The edit that writes a tag in its usual case: `zh-Hant-TW`."""
        language, *parts = tag.split("-")
        cased = (part.title() if len(part) == 4 else part.upper() if len(part) == 2 else part for part in parts)
        return Edit(self.start, self.end, [self.separator.join([language, *cased])])


class Part(NamedTuple):
    """A text file, or one of the files in an archive. Offsets in `bytes` are those of UTF-8."""

    name: str
    source: str | bytes
    units: list[Unit]
    has_labels: bool = False  # whether `_` or `&` may mark a keyboard accelerator
    language_marks: Sequence[LanguageMark] = ()

    def list_places(self) -> list[str]:
        """Each unit's file and line, for warnings."""
        text = self.source if isinstance(self.source, str) else self.source.decode("latin-1")
        line_ends = [found.start() for found in re.finditer("\n", text)]
        return [f"{self.name}, line {bisect_left(line_ends, unit.start) + 1}" for unit in self.units]

    def splice(self, edits: Iterable[Edit]) -> str:
        """The source with the edits made. One edit may lie inside a Span that another writes."""
        ordered = sorted(edits, key=lambda edit: (edit.start, -edit.end))
        starts = [edit.start for edit in ordered]

        def copy(start: int, end: int) -> Iterator[str]:
            for edit in ordered[bisect_left(starts, start) : bisect_left(starts, end)]:
                if start <= edit.start and edit.end <= end:
                    yield self._cut(start, edit.start)
                    for text in edit.written:
                        if isinstance(text, Span):
                            yield from (text.before, *copy(text.start, text.end), text.after)
                        else:
                            yield text
                    start = edit.end
            yield self._cut(start, end)

        return "".join(copy(0, len(self.source)))

    def _cut(self, start: int, end: int) -> str:
        text = self.source[start:end]
        return text if isinstance(text, str) else text.decode()


class ParsedDocument(NamedTuple):
    """A document's parts, and the function that makes a file of their new texts."""

    parts: list[Part]
    pack: Callable[[list[str]], bytes]

    @staticmethod
    def of_text(
        path: FilePath,
        source: str | bytes,
        encoding: str,
        units: Iterable[Unit],
        has_labels: bool = False,
        language_marks: Sequence[LanguageMark] = (),
    ) -> "ParsedDocument":
        """A document of one part, in a format that has numeric character references."""
        part = Part(str(path), source, [unit for unit in units if has_words(unit.pieces)], has_labels, language_marks)
        return ParsedDocument([part], lambda texts: texts[0].encode(encoding, "xmlcharrefreplace"))


def read_text(path: FilePath, encoding: str, declaration: bytes = NO_DECLARATION) -> tuple[str, str]:
    """A file's text, and the encoding to write it back in."""
    text, encoding = read_declared(path, encoding, declaration)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(path, line, f"this is not {encoding} text; name the file's encoding with --encoding")
    return text, encoding


def has_words(pieces: Iterable[Piece]) -> bool:
    return any(isinstance(piece, str) and has_letter(piece) for piece in pieces)


def get_text(piece: Piece) -> str:
    return piece.text if isinstance(piece, Code) else piece


def get_span(piece: Piece) -> Span:
    """Where a piece that a reader made lies in the source."""
    span = get_text(piece)
    assert isinstance(span, Span)
    return span


def join_text(pieces: Iterable[Piece]) -> list[Piece]:
    """The pieces, with each run of text as one plain string."""
    joined = list[Piece]()
    for is_text, run in groupby(pieces, lambda piece: isinstance(piece, str)):
        pieces = list(run)
        joined += ["".join(map(str, pieces))] if is_text else pieces
    return [piece for piece in joined if piece != ""]
