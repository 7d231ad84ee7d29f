"""Streaming XML parsing for TMX and XLIFF. Elements keep their byte offsets, so a file can be edited in place."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath
from fstmt.formats.declared import read_declared

MAX_DEPTH = 200
MAX_UNIT_BYTES = 20_000_000
# The inline elements of TMX and XLIFF that hold or stand for the original file's codes, and not for text.
CODES = frozenset(["bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec", "sm", "em", "cp"])
ILLEGAL_IN_XML = re.compile("[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]")
_BETWEEN_WORDS = frozenset(["ph", "x", "cp"])
_PLACEHOLDER = re.compile(r"[%$][^\s<>]+|\{[^\\<>]*\}")
_LINE_BREAK = re.compile(r"lb|\s+|\\n|<br\s*/?>", re.IGNORECASE)
_DECLARATION = rb"""\A<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)"""
_TAG = re.compile(rb"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_CHUNK = 1 << 20


@dataclass(slots=True, eq=False)
class Element:
    """An XML element. Its offsets refer to `XmlFile.data`."""

    name: str  # without its prefix
    attributes: dict[str, str]
    parent: "Element | None"
    line: int
    start: int  # where its start tag begins
    close: int = 0  # where its end tag begins, if it has one
    content: list["str | Element"] = field(default_factory=list)

    def children(self, name: str) -> list["Element"]:
        return [child for child in self.content if isinstance(child, Element) and child.name == name]

    def child(self, name: str) -> "Element | None":
        return next(iter(self.children(name)), None)

    def descendants(self) -> Iterator["Element"]:
        """The elements inside it, in the file's order."""
        for child in self.content:
            if isinstance(child, Element):
                yield child
                yield from child.descendants()

    @property
    def is_deleted(self) -> bool:
        """Whether it holds a deletion that Trados or memoQ has tracked."""
        return self.attributes.get("mtype") == "x-sdl-deleted" or self.attributes.get("mq:tctype") == "del"

    def inherited(self, attribute: str) -> str:
        """Get an attribute from this element or its nearest ancestor that has it; blank if none has."""
        return self.attributes.get(attribute) or (self.parent.inherited(attribute) if self.parent else "")

    def text(self, placeholders: bool = False) -> str:
        """Get the text without formatting codes. With `placeholders`, keep codes that are variables, such as `%s`."""
        # A standalone code between two words becomes a space. NUL can mark such codes because XML forbids it.
        words = "".join(self._collect_text(placeholders))
        return re.sub(r"(?<=[\w.,:;!?)\]])\0++(?=[\w(\[¿¡])", " ", words).replace("\0", "")

    def _collect_text(self, placeholders: bool) -> Iterator[str]:
        for child in self.content:
            if isinstance(child, str):
                yield child
            elif child.name not in CODES and not child.is_deleted:
                yield from child._collect_text(placeholders)
            elif child.name in _BETWEEN_WORDS:
                yield child._choose_replacement(placeholders)

    def _choose_replacement(self, placeholders: bool) -> str:
        """Choose the text for a standalone code: its variable, a space for a line break, or else a NUL."""
        native = "".join(child for child in self.content if isinstance(child, str))
        spellings = [native, *(self.attributes.get(name, "") for name in ("equiv-text", "equiv", "disp"))]
        if placeholders and (variable := next(filter(_PLACEHOLDER.fullmatch, spellings), None)):
            return variable
        kinds = (self.attributes.get(name, "").removeprefix("xlf:") for name in ("type", "ctype", "subType"))
        return " " if any(map(_LINE_BREAK.fullmatch, [*spellings, *kinds])) else "\0"


class XmlFile:
    """An XML file, held in `data` as UTF-8. `encoding` is the one to write it back in."""

    def __init__(self, path: FilePath, encoding: str, root: str) -> None:
        text, self.encoding = read_declared(path, encoding, _DECLARATION)
        self.path, self.root, self.data = path, root, text.encode()

    def units(self, names: Collection[str]) -> Iterator[Element]:
        """Yield the elements with these names, each with its content and its ancestors."""
        reader = _UnitParser(self.path, self.root, names)
        for start in range(0, len(self.data) + 1, _CHUNK):
            yield from reader.feed(self.data[start : start + _CHUNK], start + _CHUNK > len(self.data))

    def tags(self, element: Element) -> tuple[str, str]:
        """Get the start tag and the end tag as they were written. The end tag of `<a/>` is blank."""
        opening = self._read_tag(element.start)
        return opening, "" if opening.endswith("/>") else self._read_tag(element.close)

    def end(self, element: Element) -> int:
        """Find the offset just after the element."""
        opening, closing = self.tags(element)
        return element.close + len(closing.encode()) if closing else element.start + len(opening.encode())

    def written(self, element: Element) -> str:
        """Get the whole element as it was written."""
        return self.data[element.start : self.end(element)].decode()

    def _read_tag(self, position: int) -> str:
        tag = _TAG.match(self.data, position)
        assert tag, "expat found a tag here"
        return tag[0].decode()


class _UnitParser:
    """An incremental expat parser that builds only the wanted elements. It opens no DTD and expands no entity."""

    def __init__(self, path: FilePath, root: str, names: Collection[str]) -> None:
        self.path, self.root, self.names = path, root, names
        self.open: list[Element] = []
        self.unit: Element | None = None
        self.finished: list[Element] = []
        self.parser = parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._on_start, self._on_end
        parser.CharacterDataHandler = self._on_text
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity

    def feed(self, data: bytes, final: bool) -> list[Element]:
        """Parse more bytes, and return the units that they complete."""
        try:
            self.parser.Parse(data, final)
        except expat.ExpatError as error:
            problem = f"this is not well-formed XML: {expat.ErrorString(error.code)}"
            raise InputError(self.path, error.lineno, problem) from None
        if self.unit and self.parser.CurrentByteIndex - self.unit.start > MAX_UNIT_BYTES:
            raise InputError(self.path, self.unit.line, f"the unit is over the limit of {MAX_UNIT_BYTES:,} bytes")
        finished, self.finished = self.finished, []
        return finished

    def _on_start(self, name: str, attributes: dict[str, str]) -> None:
        name, parent = name.rpartition(":")[2], self.open[-1] if self.open else None
        if parent is None and name != self.root:
            self._refuse(f"the file begins with <{name}>, and not with <{self.root}>")
        if len(self.open) == MAX_DEPTH:
            self._refuse(f"elements are nested deeper than the limit of {MAX_DEPTH}")
        element = Element(name, attributes, parent, self.parser.CurrentLineNumber, self.parser.CurrentByteIndex)
        if self.unit:
            self.open[-1].content.append(element)
        elif name in self.names:
            self.unit = element
        self.open.append(element)

    def _on_end(self, name: str) -> None:
        element = self.open.pop()
        element.close = self.parser.CurrentByteIndex
        if element is self.unit:
            self.finished.append(element)
            self.unit = None

    def _on_text(self, text: str) -> None:
        if self.unit:
            self.open[-1].content.append(text)

    def _refuse_entity(self, name: str, *details: object) -> None:
        self._refuse(f"the entity &{name}; is not one of XML's own, and is not expanded; write its text in its place")

    def _refuse(self, problem: str) -> NoReturn:
        raise InputError(self.path, self.parser.CurrentLineNumber, problem)
