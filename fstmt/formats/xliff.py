"""XLIFF 1.x and 2.x: reading segments, and inserting targets without changing any other byte."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple
from xml.sax.saxutils import escape

from fstmt.core.lines import FilePath
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.languages import Languages, parse_language
from fstmt.formats.markup import CODES, ILLEGAL_IN_XML, Element, XmlFile
from fstmt.text.placeholders import Code, Kind, Piece, split_placeholders

_UNTRANSLATED = ("new", "needs-translation", "initial")
_DRAFT_TARGET = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_DRAFT_SEGMENT = {"state": "initial", "subState": "fstmt:needs-review"}
_PAIRED_CODES = {"bpt": "ept", "bx": "ex", "sc": "ec", "sm": "em"}
_PARTNERS = {
    name: (kind, pair[0])
    for pair in _PAIRED_CODES.items()
    for name, kind in zip(pair, (Kind.OPENING, Kind.CLOSING), strict=True)
}
_ANGULAR_TAG = re.compile(r"(START|CLOSE)_(\w+?)(?:_\d+)?").fullmatch


class Segment(NamedTuple):
    """A source element and its target, if it has one."""

    holder: Element  # a trans-unit in version 1, a segment in version 2
    source: Element  # the seg-source, if there is one
    target: Element | None

    @property
    def languages(self) -> Languages:
        inherited = self.holder.inherited
        target = inherited("target-language") or inherited("trgLang")
        target = target or (self.target.attributes.get("xml:lang", "") if self.target else "")
        return parse_language(inherited("source-language") or inherited("srcLang")), parse_language(target)

    @property
    def state(self) -> str:
        return (self.target.attributes.get("state") if self.target else "") or self.holder.attributes.get("state", "")

    @property
    def is_locked(self) -> bool:
        return self.holder.inherited("translate") == "no"

    @property
    def is_doubtful(self) -> bool:
        return self.state.startswith(("needs-", "rejected", *_UNTRANSLATED))

    @property
    def is_untranslated(self) -> bool:
        """Whether there is text to translate, and the target has none or is marked as a mere copy."""
        source, target = self.source.text().split(), self.target.text().split() if self.target else []
        is_copy = target == source and self.state in _UNTRANSLATED and "subState" not in self.holder.attributes
        return bool(source) and not self.is_locked and (not target or is_copy)

    def texts(self) -> list[tuple[str, str]]:
        """List the (source, target) texts: one per sentence if both sides mark the same sentences, or else one."""
        if self.target is None:
            return [(self.source.text(placeholders=True), "")]
        sources, targets = dict(_find_marked_sentences(self.source)), dict(_find_marked_sentences(self.target))
        if sources and sources.keys() == targets.keys():
            return [(sources[key], targets[key]) for key in sources]
        return [(self.source.text(placeholders=True), self.target.text(placeholders=True))]


class _Edit(NamedTuple):
    """A replacement for the bytes from `start` to `end`."""

    start: int
    end: int
    text: str


class Xliff(XmlFile):
    """An XLIFF document of either version."""

    def __init__(self, path: FilePath, encoding: str = UNSTATED_ENCODING) -> None:
        super().__init__(path, encoding, "xliff")

    def segments(self) -> Iterator[Segment]:
        for unit in self.units(("trans-unit", "unit")):
            for holder in unit.children("segment") if unit.name == "unit" else [unit]:
                if source := holder.child("seg-source") or holder.child("source"):
                    yield Segment(holder, source, holder.child("target"))

    def pieces(self, element: Element) -> Iterator[Piece]:
        """Split an element into text and codes. A code holds an inline tag exactly as it was written."""
        for is_text, run in groupby(element.content, lambda child: isinstance(child, str)):
            if is_text:
                text = "".join(map(str, run))
                yield text if element.inherited("xml:space") == "preserve" else re.sub(r"[ \t\n]+", " ", text)
            else:
                yield from (
                    piece for child in run if isinstance(child, Element) for piece in self._split_inline_element(child)
                )

    def with_drafts(self, drafts: list[tuple[Segment, list[Piece]]]) -> bytes:
        """Return the file's bytes with these targets inserted, each marked as needing review."""
        parts, done = [], 0
        for edit in sorted(edit for segment, pieces in drafts for edit in self._make_edits(segment, pieces)):
            parts += [self.data[done : edit.start].decode(), edit.text]
            done = edit.end
        return "".join([*parts, self.data[done:].decode()]).encode(self.encoding, "xmlcharrefreplace")

    def _split_inline_element(self, element: Element) -> Iterator[Piece]:
        attributes = element.attributes
        protected = attributes.get("translate") == "no" or attributes.get("mtype") == "protected"
        if protected:
            yield Code(self.written(element))
        elif element.name in CODES or not element.content:
            yield Code(self.written(element), *_classify_code(element))
        else:
            (opening, closing), is_sentence = self.tags(element), attributes.get("mtype") == "seg"
            yield Code(opening, Kind.BOUNDARY if is_sentence else Kind.OPENING, element.name)
            yield from self.pieces(element)
            yield Code(closing, Kind.BOUNDARY if is_sentence else Kind.CLOSING, element.name)

    def _make_edits(self, segment: Segment, pieces: list[Piece]) -> Iterator[_Edit]:
        """Make the edits that write a segment's target and set its state."""
        holder, source, target = segment
        name = re.split(r"[\s/>]", self.tags(source)[0])[0][1:].removesuffix(source.name) + "target"
        opening = re.sub(r"\s*/>$", ">", self.tags(target)[0]) if target else f"<{name}>"
        if source.attributes.get("xml:space") == "preserve":
            opening = _set_attributes(opening, {"xml:space": "preserve"})
        if holder.name == "segment":
            yield self._edit_start_tag(holder, _DRAFT_SEGMENT)
        else:
            opening = _set_attributes(opening, _DRAFT_TARGET)
            if holder.attributes.get("approved") == "yes":
                yield self._edit_start_tag(holder, {"approved": "no"})
        closing = (self.tags(target)[1] if target else "") or f"</{name}>"
        written = opening + "".join(map(_format_as_xml, pieces)) + closing
        if target:
            yield _Edit(target.start, self.end(target), written)
        else:
            before = self.data[holder.start : source.start]
            yield _Edit(self.end(source), self.end(source), before[len(before.rstrip()) :].decode() + written)

    def _edit_start_tag(self, element: Element, attributes: dict[str, str]) -> _Edit:
        tag = self.tags(element)[0]
        return _Edit(element.start, element.start + len(tag.encode()), _set_attributes(tag, attributes))


def _find_marked_sentences(element: Element) -> Iterator[tuple[str, str]]:
    """Yield the id and text of each `<mrk mtype="seg">` in the element."""
    for child in element.content:
        if isinstance(child, Element) and child.attributes.get("mtype") == "seg":
            yield child.attributes.get("mid", ""), child.text(placeholders=True)
        elif isinstance(child, Element):
            yield from _find_marked_sentences(child)


def _classify_code(element: Element) -> tuple[Kind, str]:
    """How a standalone inline element moves, and the name that it shares with its partner, if it has one."""
    attributes, name = element.attributes, element.name
    if name in _PARTNERS:
        kind, opening = _PARTNERS[name]
        return kind, f"{opening} {attributes.get('rid') or attributes.get('startRef') or attributes.get('id')}"
    if name not in ("ph", "x"):
        return Kind.NAMED if name == "cp" else Kind.POINT, ""
    if angular := _ANGULAR_TAG(attributes.get("equiv") or attributes.get("id", "")):
        return Kind.OPENING if angular[1] == "START" else Kind.CLOSING, angular[2]
    code_type = (attributes.get("ctype") or attributes.get("subType") or attributes.get("type", "")).removeprefix(
        "xlf:"
    )
    if code_type in ("lb", "pb", "image"):
        return Kind.POINT if code_type == "image" else Kind.BOUNDARY, ""
    content = "".join(child for child in element.content if isinstance(child, str))
    native = list(split_placeholders(content or attributes.get("equiv-text") or attributes.get("disp", "")))
    if len(native) == 1 and isinstance(native[0], Code):
        return native[0].kind, native[0].name
    return Kind.POSITIONAL, ""  # it may stand for a %s


def _format_as_xml(piece: Piece) -> str:
    return piece.text if isinstance(piece, Code) else escape(ILLEGAL_IN_XML.sub("", piece), {"\r": "&#13;"})


def _set_attributes(tag: str, values: dict[str, str]) -> str:
    """Set attributes in the text of a start tag, leaving the others as they were written."""
    missing = dict(values)

    def updated(attribute: re.Match[str]) -> str:
        return f'{attribute[1]}="{missing.pop(attribute[1])}"' if attribute[1] in missing else attribute[0]

    tag = re.sub(r"""(?<=\s)([^\s=]++)\s*=\s*("[^"]*"|'[^']*')""", updated, tag)
    return tag[:-1] + "".join(f' {name}="{value}"' for name, value in missing.items()) + ">"
