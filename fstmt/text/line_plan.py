"""Taking a line apart: the sentences to translate, the gaps between them that stay as they are, and the tags."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fstmt.text.accelerators import may_have_accelerator
from fstmt.text.long_sentences import MAX_SENTENCE_CHARACTERS, cut_long_sentences
from fstmt.text.messages import Message, parse_line
from fstmt.text.placeholders import PRINTF_FORMATS, Code, Kind, Piece, may_have_codes, split_placeholders
from fstmt.text.sentences import SentenceSplitter
from fstmt.text.tags import Tag, match_tags
from fstmt.text.verbatim import Literal, Sentence
from fstmt.text.wrapped_lines import is_wrap

_has_word = re.compile(r"[^\W_]").search
_JOINS_LITERALS = re.compile(r"[!-~×–·]{0,12}").fullmatch  # as in %H:%M and %dx%d
_GLUED_BEFORE = re.compile(r"(?:[\d$%]+|\w+_|(?<![\w&])&)\Z").search  # the & is an accelerator's
_GLUED_AFTER = re.compile(r"(?P<file>(?:[-_/]\w++){0,9}\.[a-z][a-z\d]{1,3}\b)|\d+|_\w+").match
_FILE_STEM = re.compile(r"[A-Za-z\d_/.-]+\Z").search
_LONGEST_GLUED = 40
_ENDS_SENTENCE = re.compile(r"(?:\w{3}[.!?]|[。！？]) ?\Z").search
_ESCAPED_APOSTROPHE = re.compile(r"(?<=[^\W\d])&(?:#39|#x27|apos);(?=[^\W\d])").search


class LinePlan(NamedTuple):
    """A line without its tags is `gaps[0] + sentences[0] + gaps[1] + ... + gaps[-1]`."""

    sentences: list[str]
    gaps: list[str]
    tags: Sequence[Tag] = ()

    @property
    def parts(self) -> list[str]:
        """The gaps at the even positions, and the sentences at the odd ones."""
        parts = [""] * (len(self.gaps) + len(self.sentences))
        parts[::2], parts[1::2] = self.gaps, self.sentences
        return parts


class LinePlanner:
    """Plans lines for one model. Unless it `protects`, only a Message has codes, and other lines are just split.

    A code inside one of the glossary's `terms` is left to the glossary.
    """

    def __init__(self, splitter: SentenceSplitter | None, protects: bool, terms: Iterable[str] = ()) -> None:
        self._splitter, self._protects = splitter, protects
        self._terms: dict[str, list[str]] = {}  # by the codes in them, in lower case
        for term in filter(may_have_codes, terms):
            for piece in split_placeholders(term):
                if isinstance(piece, Code) and piece.is_word:
                    self._terms.setdefault(piece.text.lower(), []).append(term)

    def plan(self, line: str) -> LinePlan | None:
        """None for a line that is one plain sentence."""
        if isinstance(line, Message) or (self._protects and (may_have_codes(line) or line != line.strip())):
            return self._plan_with_codes(line)
        if len(parts := self._split(line)) == 1:
            return None
        spans = list(self._locate_sentences(parts, 0))
        return LinePlan([line[start:end] for start, end in spans], _cut_gaps(line, spans))

    def _split(self, text: str) -> list[str]:
        if self._splitter is None:
            return [text]
        parts = self._splitter.split(text)
        return parts if len(text) <= MAX_SENTENCE_CHARACTERS else cut_long_sentences(parts)

    def _plan_with_codes(self, line: str) -> LinePlan:
        text, codes, tags = _strip_tags(match_tags(list(parse_line(line))))
        codes = self._drop_codes_in_terms(text, codes) if self._terms else codes
        words = [(start, code) for start, code in codes if code.is_word]
        boundaries = [(start, start + len(code.text)) for start, code in codes if code.kind is Kind.BOUNDARY]
        literals = _join_literals(text, words, boundaries)
        if apart := {each for each in literals if _stands_between_sentences(text, each)}:
            literals = [each for each in literals if each not in apart]
            boundaries = sorted([*boundaries, *(each[:2] for each in apart)])
        spans = list(self._find_sentences(text, literals, boundaries)) or [(len(text), len(text))]
        escapes, offsets = _choose_escapes(line, text, codes), [tag.offset for tag in tags if not is_wrap(tag)]
        sentences = list[str]()
        for start, end in spans:
            held = literals[bisect_left(literals, (start,)) : bisect_left(literals, (end,))]
            own = [Literal(each.start - start, each.end - start, each.is_positional) for each in held]
            has_tags = bisect_left(offsets, start + 1) < bisect_left(offsets, end)
            is_plain = not (own or escapes or has_tags)
            sentences.append(text[start:end] if is_plain else Sentence.of(text[start:end], own, escapes, has_tags))
        if isinstance(line, Message) and line.convention:
            sentences = list(_pass_on_hints(line, sentences))
        return LinePlan(sentences, _cut_gaps(text, spans), tags)

    def _find_sentences(
        self, text: str, literals: list[Literal], boundaries: list[tuple[int, int]]
    ) -> Iterator[tuple[int, int]]:
        """The span of each sentence that has something to translate."""
        blanked, done = Sentence.of(text, literals, {}, False).blanked, 0
        for start, end in [*boundaries, (len(text), len(text))]:
            segment = blanked[done:start]
            parts = self._split(segment.strip())
            spans = self._locate_sentences(parts, start - len(segment.lstrip()))
            yield from (span for span in spans if _has_word(blanked, *span))
            done = end

    def _locate_sentences(self, parts: list[str], start: int) -> Iterator[tuple[int, int]]:
        """The spans of the sentences among a splitter's parts. A label such as `1)` is copied, and is no sentence."""
        markers = dict(self._splitter.find_markers([parts])) if self._splitter else {}
        for index, part in enumerate(parts):
            if index % 2 == 0 and index // 2 not in markers:
                yield start, start + len(part)
            start += len(part)

    def _drop_codes_in_terms(self, text: str, codes: list[tuple[int, Code]]) -> list[tuple[int, Code]]:
        """A term moves freely, so it gets positional placeholders only if it holds all that the line has."""
        terms = {start: self._find_term(text, start, code) for start, code in codes}
        positional = [start for start, code in codes if code.kind is Kind.POSITIONAL]
        if len({terms[start] for start in positional}) > 1:
            terms |= dict.fromkeys(positional)
        return [(start, code) for start, code in codes if terms[start] is None]

    def _find_term(self, text: str, start: int, code: Code) -> int | None:
        """The offset of a term that holds the code at `start`."""
        for term in self._terms.get(code.text.lower(), ()):
            least = max(start + len(code.text) - len(term), 0)
            around = text[least : start + len(term)]
            if (found := (around.lower() if term.islower() else around).find(term)) >= 0:
                return least + found
        return None


def _pass_on_hints(message: Message, sentences: list[str]) -> Iterator[str]:
    """The sentences, with the message's convention on those that have a mark, and its count on the one that has it."""
    counter = message.counter
    for text in sentences:
        sentence = text if isinstance(text, Sentence) else Sentence.of(text, (), {}, False)
        if counter:
            held = sentence.literal_texts.count(counter.placeholder)
            # A number that the sentence has itself could not be told from the count.
            if 0 <= counter.earlier < held and not re.search(rf"(?<!\d){counter.number}(?!\d)", sentence.blanked):
                sentence.counter = counter
            counter = counter._replace(earlier=counter.earlier - held)
        if may_have_accelerator(text):
            sentence.convention = message.convention
        yield sentence if sentence.convention else text


def _strip_tags(pieces: Iterable[Piece]) -> tuple[str, list[tuple[int, Code]], list[Tag]]:
    """The text without its tags; and the other codes and the tags, with their offsets in it."""
    texts, codes, tags, length = [], [], [], 0
    for piece in pieces:
        if isinstance(piece, str):
            text = piece
        elif piece.is_word or piece.kind is Kind.BOUNDARY:
            text = piece.text
            codes.append((length, piece))
        else:
            text = " " * (piece.kind is Kind.SPACE)
            tags.append(Tag(length + len(text), piece, len(text)))
        texts.append(text)
        length += len(text)
    return "".join(texts), codes, tags


def _join_literals(text: str, codes: list[tuple[int, Code]], boundaries: list[tuple[int, int]]) -> list[Literal]:
    """The codes as literals. Those that are typed as one word, such as `%H:%M`, `<%s>` and `log-%d.txt`, become one."""
    literals = list[Literal]()
    for start, code in codes:
        end, is_positional = start + len(code.text), code.kind is Kind.POSITIONAL
        following = bisect_left(boundaries, (start,))
        least = boundaries[following - 1][1] if following else 0
        most = boundaries[following][0] if following < len(boundaries) else len(text)
        if glued := _GLUED_BEFORE(text, max(least, start - _LONGEST_GLUED), start):
            start = glued.start()
        if glued := _GLUED_AFTER(text, end, most):
            end = glued.end()
        if least < start and end < most and text[start - 1] + text[end] == "<>":
            start, end = start - 1, end + 1
        if literals and (last := literals[-1]).start >= least and _JOINS_LITERALS(text[last.end : start]):
            literals[-1] = Literal(last.start, max(end, last.end), is_positional or last.is_positional)
        else:
            literals.append(Literal(start, end, is_positional))
        if glued and glued["file"]:
            start, least = literals[-1].start, max(least, literals[-2].end if literals[1:] else 0)
            if stem := _FILE_STEM(text, max(least, start - _LONGEST_GLUED), start):
                literals[-1] = literals[-1]._replace(start=stem.start())
    return literals


def _stands_between_sentences(text: str, literal: Literal) -> bool:
    before, after = text[max(literal.start - 5, 0) : literal.start], text[literal.end : literal.end + 2].lstrip()
    return bool(_ENDS_SENTENCE(before)) and (not after or after[0].isupper())


def _choose_escapes(line: str, text: str, codes: list[tuple[int, Code]]) -> dict[str, str]:
    """How to write the characters that the line's format would read as syntax, should the model write them."""
    formats, escapes = line.formats if isinstance(line, Message) else frozenset(), {}
    in_codes = sum(code.text.count("%") for _, code in codes)
    if (formats & PRINTF_FORMATS or any(code.text[0] == "%" for _, code in codes)) and text.count("%") == in_codes:
        escapes["%"] = "%%"
    if "java-format" in formats:
        escapes["'"] = "''"
    elif entity := _ESCAPED_APOSTROPHE(text):
        escapes["'"] = entity[0]
    elif any(code.kind is Kind.BOUNDARY and code.text[0] == "}" for _, code in codes):
        escapes["'"] = "’"  # in an ICU message, ' before a brace would quote it
    return escapes


def _cut_gaps(text: str, spans: list[tuple[int, int]]) -> list[str]:
    starts, ends = [0, *(end for _, end in spans)], [*(start for start, _ in spans), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]
