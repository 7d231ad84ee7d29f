"""A document's structure and text, as parsers that fstmt does not use see them: html5lib, cmark-gfm and python-docx."""

import io
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import cmarkgfm
import docx
import html5lib
from lxml import etree

_TEXT_ATTRIBUTES = re.compile(r"alt|title|placeholder|aria-(label|description|placeholder)|label|abbr|summary|content")
_VERBATIM = re.compile(r"script|style|pre|code|kbd|samp|tt|var|textarea|math|svg")
_BLOCK = re.compile(
    r"html|head|body|p|div|[uod]l|li|d[dt]|h[1-6r]|table|t(head|body|[rdh])|blockquote|pre|section|form"
)
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
# Runs are made anew, and these marks of Word's go with the old ones.
_WITH_RUNS = {_WORD + name for name in ("t", "rPr", "proofErr", "lastRenderedPageBreak", "softHyphen")}
_STYLES = [_WORD + name for name in ("b", "i", "u", "strike", "color", "highlight", "rStyle")]


class Outline(NamedTuple):
    """Inline elements are sorted within their block, since a translation may reorder them."""

    structure: str
    text: str  # all that a reader sees, outside code; with white space collapsed


def outline(suffix: str, data: bytes) -> Outline:
    if suffix == ".docx":
        parts = docx.Document(io.BytesIO(data)).part.package.iter_parts()
        roots = [
            etree.fromstring(part.blob) for part in parts if re.search(r"wordprocessingml.*xml", part.content_type)
        ]
        return Outline(
            "\n".join(map(_describe_word, roots)), "".join(text for root in roots for text in _list_word_text(root))
        )
    if suffix == ".md":
        options = cmarkgfm.Options.CMARK_OPT_UNSAFE | cmarkgfm.Options.CMARK_OPT_FOOTNOTES
        page = cmarkgfm.markdown_to_html_with_extensions(
            data.decode(), options, ["table", "strikethrough", "autolink", "tasklist"]
        )
        data = page.encode()
    root = html5lib.parse(data, namespaceHTMLElements=False, default_encoding="utf-8", useChardet=False)
    _hide_own_language(root)
    return Outline(_describe_html(root), re.sub(r"[ \t\n\r\f]+", " ", "".join(_list_html_text(root))))


def _hide_own_language(root: Any) -> None:
    """A translation renames the page's language, but no other."""
    marks = [(each, key) for each in root.iter() for key in each.attrib if key in ("lang", "xml:lang")]
    own = next((each.get(key) for each, key in marks if each.tag in ("html", "body")), "").partition("-")[0]
    for each, key in marks:
        if each.get(key).partition("-")[0] == own:
            each.set(key, "own")


def _get_name(element: Any) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else "!"


def _is_text_attribute(element: Any, name: str) -> bool:
    return bool(_TEXT_ATTRIBUTES.fullmatch(name)) or (
        name == "value" and element.get("type") in ("submit", "button", "reset")
    )


def _describe_html(element: Any) -> str:
    name, children = _get_name(element), list[str]()
    attributes = {key: "" if _is_text_attribute(element, key) else value for key, value in element.items()}
    for is_block, run in groupby(element, lambda child: bool(_BLOCK.fullmatch(_get_name(child)))):
        described = [_describe_html(child) for child in run]
        children += described if is_block else sorted(described)
    kept = "".join(element.itertext()) if _VERBATIM.fullmatch(name) or name == "!" else ""
    return f"<{name} {attributes} {kept!r}\n{''.join(children)}>"


def _list_html_text(element: Any) -> Iterator[str]:
    if (name := _get_name(element)) != "!" and not _VERBATIM.fullmatch(name):
        yield from (f"[{element.get(key)}]" for key in ("alt", "title", "placeholder") if key in element.attrib)
        yield f"<{name}>{element.text or ''}"
        for child in element:
            yield from _list_html_text(child)
        yield f"</{name}>"
    yield element.tail or ""


def _describe_word(element: Any) -> str:
    elements = (grandchild for child in element for grandchild in (child if child.tag == _WORD + "r" else [child]))
    children = [_describe_word(child) for child in elements if child.tag not in _WITH_RUNS]
    is_inline = (
        next(element.iterancestors(_WORD + "p"), element).tag == _WORD + "p" and element.find(_WORD + "p") is None
    )
    content = "".join(sorted(children) if is_inline else children)
    return f"<{_get_name(element)} {dict(element.attrib)} {(element.text or '').strip()!r}\n{content}>"


def _list_word_text(root: Any) -> Iterator[str]:
    """The text, with a note wherever its style changes."""
    last: list[str] = []
    for element in root.iter(_WORD + "p", _WORD + "t", _WORD + "tab", _WORD + "br"):
        properties = element.getparent().find(_WORD + "rPr")
        style = (
            [] if properties is None else [f"{_get_name(each)}{each.values()}" for each in properties.iter(*_STYLES)]
        )
        if element.tag != _WORD + "t":
            yield "\n"
        for word in re.findall(r"\s|\S+", element.text or "") if element.tag == _WORD + "t" else ():
            if not word.isspace() and style != last:
                yield str(last := style)
            yield word
