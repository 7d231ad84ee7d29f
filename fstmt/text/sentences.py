"""Sentence splitting, so that a paragraph is translated a sentence at a time.

A label such as `Note:` or `1)` counts as a sentence, so what follows it translates as it would alone. In doubt, there
is no break: any length of line can be translated, while a false break cuts a phrase in two.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator

import regex

from fstmt.text.casing import Casing

Translate = Callable[[list[str]], list[str]]

# Most lines fail this test, which is far quicker than the full rules.
_MAY_BREAK = re.compile(r"[.!?:)\]][^\w\s]{0,4}\s+\S").search
_MAY_HAVE_MARKER = re.compile(r"\W{0,4}\d|\s*[-–—*•]\s").match
_OPENERS = r"""[\p{Ps}\p{Pi}\p{Pf}"'¿¡„\p{Cf}]{0,4}"""
_BREAK = regex.compile(
    rf"""
    (?<! [\p{{STerm}}…] ) (?P<stop> [\p{{STerm}}…]++ )
    (?: [\p{{Pe}}\p{{Pf}}\p{{Pi}}"'\p{{Cf}}]{{0,4}} (?: \s[»›] )?+ (?P<gap> \s++ )
      | (?<= [。！？｡] ) (?P<gap> ) (?! [\p{{Pe}}\p{{Pf}}] ) )
    (?= {_OPENERS} \s? (?P<next> [\p{{Lu}}\p{{Lt}}\p{{Lo}}\p{{Georgian}}] [\p{{L}}\p{{M}}]{{0,40}} ) )
    """,
    regex.VERBOSE,
)
_LABEL = regex.compile(
    rf"""
    \s*+
    (?: (?: (?: [^\s:"“„«(\[]++ | \( [^\s()]++ \) ) \s?+ ){{1,4}}? :    # Note:  Step 2 :  {{name}}:
      | \(? \w{{1,4}} (?: \.\d++ )*+ \) | \[ [^\[\]]{{1,30}} \] | [-–—*•]   # 1)  (a)  [10:32]  -
      | (?P<number> \d{{1,4}} (?: : \d\d | [-/] \d{{1,4}} [-/] \d{{1,4}} ) [\d:.,]*+ (?: \s?[AaPp]\.?[Mm]\.? )? :? ) )
    (?P<gap> \s++ )
    (?= {_OPENERS} (?P<next> [\p{{Lu}}\p{{Lt}}] [\p{{L}}\p{{M}}]{{0,40}} ) | \d{{1,2}}:\d\d | \[ )
    """,
    regex.VERBOSE,
)
_MARKER = regex.compile(r"[\W\d]++|\s*+\(?(?:\p{L}|[ivx]{2,4}|[IVX]{2,4})[):]").fullmatch
_MOST_LABELS = 4  # before one sentence, as in `[10:32] Bob: Note: ...`
_FORMAT_CHARACTER = regex.compile(r"\p{Cf}")  # such as a direction mark
_OTHER_STOP = regex.compile(r"[[\p{STerm}…]--[.!?]]", regex.VERSION1)
_ABBREVIATION_SHAPE = regex.compile(
    r"""
    (?<! [\w'’] )
    (?: (?P<initial> \p{L}\p{M}* )                                   # an initial, or the end of e.g.
      | (?P<consonants> [A-Za-z] [b-df-hj-np-tv-xz]+ (?<! [aeiouy]\w+ ) )   # Dr, vs, bzw
      | \p{Lu} \p{Ll}{1,3} | \p{Cyrillic}{2} | ca | approx
      | (?P<ordinal> (?<! \d[.,:] ) \d{1,2} | [IVX]+ )               # or the number of an item
    ) $
    """,
    regex.VERBOSE,
)
_LONGEST_SHAPE, _LONGEST_WORD = 8, 40
_LAST_WORD = regex.compile(r"(?r)[\w.]*\w$")
_JUNCTION = regex.compile(r"(\w++)(?: (?= [^\w\p{STerm}…:)\]]*+ \W++ (\w++) ) | )", regex.VERBOSE)
_WORD_BEFORE, _WORD_AFTER = regex.compile(r"(?r)\w+"), regex.compile(r"\w+")


class SentenceSplitter:
    """Splits lines into sentences by punctuation, and by what a source corpus shows of abbreviations and case.

    No break falls inside one of the `terms`, or after the label of a sentence for which `is_stored` holds. Without a
    `casing`, or with that of a model stored by 0.1.0, abbreviations are told by their shape alone, and labels stay.
    """

    def __init__(
        self, casing: Casing | None = None, terms: Iterable[str] = (), is_stored: Callable[[str], bool] | None = None
    ) -> None:
        self._casing = casing if casing and casing.revision > 1 else None
        self._is_stored = is_stored
        self._junctions = {
            (found[1], found[2])
            for term in terms
            if not term.replace(" ", "").isalnum()
            for found in _JUNCTION.finditer(_fold_term(term))
            if found[2]
        }

    def split(self, line: str) -> list[str]:
        """Sentences at the even positions and the spaces between them at the odd ones. Joined, they are the line."""
        may_break = _MAY_BREAK(line) or (not line[:1].isalpha() and _MAY_HAVE_MARKER(line))
        if not may_break and (line.isascii() or not _OTHER_STOP.search(line)):
            return [line]
        parts, done = list[str](), 0
        for found in _BREAK.finditer(line):
            if self._ends_sentence(line, found) and not self._cuts_term(line, found.start("gap")):
                parts += [*self._split_labels(line[done : found.start("gap")]), found["gap"]]
                done = found.end()
        return [*parts, *self._split_labels(line[done:])]

    def join(self, sentences: list[str], gaps: list[str]) -> list[str]:
        """Put translated sentences at the even positions, and what goes between them at the odd ones.

        `gaps` are the source's. Chinese and Japanese put no space after their own punctuation, so one is added or
        removed where only one side is written so.
        """
        parts, last = list[str](), max((index for index, sentence in enumerate(sentences) if sentence), default=0)
        for index, (sentence, gap) in enumerate(zip(sentences, gaps, strict=False)):
            if not gap.strip(" ") and (not sentence or index >= last):  # a sentence that came out blank takes no space
                gap = ""
            elif not gap:
                gap = " " if sentence and unicodedata.east_asian_width(sentence[-1]) not in "WFH" else ""
            elif self._casing and gap == " " and sentence.endswith(tuple("。！？：）｡")):
                gap = ""
            parts += [sentence, gap]
        return [*parts, sentences[-1]]

    def find_markers(self, split: Iterable[list[str]]) -> Iterator[tuple[int, str]]:
        """Find the labels that are copied, such as `1)`, `(a)` and `10:32`, with their numbers among all sentences."""
        first = 0
        for parts in split if self._casing else ():
            if len(parts) > 1:
                yield from ((index, label) for index, label in enumerate(parts[:-1:2], first) if _MARKER(label))
            first += len(parts) // 2 + 1

    def _ends_sentence(self, line: str, found: regex.Match[str]) -> bool:
        """Whether a match of `_BREAK` is a sentence's end rather than an abbreviation's."""
        casing, stop = self._casing, found.start()
        if casing is None and _FORMAT_CHARACTER.search(line, stop, found.start("next")):
            return False
        if found["stop"] != ".":
            return True
        shape = _ABBREVIATION_SHAPE.search(line, max(stop - _LONGEST_SHAPE, 0), stop)
        if casing is None:
            return not shape
        last = _LAST_WORD.search(line, max(stop - _LONGEST_WORD, 0), stop)
        word = last[0] if last else ""
        if word.lower() in casing.abbreviation_set and not word.isdigit():
            return False
        if not shape:
            return True
        if shape["initial"]:
            return False
        usual, is_word_shaped = casing.get_usual_form(word), not shape["ordinal"] and not shape["consonants"]
        if is_word_shaped and usual in casing.known:
            return True
        if self._is_usually_lower_case(found["next"]):
            return not shape["consonants"] or (usual.islower() and usual in casing.known)
        # The corpus has nothing to go by. A word is mostly shortened after a consonant: `Prof.`, but not `Save.`
        is_name = casing.get_usual_form(found["next"]) in casing.known
        return is_word_shaped and not is_name and len(word) > 3 and word[-1] in "aeiouy"

    def _split_labels(self, sentence: str) -> Iterator[str]:
        """Split as `split` does, after each label at the start of one sentence."""
        for _ in range(_MOST_LABELS if self._casing else 0):
            found = _LABEL.match(sentence)
            if (
                not found
                or (found["number"] and found["next"] and not self._may_follow_number(found["next"]))
                or self._cuts_term(sentence, found.start("gap"))
                or (self._is_stored and self._is_stored(sentence))
            ):
                break
            yield from (sentence[: found.start("gap")], found["gap"])
            sentence = sentence[found.end() :]
        yield sentence

    def _may_follow_number(self, word: str) -> bool:
        """Whether a capitalised word after a time or date may begin a sentence. The `Uhr` of `10:32 Uhr` does not."""
        assert self._casing
        return self._is_usually_lower_case(word) or self._casing.get_usual_form(word) not in self._casing.known

    def _is_usually_lower_case(self, word: str) -> bool:
        return self._casing is not None and self._casing.truecase_initial(word).islower()

    def _cuts_term(self, line: str, position: int) -> bool:
        """Whether the words on the two sides of a position are neighbours in a term."""
        if not self._junctions:
            return False
        before = _WORD_BEFORE.search(_fold_term(line[max(position - 4 * _LONGEST_WORD, 0) : position]))
        after = _WORD_AFTER.search(_fold_term(line[position : position + 4 * _LONGEST_WORD]))
        return bool(before and after and (before[0], after[0]) in self._junctions)


def _fold_term(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
