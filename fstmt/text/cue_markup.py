"""The text of a subtitle cue. Whatever its file's format, it is held as WebVTT writes it: tags, and escaped text."""

import html
import re
from collections.abc import Callable, Iterable, Iterator

TAG = re.compile(r"(<[^<>]*>)")
_TAG_NAME = re.compile(r"</?\s*([^\s.<>]*)")


def escape(text: str) -> str:
    """Plain text as markup."""
    return html.escape(text, quote=False)


def to_plain(markup: str) -> str:
    """What a viewer reads."""
    return html.unescape(TAG.sub("", markup))


def convert(markup: str, tag: Callable[[str], str], text: Callable[[str], str], tags: re.Pattern[str] = TAG) -> str:
    """Apply one function to each tag, and another to each text between them. `tags` captures a whole tag."""
    return "".join(tag(piece) if index % 2 else text(piece) for index, piece in enumerate(tags.split(markup)))


def get_tag_name(tag: str) -> str:
    found = _TAG_NAME.match(tag)
    return found[1].lower() if found else ""


def pair_tags(markup: str) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    """Each opening tag that is closed, with its closing tag, in the order of the closing tags."""
    unclosed: dict[str, list[re.Match[str]]] = {}
    for tag in TAG.finditer(markup):
        same_name = unclosed.setdefault(get_tag_name(tag[0]), [])
        if not tag[0].startswith("</"):
            same_name.append(tag)
        elif same_name:
            yield same_name.pop(), tag


def balance_tags(parts: Iterable[str]) -> list[str]:
    """Where a pair of tags spans several parts of a text, close it at the end of each and open it again in the next."""
    texts = list(parts)
    pairs, start, balanced = list(pair_tags("".join(texts))), 0, []
    for text in texts:
        end = start + len(text)
        before = [opening[0] for opening, closing in reversed(pairs) if opening.start() < start <= closing.start()]
        after = [closing[0] for opening, closing in pairs if opening.start() < end <= closing.start()]
        balanced.append("".join([*before, text.strip(" "), *after]))
        start = end
    return balanced
