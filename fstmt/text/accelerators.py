"""Keyboard accelerators in software strings: `_Open`, `E&xit`, `打开(_O)`.

The mark is no part of the language. It is taken out before a line is tokenised, and put back once in the translation.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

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
_APPENDED = regex.compile(r" ?[(（][_&][A-Za-z\d][)）]")
_CLOSING_MARKS = regex.compile(r"(?r)[\s.…:：。?？!！]*\Z")


@dataclass(frozen=True)
class Accelerators:
    """What a corpus shows of accelerators: which underscores mark one, and where its translators put them."""

    source_words: Vocab  # in lower case
    usual_keys: dict[str, int]  # for a target word in lower case, the position of the letter that is most often marked
    is_appended: bool  # whether the target's style is `打开(_O)`

    @staticmethod
    def learn(source_lines: Sequence[str], target_lines: Sequence[str]) -> "Accelerators | None":
        """None unless the corpus has accelerators."""
        marked = [
            (source, target)
            for source, target in zip(source_lines, target_lines, strict=False)
            if ("_" in source or "&" in source) and _is_marked_anew(source, target)
        ]
        if len(marked) < _FEWEST_PAIRS:
            return None
        words = Vocab(sorted({word for line in source_lines for word in _WORD.findall(line.lower())}))
        targets = [target for source, target in marked if _find_accelerator(source, words)]
        if len(targets) < max(_FEWEST_PAIRS, len(marked) / 2):
            return None
        inline = [_INLINE.search(target) for target in targets if not _APPENDED.search(target)]
        keys = Counter((_fold(found), len(found["before"])) for found in inline if found)
        return Accelerators(words, dict(key for key, _ in reversed(keys.most_common())), 2 * len(inline) < len(targets))

    def strip_source(self, line: str) -> str:
        """A source line without its accelerator."""
        return _remove_mark(_find_accelerator(line, self.source_words), line)

    def strip_target(self, line: str) -> str:
        """A target line without its accelerator, in either style."""
        line = _APPENDED.sub("", line)
        found = _INLINE.search(line)
        return _remove_mark(found if found and _fold(found) in self.usual_keys else None, line)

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


def _is_marked_anew(source: str, target: str) -> bool:
    """Whether both sides have a mark, and not in a name that was copied."""
    found = _INLINE.search(source)
    return bool(found and found[0] not in target and (_APPENDED.search(target) or _INLINE.search(target)))


def _find_accelerator(line: str, known: Vocab) -> regex.Match[str] | None:
    """The marked word of a label. A name such as `file_name`, `LC_ALL` or `AT&T` is not one."""
    found = _INLINE.search(line) if ("_" in line or "&" in line) and len(line) <= _LONGEST_LABEL else None
    if found is None or line.count(found["mark"]) > 1 or (line[0].islower() and " " in line):
        return None
    before, after = found["before"], found["after"]
    if not before:
        return found if after.istitle() or after.lower() in known else None
    is_name = before.islower() and all(len(part) >= _SHORTEST_NAME_PART and part in known for part in (before, after))
    return found if after.islower() and _fold(found) in known and not is_name else None


def _fold(found: regex.Match[str]) -> str:
    return (found["before"] + found["after"]).lower()


def _remove_mark(found: regex.Match[str] | None, line: str) -> str:
    return line if found is None else line[: found.start("mark")] + line[found.end("mark") :]
