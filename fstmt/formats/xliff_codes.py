"""Splitting the source of an XLIFF segment into the text to translate and the codes to keep."""

import re
from collections.abc import Iterator
from itertools import groupby
from xml.sax.saxutils import escape

from fstmt.formats.markup import CODES, ILLEGAL_IN_XML, Element
from fstmt.formats.xliff import Segment, Xliff, follow_switch
from fstmt.text.placeholders import Code, Kind, Piece, split_placeholders

_PAIRED_CODES = {"bpt": "ept", "bx": "ex", "sc": "ec", "sm": "em"}
_PARTNERS = {
    name: (kind, pair[0])
    for pair in _PAIRED_CODES.items()
    for name, kind in zip(pair, (Kind.OPENING, Kind.CLOSING), strict=True)
}
_ANGULAR_TAG = re.compile(r"(START|CLOSE)_(\w+?)(?:_\d+)?").fullmatch
_UNTRANSLATABLE = "untranslatable"  # the name of a code that holds such text


def split_source(xliff: Xliff, segment: Segment) -> list[Piece]:
    """A segment's text and codes. A code holds inline elements exactly as they were written."""
    return list(_Splitter(xliff, segment).split(segment.source, segment.holder.inherited("translate") != "no"))


class _Splitter:
    """Reads one source in order, as an `<sm>` decides what may be translated until its `<em>`."""

    def __init__(self, xliff: Xliff, segment: Segment) -> None:
        self._xliff, self._switches = xliff, dict(segment.switches)

    def split(self, element: Element, is_translatable: bool) -> Iterator[Piece]:
        """Neighbours that may not be translated become one code, which moves as a word does."""
        for is_kept, run in groupby(self._split_children(element, is_translatable), _is_untranslatable):
            if is_kept:
                before, text, after = (whole := "".join(map(format_as_xml, run))).partition(whole.strip() or whole)
                kind = Kind.NAMED if is_translatable else Kind.BOUNDARY
                yield from filter(None, [before, Code(text, kind), after])
            else:
                yield from run

    def _split_children(self, element: Element, is_translatable: bool) -> Iterator[Piece]:
        content = (child for child in element.content if isinstance(child, str) or not child.is_deleted)
        for is_text, run in groupby(content, lambda child: isinstance(child, str)):
            if not is_text:
                for child in (each for each in run if isinstance(each, Element)):
                    yield from self._split_element(child, is_translatable)
                continue
            text = "".join(map(str, run))
            if not self._allows(is_translatable):
                yield Code(format_as_xml(text), name=_UNTRANSLATABLE)
            else:
                yield text if element.inherited("xml:space") == "preserve" else re.sub(r"[ \t\r\n]+", " ", text)

    def _allows(self, is_translatable: bool) -> bool:
        return next(reversed(self._switches.values()), is_translatable)

    def _split_element(self, element: Element, is_translatable: bool) -> Iterator[Piece]:
        attributes, was_allowed = element.attributes, self._allows(is_translatable)
        follow_switch(element, self._switches)
        is_allowed = was_allowed and self._allows(is_translatable)
        if element.name != "sm" and (attributes.get("mtype") == "protected" or "translate" in attributes):
            is_allowed = is_translatable = attributes.get("translate") == "yes"
        has_switch = any(
            each.attributes.get("translate") == "yes"
            or (each.name == "sm" and "translate" in each.attributes)
            or each.attributes.get("startRef") in self._switches
            for each in element.descendants()
        )
        if not is_allowed and not has_switch:
            yield Code(self._xliff.written(element), name=_UNTRANSLATABLE)
        elif element.name in CODES or not element.content:
            yield Code(self._xliff.written(element), *_classify_code(element))
        else:
            opening, closing = self._xliff.tags(element)
            is_wall = attributes.get("mtype") == "seg" or has_switch or not was_allowed
            yield Code(opening, Kind.BOUNDARY if is_wall else Kind.OPENING, element.name)
            yield from self.split(element, is_translatable)
            yield Code(closing, Kind.BOUNDARY if is_wall else Kind.CLOSING, element.name)


def _is_untranslatable(piece: Piece) -> bool:
    return isinstance(piece, Code) and piece.name == _UNTRANSLATABLE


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


def format_as_xml(piece: Piece) -> str:
    return piece.text if isinstance(piece, Code) else escape(ILLEGAL_IN_XML.sub("", piece), {"\r": "&#13;"})
