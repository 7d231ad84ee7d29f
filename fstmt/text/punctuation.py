"""Mending the marks that a search, which sees a few words at a time, leaves unmatched or stranded."""

import re
from collections.abc import Sequence
from unicodedata import name

import regex

_PAIRS = frozenset(['""', "“”", "„“", "„”", "””", "«»", "»«", "»»", "「」", "『』"])  # as some language writes them
QUOTES = frozenset("".join(_PAIRS))
_EMPTY_BRACKETS = re.compile(r"\s?\(\s?\)")
_ENDING = re.compile(r"[^\W\d]\(e?s\)")
_BRACKETED_LETTERS = regex.compile(r" ?\(\p{Ll}{1,3}\)")
_STRAY_COMMA = re.compile(r"\A, |, ?(?=[.,!?](?: |\Z))")


def pair_quotes(tokens: Sequence[str], source: Sequence[str]) -> Sequence[str]:
    """The tokens, with the source's quotation marks in the place of any two that are no pair, as in `»dog"`."""
    if QUOTES.isdisjoint(tokens):
        return tokens
    places = [place for place, token in enumerate(tokens) if token in QUOTES]
    typed = [token for token in source if token in QUOTES]
    pairs = list(map(str.__add__, typed[::2], typed[1::2]))
    # Marks that are nested, or that close in another sentence, cannot be paired in turn.
    if not len(places) == len(typed) == 2 * len(pairs) or not _PAIRS.issuperset(pairs):
        return tokens
    paired = list(tokens)
    for opening, closing, pair in zip(places[::2], places[1::2], pairs, strict=True):
        if tokens[opening] + tokens[closing] not in _PAIRS:
            paired[opening], paired[closing] = pair[0], pair[1]
    return paired


def tidy_marks(text: str, source: str) -> str:
    """A translation without brackets and commas whose words have gone, and with the `(s)` of `dog(s)` on its word."""
    if ")" in text and not _EMPTY_BRACKETS.search(source):
        text = _EMPTY_BRACKETS.sub("", text).lstrip() or text
    if ")" in text and len(_ENDING.findall(source)) == source.count("(") > 0:
        text = _BRACKETED_LETTERS.sub(_attach_ending, text).lstrip() or text
    if source and "," in text and _STRAY_COMMA.search(text) and not _STRAY_COMMA.search(source):
        text = _STRAY_COMMA.sub("", text)
    return text


def _attach_ending(found: regex.Match[str]) -> str:
    """An ending touches its word. It is left out if no word of its own script comes before it."""
    ending = found[0].lstrip()
    last = found.string[found.start() - 1 : found.start()]
    is_same_script = last.isalpha() and name(last, "").split()[:1] == name(ending[1], "").split()[:1]
    return ending if is_same_script else ""
