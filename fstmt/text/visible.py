"""A translation as its reader sees it: without its tags, its accelerator and the letters of its placeholders."""

from collections.abc import Sequence
from typing import NamedTuple

from fstmt.text.accelerators import locate_accelerators
from fstmt.text.messages import locate_stand_ins
from fstmt.text.placeholders import FILLER, Kind, may_have_codes, split_placeholders
from fstmt.text.processor import TextProcessor


class VisibleText(NamedTuple):
    """A line with some characters hidden, each by nothing, a space or FILLER in its place in `shown`."""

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
        return "".join(new if new.isalpha() else old for old, new in zip(self.line, recased, strict=True))


def hide_markup(processor: TextProcessor, line: str, sought: Sequence[str] = ()) -> VisibleText | None:
    """None if nothing is hidden. Nothing is, if the line has a `sought` phrase that itself has markup, such as `%s`."""
    hidden, start = dict.fromkeys(locate_stand_ins(line), ""), 0
    for piece in split_placeholders(line) if processor.protects and may_have_codes(line) else ():
        end = start + len(piece if isinstance(piece, str) else piece.text)
        if not isinstance(piece, str):
            shown = FILLER if piece.is_word else " " * (piece.kind in (Kind.SPACE, Kind.BOUNDARY))
            hidden |= dict.fromkeys(range(start, end), shown)
        start = end
    if processor.accelerators:
        hidden = dict.fromkeys(locate_accelerators(line), "") | hidden
    if not hidden or any(phrase.lower() in line.lower() and hide_markup(processor, phrase) for phrase in sought):
        return None
    return VisibleText(line, [hidden.get(offset, each) for offset, each in enumerate(line)])
