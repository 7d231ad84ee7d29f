"""Keyboard accelerators in software strings: `_Open`, `E&xit`, `打开(_O)`.

The mark is no part of the language. It is taken out before a line is tokenised, and put back once in the translation.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import regex

from fstmt.core.vocab import Vocab
from fstmt.text.placeholders import Code, split_placeholders

_FEWEST_PAIRS = 20  # with an accelerator on both sides, for a corpus to count as software strings
_LONGEST_LABEL = 120  # characters
_SHORTEST_NAME_PART = 3  # letters, as in `file_name`

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+")
# The look-arounds rule out paths, file names, variables, calls and character entities.
_INLINE = regex.compile(
    r"(?<![\w&/\\$%@.=])(?P<before>[\p{L}\p{M}]*+)(?P<mark>[_&])(?P<after>\p{L}[\p{L}\p{M}]*+)(?![\w&;=]|\(\)|\.\w)"
)
_APPENDED = regex.compile(r" ?[(（](?P<mark>[_&])(?P<after>[A-Za-z\d])[)）]")
_NO_LABEL = regex.compile(r"(?s)\p{Ll}\S*+ |.*\w\.\Z")
_CLOSING_MARKS = regex.compile(r"(?r)[\s.…:：。?？!！]*\Z")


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
        translated = (set(_WORD.findall(source)).difference(_WORD.findall(target)) for source, target in pairs())
        words = Vocab(sorted(set(map(str.lower, chain.from_iterable(translated)))))
        if sum(bool(_find_accelerator(source, words)) for source in marked) < max(_FEWEST_PAIRS, len(marked) / 2):
            return None
        labels = [target for source, target in pairs() if _find_accelerator(source, words)]
        appended = sum(map(bool, map(_APPENDED.search, labels)))
        keys = Counter(
            (_fold(found), len(found["before"]))
            for source, target in pairs()
            for found in _INLINE.finditer(target)
            if found[0] not in _strip_accelerator(source, words)  # that would be a copied name
        )
        return Accelerators(words, dict(key for key, _ in reversed(keys.most_common())), 2 * appended > len(labels))

    def strip_source(self, line: str) -> str:
        """A source line without its accelerator."""
        return _strip_accelerator(line, self.source_words)

    def strip_target(self, line: str) -> str:
        """A target line without its accelerator, in either style."""
        return _INLINE.sub(self._unmark, _APPENDED.sub("", line))

    def _unmark(self, found: regex.Match[str]) -> str:
        return found["before"] + found["after"] if _fold(found) in self.usual_keys else found[0]

    def put_back(self, translation: str, source_line: str) -> str:
        """The translation with one accelerator, if the source line has one."""
        found = _find_accelerator(source_line, self.source_words)
        if found is None or not translation.strip():
            return translation
        if not self.is_appended and (place := self._choose_key(translation)) is not None:
            return translation[:place] + found["mark"] + translation[place:]
        suffix = f"({found['mark']}{found['after'][0].upper()})"
        return _CLOSING_MARKS.sub(lambda ending: suffix + ending[0], translation, count=1)

    def _choose_key(self, translation: str) -> int | None:
        """Where the mark goes: at the usual key of the first word that has one, or else before the first word."""
        pieces = split_placeholders(translation)
        text = "".join(" " * len(piece.text) if isinstance(piece, Code) else piece for piece in pieces)
        words = [(word.start(), self.usual_keys.get(word[0].lower())) for word in _WORD.finditer(text)]
        usual = (start + key for start, key in words if key is not None)
        return next(usual, words[0][0] if words else None)


def locate_accelerators(line: str) -> Iterator[int]:
    """The offsets of the characters that may belong to an accelerator in a translation, rather than to its words."""
    if _has_mark(line):
        yield from (found.start("mark") for found in _INLINE.finditer(line))
        yield from (offset for found in _APPENDED.finditer(line) for offset in range(*found.span()))


def _has_mark(line: str) -> bool:
    return "_" in line or "&" in line


def _is_marked_anew(source: str, target: str) -> bool:
    """Whether both sides have a mark, and not in a name that was copied."""
    found = _APPENDED.search(source) or _INLINE.search(source)
    return bool(found and found[0] not in target and (_APPENDED.search(target) or _INLINE.search(target)))


def _strip_accelerator(line: str, known: Vocab) -> str:
    found = _find_accelerator(line, known)
    if found is None:
        return line
    start, end = found.span(0 if found.re is _APPENDED else "mark")
    return line[:start] + line[end:]


def _find_accelerator(line: str, known: Vocab) -> regex.Match[str] | None:
    """The one marked word of a label. A sentence that ends in a full stop, or starts in lower case, is no label."""
    if not _has_mark(line) or len(line) > _LONGEST_LABEL or _NO_LABEL.match(line):
        return None
    marked = [found for found in _INLINE.finditer(line) if _is_marked_word(found, known)]
    return _APPENDED.search(line) or (marked[0] if len(marked) == 1 else None)


def _is_marked_word(found: regex.Match[str], known: Vocab) -> bool:
    """False for a name such as `file_name`, `LC_ALL` or `AT&T`. `_exit` passes if "exit" is a known word."""
    before, after = found["before"], found["after"]
    if not before:
        is_capitalised = after[0].isupper() and (len(after) <= _SHORTEST_NAME_PART or not after.isupper())
        return is_capitalised or after.lower() in known
    is_name = before.islower() and all(len(part) >= _SHORTEST_NAME_PART and part in known for part in (before, after))
    return after.islower() and _fold(found) in known and not is_name


def _fold(found: regex.Match[str]) -> str:
    return (found["before"] + found["after"]).lower()
