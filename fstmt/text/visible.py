"""A translation as its reader sees it: without its tags and its accelerator."""

from typing import NamedTuple

from fstmt.text.accelerators import locate_accelerators
from fstmt.text.messages import locate_stand_ins
from fstmt.text.placeholders import Kind, split_placeholders
from fstmt.text.processor import TextProcessor


class VisibleText(NamedTuple):
    """A line with some characters hidden, each by an empty string or a space in its place in `shown`."""

    line: str
    shown: list[str]

    @property
    def text(self) -> str:
        return "".join(self.shown)

    def with_case_of(self, text: str) -> str:
        """The line with its visible characters as they are in `text`, if that differs from them only in case."""
        if len(text) != len(self.text) or text.lower() != self.text.lower():
            return self.line
        characters = iter(text)
        recased = (next(characters) if shown else "" for shown in self.shown)
        return "".join(new if new.strip() else old for old, new in zip(self.line, recased, strict=True))


def hide_markup(processor: TextProcessor, line: str) -> VisibleText | None:
    """None for a line in which nothing is hidden."""
    hidden, start = dict.fromkeys(locate_stand_ins(line), ""), 0
    for piece in split_placeholders(line) if processor.protects else ():
        end = start + len(piece if isinstance(piece, str) else piece.text)
        if not (isinstance(piece, str) or piece.is_word):
            hidden |= dict.fromkeys(range(start, end), " " * (piece.kind in (Kind.SPACE, Kind.BOUNDARY)))
        start = end
    if processor.accelerators:
        hidden |= dict.fromkeys(locate_accelerators(line), "")
    return VisibleText(line, [hidden.get(offset, each) for offset, each in enumerate(line)]) if hidden else None
