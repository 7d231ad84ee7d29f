"""The Markdown parser: CommonMark with the usual extensions, and with the offsets that markdown-it does not keep."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

Environment = dict[str, Any]  # a document's link references and footnotes
_InlineRule = Callable[[StateInline, bool], bool]
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n|\Z)")
_MAX_NESTING = 60


@cache
def get_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": _MAX_NESTING}).enable(["table", "strikethrough"])
    parser.use(footnote_plugin, inline=False, move_to_end=False).use(deflist_plugin).use(admon_plugin)
    parser.use(dollarmath_plugin, allow_space=False, allow_digits=False, allow_blank_lines=False, double_inline=True)
    parser.disable(["inline", "text_join"])
    parser.validateLink = lambda url: True  # type: ignore[method-assign]  # nothing is rendered
    rules = parser.inline.ruler
    for name, rule in list(zip(rules.get_active_rules(), rules.getRules(""), strict=True)):
        if name not in ("text", "emphasis", "strikethrough"):
            rules.at(name, _record_end(rule))
    return parser


def _record_end(rule: _InlineRule) -> _InlineRule:
    """Make a rule note where the last token that it adds ends."""

    def recording(state: StateInline, silent: bool) -> bool:
        count = len(state.tokens)
        matched = rule(state, silent)
        if len(state.tokens) > count:
            state.tokens[-1].meta["end"] = state.pos
        return matched

    return recording


def parse_inline(text: str, environment: Environment) -> Iterator[tuple[Token, int, int]]:
    """The tokens of a paragraph's text, each with its start and its end."""
    parser, start = get_parser(), 0
    tokens = iter(parser.inline.parse(text, parser, environment, []))
    for token in tokens:
        if token.markup == "autolink":
            token = next(each for each in tokens if each.type == "link_close").copy(type="autolink", nesting=0)
        typed = token.content if token.type == "text" else "[" if token.type == "link_open" else token.markup
        end = start + len(typed) if token.type == "text" else token.meta.get("end", start + len(typed))
        if end > start:
            yield token, start, end
        start = end


class Block(NamedTuple):
    """A block that may have text, and where each of its lines lies, without the marks of lists and quotes."""

    kind: str  # paragraph, heading, cell or html
    lines: list[tuple[int, int]]


def parse_blocks(text: str, environment: Environment) -> Iterator[Block]:
    lines = [found.span() for found in _LINE.finditer(text)]
    tokens, done = get_parser().parse(text, environment), 0
    for index, token in enumerate(tokens):
        parent = tokens[index - 1] if token.type == "inline" else token
        if token.type not in ("inline", "html_block") or not token.map or not token.content:
            continue
        if parent.type in ("th_open", "td_open") or parent.markup.startswith("#"):
            content = token.content if parent.type == "heading_open" else token.content.replace("|", "\\|")
            start = text.find(content, max(done, lines[token.map[0]][0]), lines[token.map[0]][1])
            spans = [(start, done := start + len(content))]
            kind = "heading" if parent.type == "heading_open" else "cell"
        elif parent.type == "admonition_title_open":
            continue
        else:
            contents = (line.lstrip(" \t") for line in token.content.removesuffix("\n").split("\n"))
            starts = ((text.rfind(line, *lines[number]), line) for number, line in enumerate(contents, token.map[0]))
            spans = [(start, start + len(line)) for start, line in starts if line]
            kind = "html" if token.type == "html_block" else "paragraph"
        if all(start >= 0 for start, _ in spans):
            yield Block(kind, spans)
