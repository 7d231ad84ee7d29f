"""Markdown: finding the text. `markdown_writer.py` writes its translation."""

import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it.token import Token

from fstmt.core.lines import FilePath
from fstmt.formats.documents.html import HtmlReader, blank_front_matter
from fstmt.formats.documents.markdown_syntax import Block, Environment, parse_blocks, parse_inline
from fstmt.formats.documents.markdown_writer import ADDRESS, InlineWriter, write_plain_text
from fstmt.formats.documents.templates import STATEMENT, VALUE, mask_templates
from fstmt.formats.documents.units import ParsedDocument, Span, Unit, read_text
from fstmt.text.placeholders import Code, Kind, Piece

# Site generators' lines and blocks, which CommonMark would take for paragraphs.
_DIRECTIVES = re.compile(
    r"""^[ ]*+ (?: :::.* | \[\[?_?(?i:toc)_?\]\]? | \*\[[^\]\n]++\]:.* | --8<--.* ) \r?$
      | \{%-?\ (highlight|comment)\b (?s: (?!\{%-?\ (?:end)?\1) . )*+ \{%-?\ end\1\ -?%\}""",
    re.VERBOSE | re.MULTILINE,
)
# Extensions that live in the text: tasks, alerts, attribute lists, bare addresses, wiki links and emoji.
_EXTENSIONS = re.compile(
    rf"""(?P<BOUNDARY> (?<![^\n]) \[ (?: [ xX] | !\w++ ) \] | \{{ (?: : | \ ?[\#.] ) [^{{}}]*+ \}} | {STATEMENT}++ )
      | (?P<address> (?: \b (?: https?:// | ftp:// | www\. ) [^\s<]++ | (?<![\w.+-]) [\w.+-]++ @ [\w-]++ \. [\w.-]++ ) )
      | (?P<NAMED> {VALUE}++ | \[\[ [^\[\]]++ \]\] | \[\^ [^\s\[\]]++ \] | (?<!\w) : [a-z\d_+-]++ : (?!\w) )
      | [ \t]++ | (?P<words> \w++ | . )""",
    re.VERBOSE | re.DOTALL,
)
# Other line ends only wrap a paragraph. These follow a sentence, or part the rows of a table that has no header.
_MEANT_LINE_END = re.compile(r"(?<=[\w)`*]{3}[.!?:])\s++(?![a-z])|(?<=[|。！？])|\s*+\|").match
_LONE_TAG = re.compile(r"<[^<>]*+>\s*+").fullmatch
_TITLE = re.compile(r"""[ \t\n]"([^"\\\n&]++)"\s*+\)\Z""")
_PLAIN_ALT = re.compile(r"!\[([^\[\]\\`*<&\n]++)\](?!\[\])[(\[]")
_KINDS = {"hardbreak": Kind.SPACE, "image": Kind.POINT, "footnote_ref": Kind.POINT}
_ELEMENTS = {"link": "a", "em": "em", "strong": "strong", "s": "s"}


def read_markdown(path: FilePath, encoding: str) -> ParsedDocument:
    text, encoding = read_text(path, encoding)
    body = _DIRECTIVES.sub(lambda found: " " * len(found[0]), blank_front_matter(text))
    body = "\n" + body[1:] if body.startswith("\ufeff") else body
    environment = Environment()
    blocks = [block for block in parse_blocks(body, environment) if block.lines]
    reader = _MarkdownReader(path, text, _mask_all_but(blocks, body), environment)
    for block in blocks:
        reader.read_block(block)
    return ParsedDocument.of_text(path, text, encoding, reader.units)


def _mask_all_but(blocks: list[Block], text: str) -> str:
    """The text with white space for all that is round and between the blocks' lines, such as a quote's `>`."""
    pieces, done = list[str](), 0
    for block in blocks:
        (start, end), *rest = block.lines
        lines = [text[start:end]]
        lines += ["\n".ljust(after[0] - before[1]) + text[slice(*after)] for before, after in pairwise(block.lines)]
        pieces += ["\n" * (start - done), mask_templates("".join(lines))]
        done = rest[-1][1] if rest else end
    return "".join(pieces)


class _MarkdownReader(HtmlReader):
    """Markdown's own marks go into the same flow as its HTML, as an element may hold either."""

    def __init__(self, path: FilePath, source: str, view: str, environment: Environment) -> None:
        super().__init__(path, source, view)
        self.environment = environment

    def read_block(self, block: Block) -> None:
        (start, first_end), end = block.lines[0], block.lines[-1][1]
        if block.kind != "html":
            self._read_inline(block.kind, start, end)
            return
        if _LONE_TAG(self.view, start, first_end):  # with text on its line, it would begin a paragraph
            self.feed(start, first_end)
            self.flow.add(Code(self.get_span(first_end, first_end), Kind.BOUNDARY))
            start = first_end
        self.feed(start, end)
        self.cut_units()

    def _read_inline(self, kind: str, start: int, end: int) -> None:
        opened = start  # where the text of the last link began
        for token, left, right in parse_inline(self.view[start:end], self.environment):
            span = self.get_span(start + left, start + right)
            if token.type == "html_inline":
                self.feed(span.start, span.end)
            elif token.nesting > 0:
                self.start_element(_ELEMENTS[token.type.removesuffix("_open")], span, {})
                opened = span.end if token.type == "link_open" else opened
            elif token.type == "link_close":
                self._end_link(opened, span)
            elif token.nesting < 0:
                self.flow.end(_ELEMENTS[token.type.removesuffix("_close")], span)
            else:
                for piece in self._read_token(token, span):
                    self.flow.add(piece)
        self.flow.end_paragraph()
        pieces = self.flow.take()
        writer = InlineWriter(kind, self.view[start:end], pieces, self.find_spellings(pieces), self.environment)
        self.units.append(Unit(start, end, pieces, writer.write))

    def _end_link(self, opened: int, closing: Span) -> None:
        """The text of `[a]` and `[a][]` is also its label, which a translation must name."""
        label = " ".join(self.view[opened : closing.start].split())
        if closing in ("]", "][]"):
            closing = Span.of(f"][{label}]", closing.end, closing.end, f"][{label}]")
        self._add_plain_text(_TITLE.search(self.view, closing.start, closing.end))
        self.flow.end("a", closing)

    def _read_token(self, token: Token, span: Span) -> Iterator[Piece]:
        if token.type == "text":
            yield from self._split_words(span.start, span.end)
        elif token.type == "softbreak":
            is_kept = _MEANT_LINE_END(self.view, span.start)
            yield Code(span, Kind.BOUNDARY) if is_kept else Span.of(" ", span.start, span.end)
        elif token.type == "text_special":
            yield Span.of(token.content if token.content.strip("\t\n\r") else " ", span.start, span.end)
        else:
            if token.type == "image":
                self._add_plain_text(_PLAIN_ALT.match(self.view, span.start, span.end))
                self._add_plain_text(_TITLE.search(self.view, span.start, span.end))
            yield Code(span, _KINDS.get(token.type, Kind.NAMED))

    def _split_words(self, start: int, end: int) -> Iterator[Piece]:
        while found := _EXTENSIONS.search(self.view, start, end):
            start = found.start() + len(_trim_address(found[0])) if found["address"] else found.end()
            span = self.get_span(found.start(), start)
            if found["address"]:
                yield Code(span, name=ADDRESS)
            elif found["BOUNDARY"] or found["NAMED"]:
                yield Code(span, Kind[str(found.lastgroup)])
            else:
                yield span if found["words"] else Span.of(" ", *found.span())

    def _add_plain_text(self, found: re.Match[str] | None) -> None:
        """Add an image's description or a title."""
        if found and self.flow.allows_translation:
            self.units.append(Unit(*found.span(1), list(self._split_words(*found.span(1))), write_plain_text))


def _trim_address(address: str) -> str:
    """Leave out the punctuation that follows an address."""
    return address.rstrip("?!.,:;'\"" + ")" * (address.count(")") > address.count("(")))
