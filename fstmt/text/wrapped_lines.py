"""Sentences that their author broke to fit a width: finding those breaks, and where a translation can take them."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate, groupby, pairwise

import regex

from fstmt.text.placeholders import Kind, blank_codes
from fstmt.text.tags import Tag
from fstmt.text.verbatim import Sentence

WRAP = "wrap"  # the name of the code that stands for such a break
_FULL_LINE = range(40, 121)  # characters
_SHORTEST_LINE = 25  # before a sentence's last line, as in a narrow dialog box
_MOST_COMMAND_WORDS = 5
_DOUBTFUL_PENALTY = 8  # characters that a break may move in Chinese or Japanese, so as not to cut a word

_LINE = re.compile(r"^(?P<indent> *+)(?P<text>\S(?:.*\S)?)(?: ?\r?\n)?", re.MULTILINE)
_ENDS_INSIDE_SENTENCE = regex.compile(r"""(?r)[\w,][)'"’”]*\Z""").search
_IS_OPTIONS = re.compile(r"-\S++(?: (?:[-<\[]\S++|[A-Z_]++,?))*+").fullmatch
# A word such as GNU is in capitals anywhere, but one such as "If" starts a sentence, even with no full stop before it.
_CONTINUES_SENTENCE = regex.compile(r"""(?!\w++://)\p{Ll}|\p{Lu}{2}|[('"‘“][\w%{]""").match
_STARTS_ITEM = re.compile(r"\w++: |\S++ [-=] |\(?(?:\w|[ivx]{2,4})\) ").match
_HAS_COLUMNS = re.compile(r"(?<![.!?])  |\t").search
# A single space, unless it is French spacing of a mark; or the end of a clause in a script without spaces.
_BETWEEN_WORDS = regex.compile(r"(?<=[^\s«]) (?=[^\s:;!?»，。、；：！？）])|(?<=[，、；：])(?=[\w\ufffc])")
_BEFORE_HAN = regex.compile(r"(?<=[\p{Han}\p{Hiragana}\p{Katakana}])(?=\p{Han})")


def find_wraps(text: str) -> Iterator[tuple[int, int]]:
    """The span of each line break that is inside a sentence, with the next line's indentation."""
    for line, following in pairwise(_LINE.finditer(text)) if "\n" in text else ():
        if line.end() == following.start() and _is_wrapped(line, following):
            yield line.end("text"), following.start("text")


def _is_wrapped(line: re.Match[str], following: re.Match[str]) -> bool:
    before, after, width = line["text"], following["text"], line.end("text") - line.start()
    is_full = width in _FULL_LINE or (_SHORTEST_LINE <= width < _FULL_LINE.start and after.endswith((".", "?", "!")))
    return bool(
        is_full
        and len(following["indent"]) >= len(line["indent"])
        and _ENDS_INSIDE_SENTENCE(before)
        and not _IS_OPTIONS(before)
        and _CONTINUES_SENTENCE(after)
        and not _HAS_COLUMNS(after)
        and not _STARTS_ITEM(after)
        and not _is_command(line, following)
    )


def _is_command(line: re.Match[str], following: re.Match[str]) -> bool:
    """Whether the following line starts as the line does, or is a few words that are set off by their indentation."""
    before, after = line["text"].split(), following["text"].split()
    is_set_off = len(following["indent"]) > len(line["indent"]) and not _HAS_COLUMNS(line["text"])
    return after[:2] in (before[:2], before[1:3]) or (
        is_set_off and len(after) <= _MOST_COMMAND_WORDS and not after[-1].endswith(tuple(".?!,)"))
    )


def join_wrapped_lines(text: str) -> str:
    """The text with a space for each break inside a sentence."""
    edges = [0, *(edge for span in find_wraps(text) for edge in span), len(text)]
    return " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def is_wrap(tag: Tag) -> bool:
    return tag.code.kind is Kind.SPACE and tag.code.name == WRAP


def place_wraps(
    wraps: Sequence[Tag], typed: Sequence[str], written: Sequence[str], taken: Container[int]
) -> Iterator[Tag]:
    """Each break as far through its sentence's translation as it was through the sentence, if there is a place for it.

    `typed` are a line's gaps and sentences, and `written` their translations. `taken` are offsets that have a break.
    """
    starts, new_starts = (list(accumulate(map(len, parts), initial=0)) for parts in (typed, written))
    for part, own in groupby(wraps, lambda tag: bisect_left(starts, tag.offset) - 1):
        source, target, shift = typed[part], written[part], new_starts[part]
        places = _list_places(source, target, is_gap=part % 2 == 0)
        sure, doubtful = ([place for place in each if place + shift not in taken] for each in places)
        first = 0
        for offset, code, _ in own:
            goal = (offset - starts[part]) * len(target) / len(source)
            costs = [*_list_nearest(sure, goal, first), *_list_nearest(doubtful, goal, first, _DOUBTFUL_PENALTY)]
            if costs:
                _, place = min(costs)
                yield Tag(place + shift, code, int(target[:place].endswith(" ")))
                first = place + 1


def _list_nearest(places: list[int], goal: float, first: int, penalty: int = 0) -> list[tuple[float, int]]:
    """The places on both sides of the goal, if they are not before `first`, each after its cost."""
    after = bisect_left(places, max(goal, first))
    return [(abs(place - goal) + penalty, place) for place in places[max(after - 1, 0) : after + 1] if place >= first]


def _list_places(source: str, target: str, is_gap: bool) -> tuple[list[int], list[int]]:
    """Where a line may start in a translation, outside its codes: between words, and perhaps inside one."""
    if is_gap:
        return [*(found.end() for found in re.finditer(r" (?!\Z)", target)), len(target)], []
    text = blank_codes(source.mark_translation(target).blanked if isinstance(source, Sentence) else target)
    sure, doubtful = ([found.end() for found in each.finditer(text)] for each in (_BETWEEN_WORDS, _BEFORE_HAN))
    return sure, doubtful
