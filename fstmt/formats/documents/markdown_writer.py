"""Writing a translation as Markdown that has the structure of its source, and no other."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fstmt.formats.documents.html import TEMPLATE_OPENING
from fstmt.formats.documents.markdown_syntax import Environment, get_parser, parse_inline
from fstmt.formats.documents.units import Span, get_text, join_text
from fstmt.text.placeholders import Code, Kind, Piece

ADDRESS = "address"  # the name of a code that GitHub turns into a link, up to the next space
_SYNTAX = re.compile(r"[`*\[\]<|~$]|(?<![^\W_])_|_(?![^\W_])|\\(?![^\W_])|&(?=#?\w+;)")
_ALWAYS_ESCAPED = frozenset("\\&")
_BLOCK_START = re.compile(r"\A(?:\d{1,9}(?=[.)](?!\S))|(?=>|#+(?!\S)|[-+*:](?!\S)|[-=:| ]+\Z|:::|!!!|\?\?\?))")
_DELIMITERS = tuple("*_~")
_ENDS_EMAIL = re.compile(r"(?!\.?[\w-])").match
_ENDS_URL = re.compile(r"""[?!.,:;'")]*+(?:\s|\Z)""").match
_TEXT_TOKENS = ("text", "text_special", "softbreak")


def write_plain_text(pieces: list[Piece]) -> list[str]:
    """Write an image's description or a title."""
    return [p.text if isinstance(p, Code) else _escape(p, frozenset()).replace('"', '\\"') for p in pieces]


def _escape(text: str, bare: frozenset[str]) -> str:
    """Escape what may be read as syntax, except for the `bare` characters."""
    text = _SYNTAX.sub(lambda found: found[0] if found[0] in bare else "\\" + found[0], re.sub(r"[\t\n\r]", " ", text))
    return TEMPLATE_OPENING.sub("&#123;", text)


class InlineWriter(NamedTuple):
    """Writes the translation of one paragraph, heading or cell."""

    kind: str
    source: str
    pieces: Sequence[Piece]  # of the source
    spellings: dict[str, str]
    environment: Environment

    def write(self, translation: list[Piece]) -> list[str] | None:
        """The first way of writing the translation that parses as the source does.

        Marks that the source leaves bare stay so if they can, as they may belong to an extension that is unknown here.
        """
        typed = {
            char
            for piece in self.pieces
            if isinstance(piece, Span) and len(piece) == piece.end - piece.start
            for char in piece
        }
        bare = frozenset(typed - _ALWAYS_ESCAPED - {"|" * (self.kind == "cell")})
        expected, translation = self._describe_structure(self.source), _space_addresses(translation)
        for pieces in (translation, _space_delimiters(translation)):
            for unescaped in (bare, frozenset[str]()):
                written = list(self._write(pieces, unescaped))
                if self._describe_structure("".join(written)) == expected:
                    return written
        return None

    def _write(self, pieces: list[Piece], bare: frozenset[str]) -> Iterator[str]:
        entities = str.maketrans({char: entity for char, entity in self.spellings.items() if not _SYNTAX.match(char)})
        begins_line = self.kind != "heading" and not _BLOCK_START.match(self.source)
        for index, piece in enumerate(pieces):
            if isinstance(piece, Code):
                yield piece.text
                begins_line = piece.text.rstrip(" ").endswith("\n") or (piece.text == " " and self.kind == "paragraph")
                continue
            before, after = map(get_text, _get_neighbours(pieces, index))
            text = _escape(piece, bare).translate(entities)
            if "<" in self.spellings:
                text = text.replace("\\<", self.spellings["<"])  # not every dialect has that escape
            if begins_line:
                text = _BLOCK_START.sub(r"\g<0>\\", text.lstrip(" "))
            if text.endswith("!") and after.startswith("["):
                text = text[:-1] + "\\!"
            if text.startswith("(") and before.endswith("]"):
                text = "\\" + text
            if self.kind == "heading" and not after:
                text = re.sub(r"(?<!\S)#+\s*\Z", r"\\\g<0>", text)
            yield text
            begins_line &= not text.strip()

    def _describe_structure(self, text: str) -> Counter[tuple[object, ...]]:
        """The blocks and inline elements that a text makes, in any order."""
        blocks = get_parser().parse(text, {}) if self.kind == "paragraph" else []
        tokens = [*blocks, *(token for token, _, _ in parse_inline(text, self.environment))]
        return Counter((t.type, t.level, t.attrs.get("href")) for t in tokens if t.type not in _TEXT_TOKENS)


def _space_addresses(pieces: list[Piece]) -> list[Piece]:
    """Part each bare address from the words beside it, which a language without spaces would join to it."""
    spaced = list(pieces)
    for index, piece in enumerate(pieces):
        if isinstance(piece, Code) and piece.name == ADDRESS:
            if index and isinstance(text := spaced[index - 1], str) and (text[-1].isalnum() or not text[-1].isascii()):
                spaced[index - 1] = text.rstrip() + " "
            if index + 1 < len(pieces) and isinstance(text := spaced[index + 1], str):
                ends = _ENDS_URL if "/" in piece.text or "@" not in piece.text else _ENDS_EMAIL
                spaced[index + 1] = text if ends(text) else " " + text
    return spaced


def _space_delimiters(pieces: list[Piece]) -> list[Piece]:
    """Put a space outside each mark of emphasis that touches a word or another mark, and none inside it."""
    spaced = list[Piece]()
    for index, piece in enumerate(pieces):
        before, after = _get_neighbours(pieces, index)
        if isinstance(piece, str):
            piece = piece.lstrip() if _is_delimiter(before, Kind.OPENING) else piece
            spaced.append(piece.rstrip() if _is_delimiter(after, Kind.CLOSING) else piece)
            continue
        opens, closes = _is_delimiter(piece, Kind.OPENING, Kind.NAMED), _is_delimiter(piece, Kind.CLOSING, Kind.NAMED)
        follows_word = get_text(before)[-1:].isalnum() or _is_delimiter(before, Kind.CLOSING, Kind.NAMED)
        spaced += [" " * (opens and follows_word), piece, " " * (closes and get_text(after)[:1].isalnum())]
    return join_text(spaced)


def _get_neighbours(pieces: list[Piece], index: int) -> tuple[Piece, Piece]:
    return pieces[index - 1] if index else "", pieces[index + 1] if index + 1 < len(pieces) else ""


def _is_delimiter(piece: Piece, *kinds: Kind) -> bool:
    return isinstance(piece, Code) and piece.kind in kinds and piece.text.startswith(_DELIMITERS)
