"""HTML pages, fragments and templates."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from html import unescape
from html.parser import HTMLParser
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath
from fstmt.formats.documents.flow import MAX_DEPTH, Flow, split_units
from fstmt.formats.documents.templates import STATEMENT, VALUE, mask_templates
from fstmt.formats.documents.units import LanguageMark, ParsedDocument, Span, Unit, get_span, read_text
from fstmt.text.placeholders import Code, Kind, Piece

_DECLARATION = rb"""(?i)(?:<meta\s[^<>]*charset|\A<\?xml[^<>]*encoding)\s*=\s*["']?([\w.-]+)"""
_ATTRIBUTE = re.compile(r"""([^\s/>][^\s/>=]*+)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?""")
_TEXT_ATTRIBUTES = {"alt", "title", "placeholder", "aria-label", "aria-description", "aria-placeholder"}
_OWN_TEXT_ATTRIBUTE = {"optgroup": "label", "option": "label", "track": "label", "th": "abbr", "table": "summary"}
_TEXT_METADATA = re.compile(r"description|keywords|(?:og|twitter):(?:title|description|image:alt)", re.IGNORECASE)
_LANGUAGE = re.compile(r"""["']?(?P<tag>(?P<language>[A-Za-z]{2,3})(?:[-_][A-Za-z\d]+)*)["']?""")
_SPACE = " \t\n\r\f"
_WORD = f"[^{_SPACE}&{VALUE}{STATEMENT}\ufeff]++"
_TEXT = re.compile(
    rf"(?P<space>[{_SPACE}]++)|(?P<value>{VALUE}++)|(?P<statement>[{STATEMENT}\ufeff]++)|(?P<entity>&#?\w++;?)"
    rf"|{_WORD}(?: {_WORD})*+|&"
)
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": " ", "\r": " "}
_QUOTES = {'"': "&quot;", "'": "&#39;"}
TEMPLATE_OPENING = re.compile(r"\{(?=[{%#])|(?<=\$)\{")


def read_html(path: FilePath, encoding: str) -> ParsedDocument:
    text, encoding = read_text(path, encoding, _DECLARATION)
    reader = HtmlReader(path, text, mask_templates(blank_front_matter(text)))
    reader.feed(0, len(text))
    reader.cut_units()
    return ParsedDocument.of_text(path, text, encoding, reader.units, language_marks=reader.language_marks)


def blank_front_matter(text: str) -> str:
    """The text with spaces for the YAML or TOML settings that site generators read from its top."""
    found = re.match(
        r"\ufeff?(---|\+\+\+)[ \t]*\r?\n(?=\s*[\w\"'-]+ *[:=]|[#\[])(?s:.*?)\n(?:\1|\.\.\.)[ \t\r]*(?![^\n])", text
    )
    return " " * found.end() + text[found.end() :] if found else text


class _Token(NamedTuple):
    kind: str  # start, empty, end, text, comment or other
    start: int
    name: str = ""


class _Tokenizer(HTMLParser):
    """Lists where each tag, comment and text begins."""

    CDATA_CONTENT_ELEMENTS = ("script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes")  # type: ignore

    def __init__(self, text: str) -> None:
        super().__init__()
        self.tokens = list[_Token]()
        self._line_starts = [0, *(found.end() for found in re.finditer("\n", text))]
        self.feed(text)
        # What the parser still holds is text, or else a tag, a comment or a script that never ends.
        if self.rawdata:
            self._add("other" if self.rawdata.startswith("<") or self.cdata_elem else "text")

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._add("start", tag)

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        self._add("empty", tag)

    def handle_endtag(self, tag: str) -> None:
        self._add("end", tag)

    def handle_data(self, data: str) -> None:
        self._add("text")

    def handle_comment(self, data: str) -> None:
        self._add("comment")

    def handle_decl(self, decl: str) -> None:
        self._add("other")

    def handle_pi(self, data: str) -> None:
        self._add("other")

    def unknown_decl(self, data: str) -> None:
        self._add("other")

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Read `<![...>` as browsers do. Older versions of the parser fail on it."""
        return self.parse_bogus_comment(i, report)

    def _add(self, kind: str, name: str = "") -> None:
        line, column = self.getpos()
        self.tokens.append(_Token(kind, self._line_starts[line - 1] + column, name))


class HtmlReader:
    """Finds the units in the HTML of a `source`. The `view` is the source with all that is no HTML masked."""

    def __init__(self, path: FilePath, source: str, view: str) -> None:
        self.path, self.source, self.view = path, source, view
        self.flow, self.units = Flow(view), list[Unit]()
        self.language_marks = list[LanguageMark]()
        self._language = ""  # of the page, without its region

    def feed(self, start: int, end: int) -> None:
        """Add this part of the view to the flow, and its attributes to the units."""
        tokens = _Tokenizer(self.view[start:end]).tokens
        for token, following in zip(tokens, [*(each.start for each in tokens[1:]), end - start], strict=False):
            span = self.get_span(start + token.start, start + following)
            if token.kind == "text":
                for piece in self.split_text(span.start, span.end):
                    self.flow.add(piece)
            elif token.kind == "end":
                self.flow.end(token.name, span)
            elif token.name:
                self._add_start_tag(token, span)
            else:
                self.flow.add(Code(span, Kind.POINT if token.kind == "comment" else Kind.BOUNDARY))

    def start_element(self, name: str, tag: Span, attributes: Mapping[str, str], is_empty: bool = False) -> bool:
        """Like `Flow.start`, within the limit of depth."""
        if self.flow.depth > MAX_DEPTH:
            line = self.source.count("\n", 0, tag.start) + 1
            raise InputError(self.path, line, f"elements are nested deeper than the limit of {MAX_DEPTH:,}")
        return self.flow.start(name, tag, attributes, is_empty)

    def cut_units(self) -> None:
        """Make units of all that is in the flow."""
        for pieces in split_units(self.flow.take()):
            write = partial(_write, _ESCAPES | self.find_spellings(pieces), "")
            self.units.append(Unit(get_span(pieces[0]).start, get_span(pieces[-1]).end, pieces, write))

    def get_span(self, start: int, end: int) -> Span:
        return Span.of(self.view[start:end], start, end)

    def split_text(self, start: int, end: int) -> Iterator[Piece]:
        """Split text into words, white space, characters that are written as entities, and templates."""
        for found in _TEXT.finditer(self.view, start, end):
            text = unescape(found[0]) if found["entity"] else " " if found["space"] else found[0]
            if found["statement"]:
                yield Code(self.get_span(*found.span()), Kind.BOUNDARY)
            elif found["value"] or (text == found["entity"] and text.endswith(";")):
                yield Code(self.get_span(*found.span()))
            else:
                yield Span.of(text if text.strip(_SPACE) else " ", *found.span())

    def find_spellings(self, pieces: Sequence[Piece]) -> dict[str, str]:
        """The entities in a text by their characters, so that its translation has `&nbsp;` where it has."""
        typed = {
            span: self.source[span.start : span.end] for span in pieces if isinstance(span, Span) and len(span) == 1
        }
        return {str(char): text for char, text in typed.items() if text[0] + text[-1] == "&;" and char != " "}

    def _add_start_tag(self, token: _Token, tag: Span) -> None:
        matches = list(_ATTRIBUTE.finditer(self.view, tag.start + 1 + len(token.name), tag.end))
        values = {found[1].lower(): (found[2] or "").strip("\"'") for found in reversed(matches)}
        if self.start_element(token.name, tag, values, token.kind == "empty"):
            for found in matches:
                if found[2] and _holds_text(token.name, found[1].lower(), values):
                    self._add_attribute(*found.span(2))
                elif found[2] and found[1].lower() in ("lang", "xml:lang"):
                    self._add_language_mark(token.name, *found.span(2))

    def _add_language_mark(self, element: str, start: int, end: int) -> None:
        """Note the page's language, and each later mention of it. That of a foreign phrase stays as it is."""
        if found := _LANGUAGE.fullmatch(self.view, start, end):
            if element in ("html", "body") and not self._language:
                self._language = found["language"].lower()
            if found["language"].lower() == self._language:
                self.language_marks.append(LanguageMark(*found.span("tag")))

    def _add_attribute(self, start: int, end: int) -> None:
        is_quoted = self.view[start] in _QUOTES
        quote, pieces = (
            self.view[start] if is_quoted else '"',
            list(self.split_text(start + is_quoted, end - is_quoted)),
        )
        escapes = _ESCAPES | {quote: _QUOTES[quote]} | self.find_spellings(pieces)
        self.units.append(Unit(start, end, pieces, partial(_write, escapes, quote)))


def _holds_text(element: str, attribute: str, values: Mapping[str, str]) -> bool:
    if (element, attribute) == ("meta", "content"):
        return bool(_TEXT_METADATA.fullmatch(values.get("name") or values.get("property", "")))
    if (element, attribute) == ("input", "value"):
        kind = values.get("type", "").lower()
        return kind in ("button", "reset") or (kind == "submit" and "name" not in values)  # a named value is sent
    is_text = attribute in _TEXT_ATTRIBUTES or attribute == _OWN_TEXT_ATTRIBUTE.get(element)
    return is_text and element not in ("link", "style")


def _write(escapes: dict[str, str], quote: str, pieces: list[Piece]) -> list[str]:
    table = str.maketrans(escapes)
    written = (
        piece.text if isinstance(piece, Code) else TEMPLATE_OPENING.sub("&#123;", piece.translate(table))
        for piece in pieces
    )
    return [quote, *written, quote]
