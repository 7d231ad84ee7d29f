"""The paragraphs of WordprocessingML.

Word cuts text into runs wherever it was edited or checked. Runs that look the same are joined here, and those that
differ from the rest of their paragraph become pairs of codes. A translated paragraph gets new runs.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple
from xml.sax.saxutils import escape

from fstmt.formats.documents.units import Span, Unit, get_span, has_letter, has_words
from fstmt.formats.markup import ILLEGAL_IN_XML, Element, XmlFile
from fstmt.text.placeholders import Code, Kind, Piece

# Properties that do not show, or that only fit the source's letters to a line.
_UNSEEN = {"lang", "noProof", "webHidden", "bCs", "iCs", "szCs", "kern", "spacing", "w", "snapToGrid", "rPrChange"}
_OUTDATED = {"proofErr", "lastRenderedPageBreak", "softHyphen"}  # they belong to the source's words and layout
_WRAPPERS = {"hyperlink", "ins", "moveTo", "smartTag", "customXml", "dir", "bdo", "sdt", "fldSimple"}
_FILLED_BY_WORD = {"dataBinding", "dropDownList", "comboBox", "date", "checkbox", "citation"}
_WORDS = {"sym", "oMath", "object", "ruby", "pgNum", "fldSimple", "sdt"}
_BREAKS = {"tab", "ptab", "br", "cr", "oMathPara"}
_MARKER = "marker"  # the name of a code that begins or ends a bookmark, a comment or the like
_SHOWS_TEXT = re.compile(r"\s*(?:HYPERLINK|TOC)\b", re.IGNORECASE).match
_IS_CODE_STYLE = re.compile(r"VerbatimChar|(?:HTML|Source|Inline)?Code(?:Char)?|SourceText|\w+Tok").fullmatch
_NO_BREAK_HYPHEN = "\u2011"


class _Format(NamedTuple):
    """How a run looks, and the XML that begins one."""

    look: frozenset[tuple[object, ...]]
    opening: str


class _Text(NamedTuple):
    text: str
    format: _Format


@dataclass
class _Field:
    """A field that has begun. Its instruction comes first, and then the result that Word last gave it."""

    items: list["_Text | Piece"]  # those of the element that it began in
    position: int  # of its beginning among them
    instruction: str = ""
    result: int = 0  # the position where its result begins, once it has

    @property
    def shows_text(self) -> bool:
        return bool(self.result and _SHOWS_TEXT(self.instruction))


def list_paragraphs(file: XmlFile) -> list[Unit]:
    reader = _ParagraphReader(file)
    for paragraph in file.units(("p",)):
        reader.read_paragraphs(paragraph)
    return reader.units


def _list_elements(element: Element | None) -> list[Element]:
    return [child for child in element.content if isinstance(child, Element)] if element else []


def _get_attribute(element: Element | None, name: str) -> str:
    """An attribute's value, whatever its prefix."""
    attributes = element.attributes.items() if element else ()
    return next((value for key, value in attributes if key.rpartition(":")[2] == name), "")


class _ParagraphReader:
    def __init__(self, file: XmlFile) -> None:
        self.file, self.units = file, list[Unit]()
        self._fields = list[_Field]()
        self._openings = dict[str, str]()  # of the runs inside each pair of codes, by its name

    def read_paragraphs(self, element: Element) -> None:
        """Read an element if it is a paragraph, and the paragraphs of the text boxes in it."""
        if element.name == "p" and (children := [e for e in _list_elements(element) if e.name != "pPr"]):
            prefix = re.split(r"[\s>]", self.file.tags(element)[0])[0][1:-1]
            pieces, opening = self._join_runs(self._read_items(children, prefix))
            style = _get_attribute((element.child("pPr") or element).child("pStyle"), "val")
            if has_words(pieces) and not _IS_CODE_STYLE(style) and element.parent and element.parent.name != "txBody":
                write = partial(self._write, pieces, opening, prefix)
                self.units.append(Unit(children[0].start, element.close, pieces, write))
        for child in _list_elements(element):
            if child.name not in ("del", "moveFrom"):
                outer, self._fields = self._fields, []
                self.read_paragraphs(child)
                self._fields = outer

    def _read_items(self, elements: list[Element], prefix: str) -> list[_Text | Piece]:
        items = list[_Text | Piece]()
        for element in elements:
            if element.name == "r":
                self._read_run(element, prefix, items)
            elif element.name in _WRAPPERS and (content := _find_content(element)):
                items += self._read_wrapper(element, content, prefix)
            elif element.name not in _OUTDATED:
                items.append(self._make_code(element))
        return items

    def _read_wrapper(self, element: Element, content: list[Element], prefix: str) -> list[Piece]:
        pieces, opening = self._join_runs(self._read_items(content, prefix))
        first, last = (
            Span.of("", element.start, content[0].start),
            Span.of("", self.file.end(content[-1]), self.file.end(element)),
        )
        if has_words(pieces):
            return self._enclose(first, pieces, last, opening)
        kinds = {
            piece.kind if isinstance(piece, Code) else Kind.NAMED if piece.strip() else Kind.SPACE for piece in pieces
        }
        kind = next((kind for kind in (Kind.BOUNDARY, Kind.NAMED, Kind.SPACE) if kind in kinds), Kind.POINT)
        return [Code(Span.of("", first.start, last.end), kind)]

    def _read_run(self, run: Element, prefix: str, items: list[_Text | Piece]) -> None:
        properties = run.child("rPr")
        format = _Format(
            _describe_look(properties), f"<{prefix}r>{self.file.written(properties) if properties else ''}"
        )
        is_code = properties and _IS_CODE_STYLE(_get_attribute(properties.child("rStyle"), "val"))
        is_raised = properties and _get_attribute(properties.child("vertAlign"), "val").endswith("script")
        for child in _list_elements(run):
            if child is properties or child.name in _OUTDATED:
                continue
            code = self._make_code(child, format.opening, f"</{prefix}r>")
            text = _NO_BREAK_HYPHEN if child.name == "noBreakHyphen" else child.text() if child.name == "t" else None
            if child.name in ("fldChar", "instrText"):
                self._read_field_mark(child, code._replace(kind=Kind.BOUNDARY), items)
            elif text is None or (is_raised and text.strip() and not has_letter(text)):
                items.append(code)
            elif is_code or not all(field.shows_text for field in self._fields):
                items.append(code._replace(kind=Kind.NAMED))
            elif text:
                items.append(_Text(re.sub(r"[\n\r]", " ", text), format))

    def _read_field_mark(self, element: Element, code: Code, items: list[_Text | Piece]) -> None:
        items.append(code)
        mark = _get_attribute(element, "fldCharType")
        if mark == "begin":
            self._fields.append(_Field(items, len(items) - 1))
        elif self._fields and mark == "separate":
            self._fields[-1].result = len(items)
        elif self._fields and mark == "end":
            if (field := self._fields.pop()).items is items:
                items[field.position :] = self._close_field(field)
        elif self._fields:
            self._fields[-1].instruction += element.text()

    def _close_field(self, field: _Field) -> list[Piece]:
        """A field within one paragraph moves as a word does, and a hyperlink as a pair."""

        def cover(first: int, last: int) -> Span:
            head, tail = field.items[first], field.items[last]
            assert isinstance(head, Code) and isinstance(tail, Code)
            return Span.of("", get_span(head).start, get_span(tail).end, get_span(head).before, get_span(tail).after)

        if not field.shows_text:
            return [Code(cover(field.position, -1), Kind.NAMED if field.result else Kind.POINT)]
        pieces, opening = self._join_runs(field.items[field.result : -1])
        return self._enclose(cover(field.position, field.result - 1), pieces, cover(-1, -1), opening)

    def _make_code(self, element: Element, before: str = "", after: str = "") -> Code:
        kind = Kind.NAMED if element.name in _WORDS else Kind.BOUNDARY if element.name in _BREAKS else Kind.POINT
        span = Span.of("", element.start, self.file.end(element), before, after)
        return Code(span, kind, _MARKER if element.name.endswith(("Start", "End")) else "")

    def _enclose(self, first: Span, pieces: list[Piece], last: Span, opening: str) -> list[Piece]:
        """A pair of codes round text whose runs begin with `opening`."""
        name = str(len(self._openings))
        self._openings[name] = opening
        return [Code(first, Kind.OPENING, name), *pieces, Code(last, Kind.CLOSING, name)]

    def _join_runs(self, items: list[_Text | Piece]) -> tuple[list[Piece], str]:
        """The items with a pair round each stretch that lacks their commonest format, and that format's XML."""
        texts = [item for item in items if isinstance(item, _Text)]
        lengths = Counter[frozenset[tuple[object, ...]]]()
        for text, format in texts:
            lengths[format.look] += len(text.strip())
        usual = max(
            (format for _, format in texts), key=lambda format: lengths[format.look], default=_Format(frozenset(), "")
        )
        pieces = list[Piece]()
        for look, group in groupby(zip(_list_looks(items, usual), items, strict=True), lambda pair: pair[0]):
            run = [item for _, item in group]
            inner = [item.text if isinstance(item, _Text) else item for item in run]
            own = next((item.format for item in run if isinstance(item, _Text) and item.text.strip()), usual)
            nothing = Span.of("", 0, 0)
            pieces += inner if look == usual.look else self._enclose(nothing, inner, nothing, own.opening)
        return pieces, usual.opening

    def _write(self, source: list[Piece], opening: str, prefix: str, pieces: list[Piece]) -> list[str]:
        # Markers keep their order, so that none ends before it begins.
        markers = (piece for piece in source if isinstance(piece, Code) and piece.name == _MARKER)
        written, openings = list[str](), [opening]
        for piece in pieces:
            if isinstance(piece, str):
                start, end = f'<{prefix}t xml:space="preserve">', f"</{prefix}t>"
                text = escape(ILLEGAL_IN_XML.sub("", piece)).replace(
                    _NO_BREAK_HYPHEN, f"{end}<{prefix}noBreakHyphen/>{start}"
                )
                written.append(f"{openings[-1] or f'<{prefix}r>'}{start}{text}{end}</{prefix}r>")
                continue
            written.append(next(markers).text if piece.name == _MARKER else piece.text)
            if piece.kind is Kind.OPENING:
                openings.append(self._openings[piece.name])
            elif piece.kind is Kind.CLOSING:
                openings.pop()
        return written


def _list_looks(items: list[_Text | Piece], usual: _Format) -> Iterator[frozenset[tuple[object, ...]]]:
    """How each item looks. Spaces and points take the look of the text round them, if it is the same on both sides."""

    def is_neutral(item: _Text | Piece) -> bool:
        return not item.text.strip() if isinstance(item, _Text) else isinstance(item, Code) and item.kind is Kind.POINT

    looks = [item.format.look if isinstance(item, _Text) else usual.look for item in items]
    start = 0
    for neutral, group in groupby(items, is_neutral):
        end = start + len(list(group))
        is_inside = start > 0 and end < len(items) and looks[start - 1] == looks[end]
        yield from [looks[end] if is_inside else usual.look] * (end - start) if neutral else looks[start:end]
        start = end


def _describe_look(properties: Element | None) -> frozenset[tuple[object, ...]]:
    """The properties that show. A font's `hint` only says which script the typist's keyboard was set to."""
    described = (
        (element.name, *sorted(pair for pair in element.attributes.items() if not pair[0].endswith("hint")))
        for element in _list_elements(properties)
        if element.name not in _UNSEEN
    )
    return frozenset(described) - {("rFonts",)}


def _find_content(wrapper: Element) -> list[Element]:
    """The children of a wrapper that may be translated. There are none if Word fills it in."""
    if wrapper.name == "sdt":
        is_filled = any(setting.name in _FILLED_BY_WORD for setting in _list_elements(wrapper.child("sdtPr")))
        return [] if is_filled else _list_elements(wrapper.child("sdtContent"))
    if wrapper.name == "fldSimple" and not _SHOWS_TEXT(_get_attribute(wrapper, "instr")):
        return []
    return [child for child in _list_elements(wrapper) if not child.name.endswith("Pr")]
