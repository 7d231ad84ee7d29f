"""Keyboard accelerators in software strings: `_Open`, `E&xit`, `打开(_O)`.

The mark is no part of the language. It is taken out before a line is tokenised, and put back once in the translation.
"""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import regex

from fstmt.core.vocab import Vocab
from fstmt.text.placeholders import blank_codes

_USUAL_MARKS = "_&"
_FEWEST_PAIRS = 20  # with an accelerator on both sides, for a corpus to count as software strings
_FEWEST_LABELS, _LEAST_SHARE = 5, 0.01  # of a catalogue's strings with a clear accelerator, for its mark to be in use
_LONGEST_LABEL = 120  # characters
_SHORTEST_NAME_PART = 3  # letters, as in `file_name`
_LONGEST_ENDING = 3  # letters that a label's word may have beyond a known one
_COMMON_FORMS = 200

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+")
_UNMARKED_WORD = regex.compile(r"(?<![\w&~])\p{L}[\p{L}\p{M}]*+(?![\w&~])")
_NO_LABEL = regex.compile(r"(?s)\p{Ll}\S*+ |.*\w\.\Z")
_CLOSING_MARKS = regex.compile(r"(?r)[\s.…:：。?？!！]*\Z")
_HAS_NO_KEY = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
_FREE_AMPERSAND = regex.compile(r"&(?!#?\w+;)(?: ?&)?")


@cache
def _compile_inline(marks: str) -> regex.Pattern[str]:
    # The look-arounds rule out paths, file names, variables, calls and character entities.
    return regex.compile(
        rf"""
        (?<![\w&\\$%@=] | (?<! \.\. ) \. | (?<! (?<![\w/.]) \p{{Lu}}\p{{L}}+ ) / )
        (?P<before> [\p{{L}}\p{{M}}\d]*+ ) (?P<mark> [{marks}] ) (?P<after> [\p{{L}}\d] [\p{{L}}\p{{M}}\d]*+ )
        (?! [\w&;=] | \(\) | \.\w )
        """,
        regex.VERBOSE,
    )


@cache
def _compile_appended(marks: str) -> regex.Pattern[str]:
    return regex.compile(rf" ?[(（](?P<mark>[{marks}])(?P<after>[A-Za-z\d])[)）]")


_INLINE, _APPENDED = _compile_inline(_USUAL_MARKS), _compile_appended(_USUAL_MARKS)


class Convention(NamedTuple):
    """What a catalogue says or shows of its accelerators."""

    marks: str = _USUAL_MARKS  # that may make one
    in_use: str = ""  # those that surely do, and so get the benefit of the doubt
    words: frozenset[str] = frozenset()  # of its strings, in lower case
    seems_unmarked: bool = False  # if so, only a capitalised word counts, as `_start` is likelier to be a name

    @staticmethod
    def infer(sources: Sequence[str], declared: str | None = None) -> "Convention":
        """`declared` are the marks, if the file names them."""
        if not any(map(may_have_accelerator, sources)):
            return Convention()
        words = frozenset(word.lower() for source in sources for word in _UNMARKED_WORD.findall(source))
        if declared is not None:
            return Convention(declared, declared, words)
        found = filter(None, (_find_accelerator(source, words, Convention(seems_unmarked=True)) for source in sources))
        counts, least = Counter(each["mark"] for each in found), _LEAST_SHARE * len(sources)
        in_use = "".join(mark for mark in _USUAL_MARKS if counts[mark] >= max(_FEWEST_LABELS, least))
        return Convention(_USUAL_MARKS, in_use, words, not counts and least >= 1)


NO_CONVENTION = Convention()


@dataclass(frozen=True)
class _KnownWords:
    """The words of a model and those of a catalogue."""

    learned: Vocab
    shown: frozenset[str]

    def __contains__(self, word: object) -> bool:
        return word in self.shown or word in self.learned.ids


@dataclass(frozen=True)
class Accelerators:
    """What a corpus shows of accelerators: which underscores mark one, and where its translators put them."""

    source_words: Vocab  # those that are translated rather than always copied, in lower case
    usual_keys: dict[str, int]  # for a target word in lower case, the position of the letter that is most often marked
    is_appended: bool  # whether the target's style is `打开(_O)`

    @staticmethod
    def learn(source_lines: Sequence[str], target_lines: Sequence[str]) -> "Accelerators | None":
        """None unless the corpus has accelerators."""
        pairs = partial(zip, source_lines, target_lines)  # not a list, as most corpora need only the first pass
        marked = [source for source, target in pairs() if _has_mark(source) and _is_marked_anew(source, target)]
        if len(marked) < _FEWEST_PAIRS:
            return None
        translated = (
            set(_UNMARKED_WORD.findall(source)).difference(_WORD.findall(target)) for source, target in pairs()
        )
        words = Vocab(sorted(set(map(str.lower, chain.from_iterable(translated)))))
        known = words.ids
        if sum(bool(_find_accelerator(source, known)) for source in marked) < max(_FEWEST_PAIRS, len(marked) / 2):
            return None
        labels = [target for source, target in pairs() if _find_accelerator(source, known)]
        appended = sum(map(bool, map(_APPENDED.search, labels)))
        keys = Counter(
            (_fold(found), len(found["before"]))
            for source, target in pairs()
            for found in _INLINE.finditer(target)
            if found[0] not in _strip(source, _find_accelerator(source, known))  # that would be a copied name
        )
        return Accelerators(words, dict(key for key, _ in reversed(keys.most_common())), 2 * appended > len(labels))

    @staticmethod
    def assume(source_forms: Sequence[str], target_forms: Sequence[str]) -> "Accelerators":
        """For a corpus that has none, from its words in order of frequency. A script without keys appends the mark."""
        common = [form for form in target_forms[:_COMMON_FORMS] if form[0].isalpha()]
        is_appended = 2 * sum(bool(_HAS_NO_KEY.match(form)) for form in common) > len(common)
        return Accelerators(Vocab(map(str.lower, source_forms)), {}, is_appended)

    def strip_source(self, line: str, convention: Convention = NO_CONVENTION) -> str:
        """A source line without its accelerator. Where `&` marks one, `&&` stands for a plain `&`."""
        stripped = _strip(line, self._find(line, convention))
        return stripped.replace("&&", "&") if "&" in convention.in_use else stripped

    def strip_target(self, line: str) -> str:
        """A target line without its accelerator, in either style."""
        return _INLINE.sub(self._unmark, _APPENDED.sub("", line)) if _has_mark(line) else line

    def _unmark(self, found: regex.Match[str]) -> str:
        return found["before"] + found["after"] if _fold(found) in self.usual_keys else found[0]

    def _find(self, line: str, convention: Convention) -> regex.Match[str] | None:
        if not may_have_accelerator(line):
            return None
        return _find_accelerator(line, _KnownWords(self.source_words, convention.words), convention)

    def put_back(self, translation: str, source_line: str, convention: Convention = NO_CONVENTION) -> str:
        """The translation with one accelerator, if the source line has one."""
        found = self._find(source_line, convention)
        if (found and found["mark"] == "&") or ("&" in convention.in_use and "&&" in source_line):
            translation = _FREE_AMPERSAND.sub("&&", translation)
        if found is None or not translation.strip():
            return translation
        if found["after"].isdigit() and (number := regex.search(rf"(?<!\S){found['after']}(?![\w,:])", translation)):
            return translation[: number.start()] + found["mark"] + translation[number.start() :]  # as in `&1 Open`
        key = found["after"][0].upper()
        if not self.is_appended and (place := self._choose_key(translation, key)) is not None:
            return translation[:place] + found["mark"] + translation[place:]
        suffix = f"({found['mark']}{key})"
        return _CLOSING_MARKS.sub(lambda ending: suffix + ending[0], translation, count=1)

    def _choose_key(self, translation: str, source_key: str) -> int | None:
        """Where the mark goes: before a word that starts with the source's key, at a word's usual key, or first."""
        text = blank_codes(translation)
        words = {word.start(): word[0] for word in _UNMARKED_WORD.finditer(text)}
        same = (start for start, word in words.items() if word[0].upper() == source_key)
        usual = (start + key for start, word in words.items() if (key := self.usual_keys.get(word.lower())) is not None)
        first = _WORD.search(text) or regex.search(r"\d", text)
        return next(chain(same, usual, words), first.start() if first else None)


def locate_accelerators(line: str) -> Iterator[int]:
    """The offsets of the characters that may belong to an accelerator in a translation, rather than to its words."""
    if _has_mark(line):
        yield from (found.start("mark") for found in _INLINE.finditer(line))
        yield from (offset for found in _APPENDED.finditer(line) for offset in range(*found.span()))


def strip_from_pair(source: str, target: str) -> tuple[str, str]:
    """A source and its translation without their accelerators, if each has one. That needs no known words."""
    if not (_has_mark(source) and _is_marked_anew(source, target)):
        return source, target
    marks = [_APPENDED.search(text) or _INLINE.search(text) for text in (source, target)]
    if any(found and text.count(found["mark"]) > 1 for found, text in zip(marks, (source, target), strict=True)):
        return source, target
    return _strip(source, marks[0]), _strip(target, marks[1])


def move_like(translation: str, example: str) -> str:
    """The translation with its one accelerator where another translation has it, if it has that word too."""
    own, wanted = (list(_INLINE.finditer(blank_codes(text))) for text in (translation, example))
    if len(own) != 1 or len(wanted) != 1:
        return translation
    plain, word = _strip(translation, own[0]), wanted[0]["before"] + wanted[0]["after"]
    places = (found.start() + len(wanted[0]["before"]) for found in _UNMARKED_WORD.finditer(plain) if found[0] == word)
    return next((plain[:place] + own[0]["mark"] + plain[place:] for place in places), translation)


def may_have_accelerator(line: str) -> bool:
    """Whether a line has a character that marks an accelerator in some catalogues."""
    return _has_mark(line) or "~" in line


def _has_mark(line: str) -> bool:
    return "_" in line or "&" in line


def _is_marked_anew(source: str, target: str) -> bool:
    """Whether both sides have a mark, and not in a name that was copied."""
    found = _APPENDED.search(source) or _INLINE.search(source)
    return bool(found and found[0] not in target and (_APPENDED.search(target) or _INLINE.search(target)))


def _strip(line: str, found: regex.Match[str] | None) -> str:
    if found is None:
        return line
    start, end = found.span("mark" if "before" in found.re.groupindex else 0)
    return line[:start] + line[end:]


def _find_accelerator(
    line: str, known: Container[str], convention: Convention = NO_CONVENTION
) -> regex.Match[str] | None:
    """The one marked word of a label. A sentence that ends in a full stop, or starts in lower case, is seldom one."""
    if not may_have_accelerator(line) or not convention.marks:
        return None
    is_label = len(line) <= _LONGEST_LABEL and not _NO_LABEL.match(line)
    if (found := _compile_appended(convention.marks).search(line)) and (is_label or found["mark"] in convention.in_use):
        return found
    candidates = list(_compile_inline(convention.marks).finditer(line))
    if not is_label:
        candidates = [
            each for each in candidates if each["mark"] in convention.in_use and not _ends_in_word(each, known)
        ]
    marked = [each for each in candidates if _is_marked_word(each, known)]
    if convention.seems_unmarked:
        marked = [each for each in marked if (each["before"] + each["after"]).istitle()]
    if not marked:
        marked = [
            each for each in candidates if each["mark"] in convention.in_use and _is_no_name(each, known, is_label)
        ]
    return marked[0] if len(marked) == 1 else None


def _is_marked_word(found: regex.Match[str], known: Container[str]) -> bool:
    """False for a name such as `file_name`, `LC_ALL` or `AT&T`. `_exit` passes if "exit" is a known word."""
    before, after = found["before"], found["after"]
    if not before:
        is_capitalised = after[0].isupper() and (len(after) <= _SHORTEST_NAME_PART or not after.isupper())
        return is_capitalised or after.lower() in known
    return after.islower() and _fold(found) in known and not (before.islower() and _joins_words(found, known))


def _is_no_name(found: regex.Match[str], known: Container[str], is_label: bool) -> bool:
    """Whether a doubtful word is marked, in a catalogue that uses its mark."""
    before, after, word = found["before"], found["after"], _fold(found)
    if found["mark"] != "_":  # names have no such mark, apart from the likes of `R&D`
        return not (before.isupper() and after.isupper()) or (len(word) > 2 and word in known) or word == "ok"
    if not is_label:
        return False
    if not before:
        return True
    if not after.islower():
        return word in known or (after.isdigit() and before.isalpha() and not before.islower())
    if _joins_words(found, known):
        return False
    stems = (word[:end] for end in range(max(len(word) - _LONGEST_ENDING, len(before) + 1), len(word)))
    return before[0].isupper() or any(stem in known for stem in stems)


def _ends_in_word(found: regex.Match[str], known: Container[str]) -> bool:
    """Whether it is like `mime_type`, which in a sentence is a name even if "mimetype" is a word."""
    before, after = found.group("before", "after")
    return found["mark"] == "_" and min(len(before), len(after)) >= _SHORTEST_NAME_PART and after.lower() in known


def _joins_words(found: regex.Match[str], known: Container[str]) -> bool:
    return all(len(part) >= _SHORTEST_NAME_PART and part.lower() in known for part in found.group("before", "after"))


def _fold(found: regex.Match[str]) -> str:
    return (found["before"] + found["after"]).lower()
