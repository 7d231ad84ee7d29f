"""XLIFF 1.x and 2.x: reading segments, and putting in targets without touching the bytes around them."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple
from xml.sax.saxutils import escape

from fstmt.core.lines import FilePath
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.languages import Languages, language_tag
from fstmt.formats.markup import CODES, Element, XmlFile
from fstmt.text.placeholders import Code, Piece

_UNTRANSLATED = ("new", "needs-translation", "initial")
_DRAFT_TARGET = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_DRAFT_SEGMENT = {"state": "initial", "subState": "fstmt:needs-review"}
_ILLEGAL = re.compile("[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]")


class Segment(NamedTuple):
    holder: Element  # a trans-unit in version 1, a segment in version 2
    source: Element  # the seg-source, if there is one
    target: Element | None

    @property
    def languages(self) -> Languages:
        inherited = self.holder.inherited
        target = inherited("target-language") or inherited("trgLang")
        target = target or (self.target.attributes.get("xml:lang", "") if self.target else "")
        return language_tag(inherited("source-language") or inherited("srcLang")), language_tag(target)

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
        """The source and the target, sentence by sentence where both are marked so."""
        if self.target is None:
            return [(self.source.text(placeholders=True), "")]
        sources, targets = dict(_sentences(self.source)), dict(_sentences(self.target))
        if sources and sources.keys() == targets.keys():
            return [(sources[key], targets[key]) for key in sources]
        return [(self.source.text(placeholders=True), self.target.text(placeholders=True))]


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Xliff(XmlFile):
    def __init__(self, path: FilePath, encoding: str = UNSTATED_ENCODING) -> None:
        super().__init__(path, encoding, "xliff")

    def segments(self) -> Iterator[Segment]:
        for unit in self.units(("trans-unit", "unit")):
            for holder in unit.children("segment") if unit.name == "unit" else [unit]:
                if source := holder.child("seg-source") or holder.child("source"):
                    yield Segment(holder, source, holder.child("target"))

    def pieces(self, element: Element) -> Iterator[Piece]:
        """The element's text, and its inline tags as they were written."""
        for is_text, run in groupby(element.content, lambda child: isinstance(child, str)):
            if is_text:
                text = "".join(map(str, run))
                yield text if element.inherited("xml:space") == "preserve" else re.sub(r"[ \t\n]+", " ", text)
            else:
                yield from (piece for child in run if isinstance(child, Element) for piece in self._inline(child))

    def with_drafts(self, drafts: list[tuple[Segment, list[Piece]]]) -> bytes:
        """The file with these targets in it, each marked as needing review."""
        parts, done = [], 0
        for edit in sorted(edit for segment, pieces in drafts for edit in self._edits(segment, pieces)):
            parts += [self.data[done : edit.start].decode(), edit.text]
            done = edit.end
        return "".join([*parts, self.data[done:].decode()]).encode(self.encoding, "xmlcharrefreplace")

    def _inline(self, element: Element) -> Iterator[Piece]:
        attributes = element.attributes
        protected = attributes.get("translate") == "no" or attributes.get("mtype") == "protected"
        if element.name in CODES or protected or not element.content:
            yield Code(self.written(element), is_word=protected or element.name in ("ph", "x"), is_markup=True)
        else:
            opening, closing = self.tags(element)
            is_boundary = attributes.get("mtype") == "seg"
            yield Code(opening, is_boundary=is_boundary, is_markup=True)
            yield from self.pieces(element)
            yield Code(closing, is_boundary=is_boundary, is_markup=True)

    def _edits(self, segment: Segment, pieces: list[Piece]) -> Iterator[Edit]:
        holder, source, target = segment
        name = re.split(r"[\s/>]", self.tags(source)[0])[0][1:].removesuffix(source.name) + "target"
        opening = re.sub(r"\s*/>$", ">", self.tags(target)[0]) if target else f"<{name}>"
        if source.attributes.get("xml:space") == "preserve":
            opening = _with_attributes(opening, {"xml:space": "preserve"})
        if holder.name == "segment":
            yield self._retagged(holder, _DRAFT_SEGMENT)
        else:
            opening = _with_attributes(opening, _DRAFT_TARGET)
            if holder.attributes.get("approved") == "yes":
                yield self._retagged(holder, {"approved": "no"})
        closing = (self.tags(target)[1] if target else "") or f"</{name}>"
        written = opening + "".join(map(_as_xml, pieces)) + closing
        if target:
            yield Edit(target.start, self.end(target), written)
        else:
            before = self.data[holder.start : source.start]
            yield Edit(self.end(source), self.end(source), before[len(before.rstrip()) :].decode() + written)

    def _retagged(self, element: Element, attributes: dict[str, str]) -> Edit:
        tag = self.tags(element)[0]
        return Edit(element.start, element.start + len(tag.encode()), _with_attributes(tag, attributes))


def _sentences(element: Element) -> Iterator[tuple[str, str]]:
    for child in element.content:
        if isinstance(child, Element) and child.attributes.get("mtype") == "seg":
            yield child.attributes.get("mid", ""), child.text(placeholders=True)
        elif isinstance(child, Element):
            yield from _sentences(child)


def _as_xml(piece: Piece) -> str:
    code = piece if isinstance(piece, Code) else Code(piece)
    return code.text if code.is_markup else escape(_ILLEGAL.sub("", code.text), {"\r": "&#13;"})


def _with_attributes(tag: str, values: dict[str, str]) -> str:
    missing = dict(values)

    def updated(attribute: re.Match[str]) -> str:
        return f'{attribute[1]}="{missing.pop(attribute[1])}"' if attribute[1] in missing else attribute[0]

    tag = re.sub(r"""(?<=\s)([^\s=]++)\s*=\s*("[^"]*"|'[^']*')""", updated, tag)
    return tag[:-1] + "".join(f' {name}="{value}"' for name, value in missing.items()) + ">"
