"""Sentences that their author broke to fit a width: finding those breaks, and where a translation can take them."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate, groupby, pairwise

import regex

from fstmt.text.placeholders import Kind
from fstmt.text.tags import Tag
from fstmt.text.verbatim import Sentence

WRAP = "wrap"  # the name of the code that stands for such a break
_FULL_LINE = range(40, 121)  # characters
_SHORTEST_LINE = 25  # before a sentence's last line, as in a narrow dialog box

_LINE = re.compile(r"^(?P<indent> *+)(?P<text>\S(?:.*\S)?)(?: ?\r?\n)?", re.MULTILINE)
_ENDS_INSIDE_SENTENCE = regex.compile(r"""(?r)[\w,][)'"’”]*\Z""").search
_IS_OPTION = re.compile(r"-\S++(?: -\S++)*+").fullmatch
# A word such as GNU is in capitals anywhere, but one such as "If" starts a sentence, even with no full stop before it.
_CONTINUES_SENTENCE = regex.compile(r"""(?!\w++://)\p{Ll}|\p{Lu}{2}|[('"‘“][\w%{]""").match
_HAS_COLUMNS = re.compile(r"(?<![.!?])  |\t").search
# A single space, unless it is French spacing of a mark; or the start of a character in a script that breaks anywhere.
_PLACE = regex.compile(r"(?<=[^\s«]) (?=[^\s:;!?»])|(?<=[\p{Han}\p{Hiragana}\p{Katakana}，、；：])(?=\p{Han})")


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
        and not _IS_OPTION(before)
        and _CONTINUES_SENTENCE(after)
        and not _HAS_COLUMNS(after)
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
        places, first = [place for place in _list_places(source, target) if place + shift not in taken], 0
        for offset, code, _ in own:
            goal = (offset - starts[part]) * len(target) / len(source)
            after = bisect_left(places, goal, first)
            if near := range(max(after - 1, first), min(after + 1, len(places))):
                _, chosen = min((abs(places[index] - goal), index) for index in near)
                yield Tag(places[chosen] + shift, code, int(target[: places[chosen]].endswith(" ")))
                first = chosen + 1


def _list_places(source: str, target: str) -> list[int]:
    """The offsets at which a line may start in the translation of a sentence or a gap. None is inside a code."""
    if isinstance(source, Sentence):
        return [found.end() for found in _PLACE.finditer(source.mark_translation(target).blanked)]
    return [*(found.end() for found in re.finditer(r" (?!\Z)", target)), len(target)]
