"""Where a cue's text may be cut, and the best way to cut it into lines."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import regex

from fstmt.core.arrays import Doubles, Longs
from fstmt.text.cue_markup import to_plain

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_TAGS, _CLOSING_TAGS = r"(?: < [^<>]* > )*", r"(?: </ [^<>]* > )*"
# A mark stays with its word, even where a space parts them, as in `« Oui ! »` and `- Oui.`
_BREAK = regex.compile(
    rf"""
    < [^<>]* > (*SKIP) (*FAIL)
  | (?<! (?: ^ | \ ) {_TAGS} (?: [\p{{Ps}}«¿¡♪♫] | &gt;&gt; )? {_TAGS} | ^ {_TAGS} \p{{Pd}} {_TAGS} ) \ ++
    (?! {_TAGS} (?: [\p{{Pe}}»!?:;%♪♫…]+ {_TAGS} (?: \ | $ ) | $ ) )
  | (?: {_UNSPACED} | [、。，！？] ) {_CLOSING_TAGS}
    (?= (?: < [^/<>] [^<>]* > )* (?! \p{{Line_Break=CJ}} ) {_UNSPACED} )
    """,
    regex.VERBOSE,
)
_SENTENCE_END = regex.compile(r"""[\p{STerm}…][\s\p{Pe}\p{Pf}"']*$""")
_CLAUSE_END = regex.compile(r"[\p{Terminal_Punctuation}\p{Pe}\p{Pf}–—]\s*$")
_SHORT_WORD = regex.compile(r"\p{Cased}{1,3} ")  # mostly an article or a preposition, which belongs with what follows
_UNEVENNESS = 8.0  # two lines of a quarter and three quarters cost as much as a cut in the middle of a clause


def split_words(markup: str) -> list[str]:
    """The text cut wherever a line may end. Each word keeps the space after it."""
    cuts = [0, *(found.end() for found in _BREAK.finditer(markup)), len(markup)]
    return [markup[start:end] for start, end in pairwise(cuts) if start < end]


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-20:]))


def rate_cuts(words: Sequence[str]) -> Doubles:
    """How bad a cut is before each word and after the last: 0 between sentences, 1 inside a clause."""

    def rate(word: str) -> float:
        return 0 if ends_sentence(word) else 0.25 if _CLAUSE_END.search(word) else 1 + bool(_SHORT_WORD.fullmatch(word))

    return np.array([0.0, *(rate(to_plain(word)) for word in words[:-1]), 0.0])


def measure_words(words: Sequence[str]) -> tuple[Longs, Longs]:
    """The columns at which each word starts and ends, if all were on one line."""
    shown = list(map(to_plain, words))
    starts = np.cumsum([0, *map(len, shown)])[:-1]
    return starts, starts + np.array([len(word.rstrip(" ")) for word in shown], np.int64)


def find_reach(words: Sequence[str], width: int, lines: int) -> Longs:
    """For each i, the largest j such that `words[i:j]` fit the lines. A word that is too long gets a line to itself."""
    starts, ends = measure_words(words)
    one_line = np.maximum(np.searchsorted(ends, starts + width, "right"), np.arange(len(words)) + 1)
    one_line, reach = np.append(one_line, len(words)), np.arange(len(words) + 1)
    for _ in range(lines):
        reach = one_line[reach]
    return reach


def count_lines(words: Sequence[str], width: int) -> int:
    """The fewest lines that hold the words."""
    reach, done, lines = find_reach(words, width, 1), 0, 0
    while done < len(words):
        done, lines = reach[done], lines + 1
    return lines


def fits(words: Sequence[str], width: int, lines: int) -> bool:
    starts, ends = measure_words(words)
    return bool((ends - starts <= width).all()) and count_lines(words, width) <= lines


def find_cheapest_cuts(costs: Iterable[Doubles]) -> list[int]:
    """Cut words into parts, none of them empty. Each part's table has, at `[i, j]`, its cost if it is `words[i:j]`."""
    best, choices = None, []
    for table in costs:
        places = np.arange(len(table))
        before = np.where(places == 0, 0, np.inf) if best is None else best
        totals = np.where(places[:, None] < places, before[:, None] + table, np.inf)
        best = totals.min(axis=0)
        choices.append(totals.argmin(axis=0))
    cuts = [len(choices[0]) - 1]
    for choice in reversed(choices):
        cuts.append(int(choice[cuts[-1]]))
    return cuts[::-1]


def break_lines(words: Sequence[str], lines: int, width: int | None = None) -> list[str]:
    """The words on this many lines, as even as their punctuation allows. The lines must be enough for `width`."""
    if (lines := min(lines, len(words))) < 2:
        return ["".join(words).strip(" ")]
    (starts, ends), places = measure_words(words), np.arange(len(words) + 1)
    shares = (np.append(0, ends) - np.append(starts, 0)[:, None]) / max(ends[-1], 1)
    costs = _UNEVENNESS * shares**2 + rate_cuts(words)
    if width is not None:
        costs[places > find_reach(words, width, 1)[:, None]] = np.inf
    return ["".join(words[start:end]).strip(" ") for start, end in pairwise(find_cheapest_cuts([costs] * lines))]
