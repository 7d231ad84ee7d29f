"""Turning a stream of tags and text into sentences with inline codes. HTML and Markdown share it."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise
from typing import NamedTuple

from fstmt.formats.documents.units import Span, get_span, has_words
from fstmt.text.placeholders import Code, Kind, Piece

MAX_DEPTH = 2000


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_BLOCKS = _names("""
    address article aside blockquote center dd details dialog dir div dl dt fieldset figcaption figure footer form h1
    h2 h3 h4 h5 h6 header hgroup hr li listing main menu nav ol p plaintext pre search section summary table ul xmp
""")
# No sentence runs across these.
_BARRIERS = _BLOCKS | _names("""
    audio body button canvas caption col colgroup datalist frame frameset head html iframe label legend link meta
    noembed noframes noscript object optgroup option rp rt script select style tbody td template textarea tfoot th
    thead title tr video
""")
_VOID = _names("area base br col embed frame hr img input link meta param source track wbr")
_VERBATIM = _names("code iframe kbd listing math noembed noframes plaintext pre samp script style textarea tt var xmp")
_FORMATTING = _names("b big del em font i ins mark s small span strike strong sub sup u")
_IN_CELL = _names("p li dd dt td th caption colgroup")
# The open elements that a start tag ends, as their end tags are optional.
_ENDED_BY = {
    **dict.fromkeys(_BLOCKS, _names("p")),
    **dict.fromkeys(("dd", "dt"), _names("p dd dt")),
    **dict.fromkeys(("td", "th"), _IN_CELL),
    **dict.fromkeys(("tbody", "tfoot"), _IN_CELL | {"tr", "thead", "tbody"}),
    **dict.fromkeys(("rp", "rt"), _names("rp rt")),
    "tr": _IN_CELL | {"tr"},
    "li": _names("p li"),
    "option": _names("option"),
    "optgroup": _names("option optgroup"),
    "body": _names("head"),
}
# An icon font draws a picture for a word.
_ICON_CLASS = re.compile(r"(?<!\S)material-(?:icons|symbols)").search
_UNTRANSLATED_CLASS = re.compile(r"(?<!\S)notranslate(?!\S)").search
_NOT_TEXT = (Kind.POINT, Kind.SPACE, Kind.BOUNDARY)
_HAS_WORD = re.compile(r"[^\W\d_]{3}").search


class _Element(NamedTuple):
    """An element that is open."""

    name: str
    position: int = -1  # of its start tag among the pieces
    is_allowed: bool = True  # by the `translate` attribute, which holds for attributes too
    is_verbatim: bool = False
    is_picture: bool = False


class Flow:
    """Collects the pieces of a document. A tag is a boundary, until its end tag shows that the pair can move."""

    def __init__(self, view: str) -> None:
        self._view = view
        self._open = [_Element("")]
        self._pieces = list[Piece]()
        self._last_barrier = -1

    @property
    def depth(self) -> int:
        return len(self._open)

    @property
    def allows_translation(self) -> bool:
        return self._open[-1].is_allowed

    def add(self, piece: Piece) -> None:
        """Add text or a code that holds nothing. Either is made of a Span."""
        top = self._open[-1]
        self._pieces.append(piece if top.is_allowed and not top.is_verbatim else Code(get_span(piece), Kind.BOUNDARY))

    def start(self, name: str, tag: Span, attributes: Mapping[str, str], is_empty: bool = False) -> bool:
        """Add a start tag, and return whether its attributes may be translated."""
        self._end_implied(name)
        parent, stated, classes = (
            self._open[-1],
            attributes.get("translate", "inherit").lower(),
            attributes.get("class", ""),
        )
        inherited = parent.is_allowed and not _UNTRANSLATED_CLASS(classes)
        is_allowed = {"yes": True, "": True, "no": False}.get(stated, inherited)
        if name in _BARRIERS:
            self._last_barrier = len(self._pieces)
        if is_empty or name in _VOID:
            self.add(Code(tag, Kind.BOUNDARY if name in _BARRIERS else Kind.SPACE if name == "br" else Kind.POINT))
        else:
            is_picture = name == "svg" or bool(_ICON_CLASS(classes))
            is_verbatim = stated != "yes" and (parent.is_verbatim or name in _VERBATIM or is_picture)
            self._open.append(_Element(name, len(self._pieces), is_allowed, is_verbatim, is_picture))
            self._pieces.append(Code(tag, Kind.BOUNDARY))
        return is_allowed

    def end(self, name: str, tag: Span) -> None:
        self._pieces.append(Code(tag, Kind.BOUNDARY))
        depth = next((depth for depth in reversed(range(self.depth)) if self._open[depth].name == name), 0)
        if depth and depth == self.depth - 1 and self._open[depth].position > self._last_barrier:
            self._pair(self._open.pop())
            return
        self._last_barrier = len(self._pieces) - 1
        if depth:
            del self._open[depth:]

    def end_paragraph(self) -> None:
        """End the inline elements that were left open."""
        while self.depth > 1 and self._open[-1].name not in _BARRIERS:
            self._open.pop()

    def take(self) -> list[Piece]:
        """The pieces so far. White space is collapsed, but beside a boundary it is kept as it was typed."""
        pieces, self._pieces, self._last_barrier = self._pieces, [], -1
        self._open = [element._replace(position=-1) for element in self._open]
        return _collapse_spaces(list(_separate_sentences(pieces)))

    def _end_implied(self, name: str) -> None:
        if ended := _ENDED_BY.get(name):
            for depth in reversed(range(self.depth)):
                if self._open[depth].name in ended:
                    del self._open[depth:]
                elif self._open[depth].name in _BARRIERS:
                    break

    def _pair(self, element: _Element) -> None:
        """Let the inline element that has just ended move: as a pair of tags, or whole if it has no text of its own."""
        parent = self._open[-1]
        if not parent.is_allowed or parent.is_verbatim:
            return
        opening, *inside, closing = self._pieces[element.position :]
        first, last = get_span(opening), get_span(closing)
        text, codes = "".join(p for p in inside if isinstance(p, str)), [p for p in inside if isinstance(p, Code)]
        is_kept = element.is_verbatim or not element.is_allowed
        if element.name in ("sub", "sup") and not _HAS_WORD(text):
            kind = Kind.POINT
        elif text.strip():
            self._pieces[element.position] = Code(first, Kind.OPENING, element.name)
            self._pieces[-1] = Code(last, Kind.CLOSING, element.name)
            return
        elif (is_kept and codes and not element.is_picture) or any(code.is_word for code in codes):
            kind = Kind.NAMED
        elif not is_kept and any(code.kind is Kind.BOUNDARY for code in codes):
            return
        else:
            kind = Kind.SPACE if text and not codes else Kind.POINT
        whole = Span.of(self._view[first.start : last.end], first.start, last.end)
        self._pieces[element.position :] = [Code(whole, kind, element.name)]


def _is_blank(piece: Piece) -> bool:
    return isinstance(piece, str) and not piece.strip(" ")


def _is_kind(piece: Piece, *kinds: Kind) -> bool:
    return isinstance(piece, Code) and piece.kind in kinds


def _separate_sentences(pieces: list[Piece]) -> Iterator[Piece]:
    """Add the boundaries that only the neighbours show: at a line break, and between the items of a menu."""
    visible = [position for position, piece in enumerate(pieces) if not _is_blank(piece)]
    following = dict(pairwise(visible))
    initials, initial = [""] * len(pieces), ""  # the first character of the next text
    for position in reversed(visible):
        initials[position] = initial
        if isinstance(piece := pieces[position], str) or piece.is_word:
            initial = piece[0] if isinstance(piece, str) else ""
    for position, piece in enumerate(pieces):
        if isinstance(piece, str):
            yield piece
            continue
        is_break = piece.kind is Kind.SPACE and not piece.name and not initials[position].islower()
        yield piece._replace(kind=Kind.BOUNDARY) if is_break else piece
        after = pieces[following.get(position, position)]
        if piece.kind is Kind.CLOSING and isinstance(after, Code) and after.kind is Kind.OPENING:
            is_glued = following[position] == position + 1 and not _is_blank(pieces[position - 1])
            if (piece.name == after.name and piece.name not in _FORMATTING) or (
                is_glued and initials[position].isupper()
            ):
                yield Code(Span.of("", get_span(piece).end, get_span(piece).end), Kind.BOUNDARY)


def _collapse_spaces(pieces: list[Piece]) -> list[Piece]:
    """One space for each run of them. In `a <b> c`, the second does not show, and so is kept with the tag."""
    runs = [list(run) for _, run in groupby(pieces, _is_blank)]
    collapsed, follows_space = list[Piece](), False
    for index, run in enumerate(runs):
        if not _is_blank(run[0]):
            follows_space &= all(_is_kind(piece, Kind.OPENING, Kind.CLOSING) for piece in run)
            collapsed += run
            continue
        space = Span.of(" ", get_span(run[0]).start, get_span(run[-1]).end)
        is_inside = 0 < index < len(runs) - 1
        if not is_inside or _is_kind(collapsed[-1], Kind.BOUNDARY) or _is_kind(runs[index + 1][0], Kind.BOUNDARY):
            collapsed.append(Code(space, Kind.BOUNDARY))
        elif follows_space and isinstance(code := collapsed[-1], Code):
            tag = get_span(code)
            collapsed[-1] = code._replace(text=Span.of(f"{tag} ", tag.start, space.end, tag.before))
        else:
            collapsed.append(space)
        follows_space = True
    return collapsed


def split_units(pieces: list[Piece]) -> Iterator[list[Piece]]:
    """Cut at each boundary that is in no pair, and leave out the tags and spaces round each piece of text."""
    partners, stack = dict[int, int](), list[int]()
    for position, piece in enumerate(pieces):
        if _is_kind(piece, Kind.OPENING):
            stack.append(position)
        elif _is_kind(piece, Kind.CLOSING):
            partners[stack.pop()] = position
    pending = [(0, len(pieces))]
    while pending:
        (position, end), siblings = pending.pop(), list[int]()
        while position < end:
            siblings.append(position)
            position = partners.get(position, position) + 1
        for _, stretch in groupby(siblings, lambda each: _is_kind(pieces[each], Kind.BOUNDARY)):
            kept = [each for each in stretch if not (_is_blank(pieces[each]) or _is_kind(pieces[each], *_NOT_TEXT))]
            if len(kept) == 1 or _is_menu([pieces[each] for each in kept]):
                pending += [(each + 1, partners[each]) for each in kept if each in partners]
                kept = kept if len(kept) == 1 and kept[0] not in partners else []
            if kept:
                yield pieces[kept[0] : partners.get(kept[-1], kept[-1]) + 1]


def _is_menu(siblings: list[Piece]) -> bool:
    """Whether there are links or the like, with no words between them to make a sentence."""
    pairs = (piece for piece in siblings if isinstance(piece, Code) and piece.kind is Kind.OPENING)
    return not has_words(siblings) and any(pair.name not in _FORMATTING for pair in pairs)
