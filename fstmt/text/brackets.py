"""Trees in the brackets of the Penn Treebank: `(S (NP (NNS dogs)) (VP (VBP bark)))`.

A tree is kept as the factor "brackets", as in the CoNLL shared tasks: each word has the brackets that open before it
and close after it, such as `(S(NP(NNS*))`.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fstmt.core.errors import FstmtError

_TOKEN = re.compile(r"\(\s*([^\s()]*)|\)|[^\s()]+", re.ASCII)
_FUNCTION_TAGS = re.compile(r"(?<=[A-Z])[-=].+")
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPES |= {"\\/": "/", "\\*": "*"}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))
_WRAPPERS, _TRACE = ("", "ROOT", "TOP"), "-NONE-"


class Node(NamedTuple):
    """A constituent over the words `start:end`."""

    start: int
    end: int
    label: str


def parse_brackets(text: str) -> dict[str, list[str]]:
    """A tree's words, with the factors "tag" and "brackets". Traces and function tags are dropped."""
    words, tags, brackets = list[str](), list[str](), list[str]()
    labels, written, is_finished = list[str](), 0, False  # the first `written` of the open nodes have had a word
    for token in _TOKEN.finditer(text):
        if is_finished or not (labels or token[0][0] == "("):
            raise FstmtError(f"'{token[0][:20]}' is outside the tree's brackets")
        if token[0][0] == "(":
            if labels and not token[1] and text[token.end() : token.end() + 1] != ")":
                raise FstmtError("a bracket inside the tree has no label")
            labels.append("" if not labels and token[1] in _WRAPPERS else token[1])
        elif token[0] == ")":
            if labels.pop() and written > len(labels):
                brackets[-1] += ")"
            written, is_finished = min(written, len(labels)), not labels
        elif labels[-1] != _TRACE:
            *phrases, tag = labels[written:] or [""]
            opened = [_FUNCTION_TAGS.sub("", label) for label in phrases] + [tag]
            words.append(_ESCAPE.sub(lambda found: _ESCAPES[found[0]], token[0]))
            tags.append(labels[-1] or "_")
            brackets.append("".join(f"({label}" for label in opened if label) + "*")
            written = len(labels)
    if labels:
        raise FstmtError(f"the tree lacks {len(labels)} of its closing brackets")
    factors = {"word": words, "tag": tags, "brackets": brackets}
    return {name: list(map(sys.intern, values)) for name, values in factors.items()}


def list_nodes(brackets: Sequence[str]) -> Iterator[Node]:
    """The nodes of the factor "brackets", each after those inside it."""
    opened = list[tuple[int, str]]()
    for position, piece in enumerate(brackets):
        before, _, after = piece.rpartition("*")
        opened += [(position, label) for label in before.split("(")[1:]]
        for _ in after[: len(opened)]:
            start, label = opened.pop()
            yield Node(start, position + 1, label)


def escape_brackets(word: str) -> str:
    """The word as it is written in a tree."""
    return word.replace("(", "-LRB-").replace(")", "-RRB-")
