"""Android's string resources."""

import re
from collections.abc import Iterator
from functools import partial
from xml.sax.saxutils import escape

from fstmt.core.lines import FilePath
from fstmt.formats.documents.units import ParsedDocument, Span, Unit, join_text
from fstmt.formats.markup import ILLEGAL_IN_XML, Element, XmlFile
from fstmt.text.placeholders import Code, Kind, Piece, split_placeholders

ROOT = "resources"
_IS_REFERENCE = re.compile(r"\s*+[@?][\w.:*+/]++\s*").fullmatch
_TOKEN = re.compile(
    r"""\\u(?P<number>[\da-fA-F]{4})|\\(?P<escaped>.)|(?P<tag><\w[^<>"\\]*+"[^<>]*+>)|(?P<space>[ \t\n\r]++)|.""",
    re.DOTALL,
)
_IS_QUOTED = re.compile(r'\s*+"(?:[^"\\]|\\.)*+"\s*', re.DOTALL).fullmatch
_CDATA = re.compile(r"\s*+<!\[CDATA\[((?:(?!\]\]>).)*+)\]\]>\s*", re.DOTALL)
_COMMENT = re.compile(r"<!\[CDATA\[.*?\]\]>|(<!--.*?-->)", re.DOTALL)
_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", '"': '\\"', "\n": "\\n", "\t": "\\t"})


def read_android_strings(path: FilePath, encoding: str) -> ParsedDocument:
    file = XmlFile(path, encoding, ROOT)
    units = [
        _read_string(file, element, resource.attributes.get("name", ""))
        for resource in file.units(("string", "plurals", "string-array"))
        for element in ([resource] if resource.name == "string" else resource.children("item"))
        if element.content and element.inherited("translatable") != "false" and not _IS_REFERENCE(element.text())
    ]
    return ParsedDocument.of_text(path, file.data, file.encoding, units)


def _read_string(file: XmlFile, element: Element, name: str) -> Unit:
    start = element.start + len(file.tags(element)[0].encode())
    typed = file.data[start : element.close].decode()
    # Only Unicode can write every character in a CDATA section, which has no references.
    cdata = _CDATA.fullmatch(typed) if file.encoding.lower().startswith("utf") else None
    before, after = (typed[: cdata.start(1)], typed[cdata.end(1) :]) if cdata else ("", "")
    text = typed[len(before) : len(typed) - len(after)]
    before, after = (
        before + text[: len(text) - len(text.lstrip(" \t\n\r"))],
        text[len(text.rstrip(" \t\n\r")) :] + after,
    )
    after += "".join(_COMMENT.findall(typed))  # comments have no place among the translated words
    is_quoted = all(isinstance(child, str) for child in element.content) and _IS_QUOTED(element.text())
    write = partial(_write, before, after, bool(cdata), bool(is_quoted))
    pieces = _unescape(list(_list_pieces(file, element)))
    return Unit(start, element.close, pieces, write, name, element.attributes.get("quantity", ""))


def _list_pieces(file: XmlFile, element: Element) -> Iterator[Piece]:
    for child in element.content:
        if isinstance(child, str):
            yield child
        elif child.name == "g" or not child.content:
            is_ordered = any(
                isinstance(p, Code) and p.kind is Kind.POSITIONAL for p in split_placeholders(child.text())
            )
            kind = Kind.BOUNDARY if child.name == "br" else Kind.NAMED if child.content else Kind.POINT
            yield Code(Span.of("", child.start, file.end(child)), Kind.POSITIONAL if is_ordered else kind)
        else:
            kinds = (Kind.BOUNDARY,) * 2 if child.name in ("p", "li", "ul", "div") else (Kind.OPENING, Kind.CLOSING)
            yield Code(Span.of("", child.start, child.start + len(file.tags(child)[0].encode())), kinds[0], child.name)
            yield from _list_pieces(file, child)
            yield Code(Span.of("", child.close, file.end(child)), kinds[1], child.name)


def _unescape(pieces: list[Piece]) -> list[Piece]:
    """Read the text as Android does: white space collapses, except between double quotes."""
    read, in_quotes = list[Piece](), False
    joined = join_text(pieces)
    for index, piece in enumerate(joined):
        if isinstance(piece, Code):
            read.append(piece)
            in_quotes &= piece.is_word  # a style's tag ends a quotation, but <xliff:g> does not
            continue
        for found in _TOKEN.finditer(piece):
            if found[0] == '"':
                in_quotes = not in_quotes
            elif found["space"] and not in_quotes:
                is_edge = (index, found.start()) == (0, 0) or (index, found.end()) == (len(joined) - 1, len(piece))
                read.append("" if is_edge else " ")
            elif found["tag"]:  # HTML whose quotes are not escaped, and must not become so
                read.append(Code(found[0], Kind.OPENING, re.split(r"\W", found[0])[1].lower()))
            elif found["number"]:
                read.append(chr(int(found["number"], 16)))
            else:
                read.append({"n": "\n", "t": "\t"}.get(found["escaped"], found["escaped"] or found[0]))
    return [_join_surrogates(piece) if isinstance(piece, str) else piece for piece in join_text(read)]


def _join_surrogates(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _write(before: str, after: str, is_cdata: bool, is_quoted: bool, pieces: list[Piece]) -> list[str]:
    written = list[str]()
    for index, piece in enumerate(pieces):
        text = piece.text if isinstance(piece, Code) else _escape(piece, is_quoted, not index, index == len(pieces) - 1)
        if not isinstance(text, Span):
            text = text.replace("]]>", "]]]]><![CDATA[>") if is_cdata else escape(text)
        written.append(text)
    return [before + '"' * is_quoted, *written, '"' * is_quoted + after]


def _escape(text: str, is_quoted: bool, is_first: bool, is_last: bool) -> str:
    """Escape what Android would read as syntax, and the spaces that it would drop."""
    text = re.sub(
        rf"[^\S ]|{ILLEGAL_IN_XML.pattern}", lambda found: f"\\u{ord(found[0]):04X}", text.translate(_ESCAPES)
    )
    if is_quoted:
        return text
    text = re.sub("(?<= ) " + r"|\A " * is_first + r"| \Z" * is_last, r"\\u0020", text)
    return "\\" + text if is_first and text.startswith(("@", "?")) else text
