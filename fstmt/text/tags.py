"""Pairing a line's tags, and putting them back round the words that translate those they held."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

from fstmt.text.placeholders import Code, Kind, Piece, is_positional

MAX_DEPTH = 30  # pairs that are nested more deeply stay where they are, as boundaries
# HTML's inline tags, and any code without angle brackets, such as a document's own. Alone, these are no words.
_INLINE_TAG = re.compile(r"<(?:[abisuq]|em|strong|span|font|big|small|mark|su[bp]|img|input|wbr)\b|[^<]", re.IGNORECASE)
# What a pair gains by holding a token that translates its own words, partly so, or other words.
_INSIDE, _SHARED, _OUTSIDE = 1.0, 0.3, -0.6
_PER_LETTER = 0.01  # between an article and an adjective that have moved apart, a pair takes the longer
WORD_WEIGHT, SPACE_WEIGHT, SYNTAX_WEIGHT = 1.0, 0.1, 1e6


class Tag(NamedTuple):
    """A tag, and its offset in a text without tags."""

    offset: int
    code: Code
    replaced: int = 0  # how many spaces before the offset stand for it


class TaggedText(NamedTuple):
    """A line as its gaps and sentences, and the tags that go into them."""

    parts: Sequence[str]
    tags: Sequence[Tag]

    @property
    def text(self) -> str:
        plain, pieces, done = "".join(self.parts), list[str](), 0
        for offset, code, replaced in self.tags:
            pieces += [plain[done : offset - replaced], code.text]
            done = offset
        return "".join([*pieces, plain[done:]])

    def list_offsets(self) -> list[int]:
        """For each character of the parts, its offset in `text`."""
        steps = [1] * (sum(map(len, self.parts)) + 1)
        for offset, code, replaced in self.tags:
            steps[offset] += len(code.text) - replaced
        return list(accumulate(steps, initial=-1))[1:]


class Token(NamedTuple):
    """A span of a translation, and the spans of the source that it translates."""

    start: int
    end: int
    sources: Sequence[tuple[int, int]]
    weight: float = WORD_WEIGHT  # how much it matters that a pair holds it


def match_tags(pieces: list[Piece]) -> list[Piece]:
    """The pieces, with every OPENING and CLOSING that is left in a well-nested pair.

    A lone tag is a POINT, unless it is a word such as `<file>`. Pairs that cannot move safely become boundaries.
    """
    codes = {place: piece for place, piece in enumerate(pieces) if isinstance(piece, Code)}
    last_closing = {code.name: place for place, code in codes.items() if code.kind is Kind.CLOSING}
    ordered = {place for place, code in codes.items() if code.kind is Kind.POSITIONAL or is_positional(code.text)}
    kinds, stack, open_counts = dict[int, Kind](), list[int](), dict.fromkeys(last_closing, 0)
    for place, code in codes.items():
        is_pinned = place in ordered and len(ordered) > 1  # as <a href="%s"> is, beside another %s
        if code.kind is Kind.OPENING and last_closing.get(code.name, -1) > place:
            kinds[place] = Kind.POINT
            stack.append(place)
            open_counts[code.name] += 1
        elif code.kind is Kind.CLOSING and open_counts[code.name]:
            while (name := codes[opening := stack.pop()].name) != code.name:
                kinds[opening] = Kind.BOUNDARY
                open_counts[name] -= 1
            open_counts[name] -= 1
            stays = len(stack) >= MAX_DEPTH or (not ordered.isdisjoint((opening, place)) and len(ordered) > 1)
            kinds[opening], kinds[place] = (Kind.BOUNDARY,) * 2 if stays else (Kind.OPENING, Kind.CLOSING)
        elif code.kind is Kind.OPENING and not _INLINE_TAG.match(code.text):
            kinds[place] = Kind.POSITIONAL if place in ordered else Kind.NAMED
        elif code.kind in (Kind.OPENING, Kind.CLOSING, Kind.POINT):
            kinds[place] = Kind.BOUNDARY if is_pinned else Kind.POINT
    return [codes[place]._replace(kind=kinds[place]) if place in kinds else piece for place, piece in enumerate(pieces)]


@dataclass
class _Element:
    """A pair of tags with the elements inside it, or a single tag."""

    opening: Tag
    closing: Tag | None = None
    children: list["_Element"] = field(default_factory=list)

    @property
    def span(self) -> tuple[int, int]:
        return self.opening.offset, (self.closing or self.opening).offset

    def list_codes(self) -> list[Code]:
        inner = [code for child in self.children for code in child.list_codes()]
        return [self.opening.code, *inner, *([self.closing.code] if self.closing else [])]


def _build_elements(tags: Sequence[Tag]) -> list[_Element]:
    levels: list[list[_Element]] = [[]]
    for tag in tags:
        if tag.code.kind is Kind.CLOSING:
            levels.pop()
            levels[-1][-1].closing = tag
        else:
            levels[-1].append(element := _Element(tag))
            levels += [element.children] * (tag.code.kind is Kind.OPENING)
    return levels[0]


class TagPlacer:
    """Places the tags of `source` in a `target` that is made of `tokens`. Neither text has tags.

    `find_fixed_place` gives the offset in the target for one that is at a sentence's edge or in a gap, or else None.
    """

    def __init__(
        self, source: str, target: str, tokens: Sequence[Token], find_fixed_place: Callable[[int], int | None]
    ) -> None:
        self._source, self._target, self._tokens, self._find_fixed_place = source, target, tokens, find_fixed_place
        self._links = sorted((*span, index) for index, token in enumerate(tokens) for span in token.sources)
        self._starts, self._ends = [link[0] for link in self._links], [link[1] for link in self._links]

    def place(self, tags: Sequence[Tag]) -> list[Tag]:
        """The tags in their new order, with their offsets in the target. They are well nested."""
        placed = self._place_elements(_build_elements(tags), range(len(self._tokens)), 0, len(self._target))
        ordered = sorted(placed, key=lambda tag: tag.offset)
        # Of several tags at one offset, only the first can take the place of the space there.
        later = (tag._replace(replaced=0) if last.offset == tag.offset else tag for last, tag in pairwise(ordered))
        return [*ordered[:1], *later]

    def _place_elements(self, elements: list[_Element], room: range, least: int, most: int) -> Iterator[Tag]:
        """Place siblings among the tokens in `room`, between two offsets. The shortest choose first."""
        taken, held = set[int](), dict[int, range]()
        filled = [index for index, element in enumerate(elements) if element.span[0] < element.span[1]]
        for choose in (self._choose_linked_tokens, self._choose_neighbour):
            for index in sorted(filled, key=lambda index: elements[index].span[1] - elements[index].span[0]):
                if index not in held and (tokens := choose(elements[index], room, taken)):
                    held[index] = tokens
                    taken.update(tokens)
        groups, point = list[list[Tag]](), least
        for index, element in enumerate(elements):
            if index in held and element.closing:
                start, end = self._tokens[held[index][0]].start, self._tokens[held[index][-1]].end
                inner = self._place_elements(element.children, held[index], start, end)
                groups.append([Tag(start, element.opening.code), *inner, Tag(end, element.closing.code)])
            else:
                point = min(max(self._place_point(element.opening.offset), point), most)
                groups.append(self._space_point(element, point))
        for group in sorted(groups, key=lambda group: (group[0].offset, group[-1].offset)):
            yield from group

    def _space_point(self, element: _Element, point: int) -> list[Tag]:
        """An element that holds nothing, with spaces round it as it was typed."""
        (offset, _, replaced), codes = element.opening, element.list_codes()
        if self._target[point - 1 : point] != " " or self._find_fixed_place(offset) is not None:
            return [Tag(point, code) for code in codes]
        is_apart = self._source[offset - 1 - replaced] == " "
        if is_apart and self._source[offset] == " ":
            codes[-1] = codes[-1]._replace(text=codes[-1].text + " ")
        return [Tag(point, code, 0 if is_apart or self._source[offset] == " " else replaced) for code in codes]

    def _find_linked(self, element: _Element) -> list[int]:
        start, end = element.span
        links = self._links[bisect_right(self._ends, start) : bisect_left(self._starts, end)]
        return [index for _, _, index in links]

    def _choose_linked_tokens(self, element: _Element, room: range, taken: set[int]) -> range:
        """The run of free tokens that best matches those linked to a pair's words: a maximum subarray."""
        (start, end), linked = element.span, [index for index in self._find_linked(element) if index in room]
        nested = {index for child in element.children if child.closing for index in self._find_linked(child)}
        best, best_gain, first, gain = range(0), 0.0, 0, 0.0
        for index in range(min(linked, default=0), max(linked, default=-1) + 1):
            if gain <= 0:
                first, gain = index, 0.0
            token = self._tokens[index]
            inside = [left < end and start < right for left, right in token.sources]
            share = _INSIDE if all(inside) else _SHARED if any(inside) else _OUTSIDE
            share += _PER_LETTER * min(token.end - token.start, 10) * all(inside)
            gain = 0.0 if index in taken else gain + share * token.weight * (1 + 9 * (index in nested))
            if gain > best_gain:
                best, best_gain = range(first, index + 1), gain
        return best

    def _choose_neighbour(self, element: _Element, room: range, taken: set[int]) -> range:
        """For a pair whose words have no translation of their own, the free word nearest to where that would be."""
        if not self._links:
            return range(0)
        centre = self._links[min(bisect_right(self._ends, element.span[0]), len(self._links) - 1)][2]
        centre = min(max(centre, room.start), room.stop - 1)
        for index in (centre, centre - 1, centre + 1, centre - 2, centre + 2):
            between = range(min(index, centre + 1), max(index + 1, centre))
            if index in room and index not in taken and all(self._is_word(each) for each in between):
                return range(index, index + 1)
        return range(0)

    def _is_word(self, index: int) -> bool:
        return self._tokens[index].weight == WORD_WEIGHT

    def _place_point(self, offset: int) -> int:
        """Before the translation of the next word, or after that of the last word if the tag touches only that."""
        if (fixed := self._find_fixed_place(offset)) is not None or not self._links:
            return fixed or 0
        following = bisect_right(self._ends, offset)
        before, after = self._source[offset - 1], self._source[offset]
        if following == len(self._links) or (following and not before.isspace() and not after.isalnum()):
            return self._tokens[self._links[following - 1][2]].end
        return self._tokens[self._links[following][2]].start
