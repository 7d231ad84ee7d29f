"""Messages: lines that come from a document, with what its format says about them.

A reader of documents gives its text and inline codes to `Message.of`. From there on, a message takes the same path
as any other line.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from fstmt.core.errors import FstmtError
from fstmt.text.accelerators import Convention
from fstmt.text.counters import Count
from fstmt.text.icu import find_choice_syntax
from fstmt.text.placeholders import Code, Formats, Kind, Piece, split_placeholders
from fstmt.text.wrapped_lines import WRAP, find_wraps

NOT_PLURAL = -1
_PRIVATE_USE = range(0xF0000, 0x110000)
_STAND_IN = re.compile("([\U000f0000-\U0010ffff])")


class Message(str):
    """A line in which a private-use character stands for each of a document's own inline codes."""

    codes: Mapping[str, Code]  # by their characters
    formats: Formats
    place: str  # in its file, for warnings
    context: str  # what tells it from other messages with its text, such as a msgctxt
    number: int  # for a plural form, the number that it is translated for; otherwise NOT_PLURAL
    convention: Convention | None = None  # for a string of a catalogue
    counter: Count | None = None  # the placeholder that is read as `number`

    @staticmethod
    def of(
        pieces: Sequence[Piece],
        formats: Formats = frozenset(),
        place: str = "",
        context: str = "",
        number: int = NOT_PLURAL,
    ) -> "Message":
        """`formats` are the gettext flags that say which placeholders the text has."""
        typed = set(chain.from_iterable(piece for piece in pieces if isinstance(piece, str)))
        given = [piece for piece in pieces if isinstance(piece, Code)]
        codes = dict(zip((free for free in map(chr, _PRIVATE_USE) if free not in typed), given, strict=False))
        if len(codes) < len(given):
            raise FstmtError(f"a unit has {len(given):,} inline codes, which is too many; split it")
        characters = iter(codes)
        message = Message("".join(piece if isinstance(piece, str) else next(characters) for piece in pieces))
        message.codes, message.formats, message.place = codes, formats, place
        message.context, message.number = context, number
        return message

    def with_hints(self, convention: Convention, counter: Count | None = None) -> "Message":
        """This message, which now says how to read its accelerator and its count."""
        self.convention, self.counter = convention, counter
        return self

    def read_translation(self, text: str) -> list[Piece]:
        """A translation of the message as its text and the document's codes."""
        return [self.codes.get(part, part) for part in _STAND_IN.split(text) if part]


def locate_stand_ins(text: str) -> list[int]:
    """The offsets of the characters that may stand for a document's codes."""
    return [found.start() for found in _STAND_IN.finditer(text)]


def parse_line(line: str) -> Iterator[Piece]:
    """Split a line or a Message into text and codes. Joined, they are the line."""
    pieces = _split_codes(line)
    return _mark_wraps(line, pieces) if isinstance(line, Message) and "\n" in line else pieces


def _mark_wraps(message: Message, pieces: Iterator[Piece]) -> Iterator[Piece]:
    """The pieces, where a line break inside a sentence is no boundary."""
    wraps, end = set(find_wraps(message)), 0
    for piece in pieces:
        start, end = end, end + len(piece if isinstance(piece, str) else piece.text)
        yield Code(message[start:end], Kind.SPACE, WRAP) if (start, end) in wraps else piece


def _split_codes(line: str) -> Iterator[Piece]:
    formats, known = frozenset[str](), dict(find_choice_syntax(line)) if "{" in line else {}
    if isinstance(line, Message):
        formats = line.formats
        for found in _STAND_IN.finditer(line):
            if code := line.codes.get(found[0]):
                known[found.start()] = code._replace(text=found[0])
    done = 0
    for start, code in sorted(known.items()):
        yield from split_placeholders(line, formats, done, start)
        yield code
        done = start + len(code.text)
    yield from split_placeholders(line, formats, done)
