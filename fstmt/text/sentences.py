"""Paragraphs, translated a sentence at a time.

The rule names no language, and is shy: a missed break costs little, since any length of line can be translated,
while a false one cuts a phrase in two.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import islice

import regex

Translate = Callable[[list[str]], list[str]]

# Most lines fail this test, which is far quicker than the full rule.
_MAY_BREAK = re.compile(r"[.!?][^\w\s]{0,4}\s+\S")
_BREAK = regex.compile(
    r"""
    (?<! [\p{STerm}…] ) (?P<stop> [\p{STerm}…]++ )
    (?: [\p{Pe}\p{Pf}\p{Pi}"']{0,4} (?: \s[»›] )?+ (?P<gap> \s++ )
      | (?<= [。！？｡] ) (?P<gap> ) (?! [\p{Pe}\p{Pf}] ) )
    (?= [\p{Ps}\p{Pi}\p{Pf}"'¿¡„]{0,4} \s? [\p{Lu}\p{Lt}\p{Lo}\p{Georgian}] )
    """,
    regex.VERBOSE,
)
_OTHER_STOP = regex.compile(r"[[\p{STerm}…]--[.!?]]", regex.VERSION1)
_ABBREVIATION = regex.compile(
    r"""
    (?<! [\w'’] )
    (?: \p{L}\p{M}*                                  # an initial, or the end of e.g.
      | \p{Lu} \p{Ll}{1,3}                           # Dr, Prof
      | [A-Za-z] [b-df-hj-np-tv-xz]+ (?<! [aeiouy]\w+ )  # vs, bzw
      | \p{Cyrillic}{2} | ca | approx
      | (?<! \d[.,:] ) \d{1,2} | [IVX]+              # an ordinal, or the number of an item
    ) $
    """,
    regex.VERBOSE,
)
_LONGEST_ABBREVIATION = 8


def split_sentences(line: str) -> list[str]:
    """Sentences at the even positions and the spaces between them at the odd ones. Joined, they are the line."""
    if not _MAY_BREAK.search(line) and (line.isascii() or not _OTHER_STOP.search(line)):
        return [line]
    parts, done = [], 0
    for found in _BREAK.finditer(line):
        stop = found.start()
        if found["stop"] != "." or not _ABBREVIATION.search(line, max(stop - _LONGEST_ABBREVIATION, 0), stop):
            parts += [line[done : found.start("gap")], found["gap"]]
            done = found.end()
    return [*parts, line[done:]]


def by_sentence(translate: Translate, lines: Sequence[str]) -> list[str]:
    """Translate the sentences of all the lines in one call, and put each line together again."""
    split = list(map(split_sentences, lines))
    translations = translate([sentence for parts in split for sentence in parts[::2]])
    if len(translations) == len(lines):
        return translations
    unused = iter(translations)
    return ["".join(with_gaps(list(islice(unused, len(parts) // 2 + 1)), parts[1::2])) for parts in split]


def with_gaps(sentences: list[str], gaps: list[str]) -> list[str]:
    """Translated sentences at the even positions, and what goes between them at the odd ones."""
    pairs = zip(sentences, gaps, strict=False)
    return [*(part for sentence, gap in pairs for part in (sentence, gap or _gap_after(sentence))), sentences[-1]]


def _gap_after(sentence: str) -> str:
    """Chinese and Japanese put no space after a sentence, but their translations may need one."""
    return " " if sentence and unicodedata.east_asian_width(sentence[-1]) not in "WFH" else ""
