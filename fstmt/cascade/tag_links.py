"""Putting a line's tags into its translation, by the links between their tokens."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from heapq import merge
from itertools import accumulate, filterfalse, pairwise

from fstmt.cascade.contracts import get_sentence_reader
from fstmt.cascade.faithful_units import list_own_translations
from fstmt.cascade.lexicon import links_input_to_output, load_aligner
from fstmt.cascade.model import Model
from fstmt.cascade.results import Result
from fstmt.text.line_plan import LinePlan
from fstmt.text.memo import memoise
from fstmt.text.placeholders import Kind
from fstmt.text.tags import SPACE_WEIGHT, SYNTAX_WEIGHT, Tag, TagPlacer, Token
from fstmt.text.token_positions import locate_characters
from fstmt.text.verbatim import needs_links
from fstmt.text.wrapped_lines import is_wrap, place_wraps

_MOST_ALIGNED_TOKENS = 300  # the aligner's work is quadratic


def place_tags(model: Model, plan: LinePlan, results: Sequence[Result], written: list[str]) -> list[Tag]:
    """The plan's tags with their offsets in the translation. `written` has the translation of each of `plan.parts`."""
    tags = list(filterfalse(is_wrap, plan.tags))
    placed = _place_by_links(model, plan.parts, tags, results, written) if tags else []
    breaks = {tag.offset for tag in placed if tag.code.kind is Kind.SPACE}
    wraps = place_wraps(list(filter(is_wrap, plan.tags)), plan.parts, written, breaks)
    return list(merge(wraps, placed, key=lambda tag: tag.offset))


def _place_by_links(
    model: Model, typed: list[str], tags: list[Tag], results: Sequence[Result], written: list[str]
) -> list[Tag]:
    starts, new_starts = (list(accumulate(map(len, parts), initial=0)) for parts in (typed, written))
    source, target, offsets = "".join(typed), "".join(written), sorted({tag.offset for tag in tags})
    tokens = list[Token]()
    for index, (part, new) in enumerate(zip(typed, written, strict=True)):
        own = _link_sentence(model, part, results[index // 2]) if index % 2 else _link_gap(part, new)
        shift, new_shift = starts[index], new_starts[index]
        for start, end, sources, weight in own:
            token = Token(start + new_shift, end + new_shift, [(i + shift, j + shift) for i, j in sources], weight)
            tokens += _cut_copy_at_tags(token, source, target, offsets)

    def find_fixed_place(offset: int) -> int | None:
        index = min(bisect_right(starts, offset), len(typed)) - 1
        if index % 2 and offset > starts[index]:
            return None
        return min(new_starts[index] + offset - starts[index], new_starts[index + 1])

    return TagPlacer(source, target, tokens, find_fixed_place).place(tags)


def _cut_copy_at_tags(token: Token, source: str, target: str, offsets: list[int]) -> list[Token]:
    """The token in pieces, if it is a copy of text that had tags inside it, as `<b>%d</b>/<b>%d</b>` has."""
    if token.sources:
        start, end = token.sources[0][0], token.sources[-1][1]
        inner = offsets[bisect_right(offsets, start) : bisect_left(offsets, end)]
        if inner and source[start:end] == target[token.start : token.end]:
            shift, pieces = token.start - start, pairwise([start, *inner, end])
            return [Token(left + shift, right + shift, [(left, right)], token.weight) for left, right in pieces]
    return [token]


def _link_gap(typed: str, written: str) -> Iterator[Token]:
    for place, character in enumerate(typed if typed == written else ""):
        yield Token(place, place + 1, [(place, place + 1)], SPACE_WEIGHT if character.isspace() else SYNTAX_WEIGHT)


def _link_sentence(model: Model, sentence: str, result: Result) -> Iterator[Token]:
    """The tokens of a sentence's translation. Together they hold all its characters but the spaces between them."""
    text = result.text
    if not needs_links(sentence):
        yield from [Token(0, len(text), [(0, len(sentence))], SYNTAX_WEIGHT)] * bool(text)
        return
    source = get_sentence_reader(model).text.source_tokens(sentence)
    words, links = _find_links(model, source, result)
    typed = locate_characters(source, sentence)
    found = [(place, row) for place, row in zip(locate_characters(words, text), links, strict=True) if place]
    done = 0
    for index, (place, row) in enumerate(found):
        start = len(text[done : place.start].rstrip("_&")) + done  # an accelerator's mark goes with its word
        done = len(text) if index == len(found) - 1 else place.stop
        yield Token(start, done, [(typed[position].start, typed[position].stop) for position in row])


def _find_links(model: Model, source: list[str], result: Result) -> tuple[list[str], list[Sequence[int]]]:
    """A translation's tokens, and for each the positions of the source tokens that it translates.

    The search links whole phrases, so links within a phrase come from the words' own units. A token that is left
    without a link takes its neighbour's.
    """
    get_translations = model.derive(_index_translations)
    links: list[Sequence[int]] = []
    if result.origins is None or (model.parser and not len(model.parser.rules.links.numbers)):
        words = [word for word, _ in result.origins] if result.origins else model.text.target_tokens(result.text)
        links += _align(model, source, words)
    else:
        words = [word for word, _ in result.origins]
        for word, row in result.origins:
            links.append([at for at in row if len(row) > 1 and word in get_translations(source[at])] or row)
    for index in reversed(range(len(links) - 1)):
        links[index] = links[index] or links[index + 1]
    for index in range(len(links)):
        links[index] = links[index] or (links[index - 1] if index else range(len(source))[:1])
    return words, links


def _align(model: Model, source: list[str], words: list[str]) -> list[list[int]]:
    """Links for a translation that the search has not traced. A stored one may have words that the model lacks."""
    if links_input_to_output(model) and all(0 < len(side) <= _MOST_ALIGNED_TOKENS for side in (source, words)):
        pairs = load_aligner(model).align([source], [words]).values.reshape(-1, 2)
        return [sorted(pairs[pairs[:, 1] == index, 0].tolist()) for index in range(len(words))]
    places, get_translations = dict[str, list[int]](), model.derive(_index_translations)
    for position, word in enumerate(source):
        for translation in get_translations(word):
            places.setdefault(translation, []).append(position)
    return [
        sorted(places.get(word, ()), key=lambda position: abs(position - index * len(source) / len(words)))[:1]
        for index, word in enumerate(words)
    ]


def _index_translations(model: Model) -> Callable[[str], set[str]]:
    translate = partial(list_own_translations, model)
    return memoise(lambda word: translate(word) | {word})
