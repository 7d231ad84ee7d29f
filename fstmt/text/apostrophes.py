"""What a corpus uses apostrophes for: clitics, as in `l'eau`, or a letter, such as the glottal stop of `pua‘a`."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import regex

APOSTROPHES = "'’‘ʻʼ`´"  # the characters that people type for one
GLOTTAL_STOP = "ʻ"  # how tokens spell an apostrophe that is a letter; Unicode classes this one as a letter too
OPENING_QUOTE = "‘"

find_apostrophe = re.compile(f"[{APOSTROPHES}]").search

_MARK, _LETTER = f"[{APOSTROPHES}]", rf"[[\p{{L}}\p{{M}}]--[{APOSTROPHES}]]"
_ANY = re.compile(_MARK)
_MEDIAL = regex.compile(rf"(?V1)(?<={_LETTER}){_MARK}(?={_LETTER})")
_INITIAL = regex.compile(rf"(?V1)(?<!\w){_MARK}(?={_LETTER})")
_FINAL = regex.compile(rf"(?V1)(?<={_LETTER}){_MARK}(?!\w)")
_OPENING = regex.compile(rf"^[\p{{Ps}}\"]*[{APOSTROPHES}‚](?=.)")
_CLOSING = regex.compile(rf"(?<=.){_MARK}\W{{0,4}}$")
_DETACHED = regex.compile(r"(?<=[\p{L}\p{M}]) (?:(['’´]) (?=\p{L})|(['’´])(?=\p{Ll}))")
_HOST_AND_CLITIC = regex.compile(r"(?<!\w)(\w++)'(\p{L}\w*+)")
_WORD = regex.compile(rf"[\w{APOSTROPHES}]+")

_LETTER_SHARE = 0.01  # of running words; the apostrophes of `dogs'` and `'em` are far rarer
_UNPAIRED_SHARE = 0.25  # quotation marks come in pairs, so far fewer of them are left over


@dataclass(frozen=True)
class ApostropheLetter:
    """The spelling of a language in which the apostrophe is a letter."""

    mark: str  # the character that the corpus mostly types
    initial: bool  # whether a word may begin with it
    final: bool  # whether a word may end in it
    detached: bool  # whether the corpus has been through a tool that made `t'a` into `t ' a`
    exceptions: dict[str, str] = field(default_factory=dict)  # the marks of each lower-case word typed with others

    @staticmethod
    def learn(chunks: Mapping[str, int], detached: bool) -> "ApostropheLetter | None":
        """None unless apostrophes are detached, often unpaired at a word's edge, or mostly neither ' nor ’.

        `chunks` counts the strings between the corpus's spaces, with any detached apostrophes joined up.
        """
        marked = {chunk: count for chunk, count in chunks.items() if find_apostrophe(chunk)}
        medial, initial, final, opening, closing = (
            _count_matches(pattern, marked) for pattern in (_MEDIAL, _INITIAL, _FINAL, _OPENING, _CLOSING)
        )
        often = max(3, _LETTER_SHARE * sum(chunks.values()))
        surplus = opening.total() - closing.total()
        edge = initial if surplus > 0 else final
        at_edge = min(abs(surplus), edge.total()) >= max(often, _UNPAIRED_SHARE * edge.total())
        marks = medial + edge if at_edge else medial
        if not marks:
            return None
        ((mark, count),) = marks.most_common(1)
        if not (detached or at_edge or (mark not in "'’" and count >= often)):
            return None
        at_start, at_end = (at_edge and (side is edge or side[mark] >= often) for side in (initial, final))
        return ApostropheLetter(mark, at_start, at_end, detached, _learn_exceptions(marked, mark))

    def fold_edges(self, chunk: str) -> str:
        """Write the apostrophes that begin or end words as letters. A pair around one word is a quotation."""
        if self.initial != self.final and _INITIAL.search(chunk) and _FINAL.search(chunk):
            return chunk
        chunk = _INITIAL.sub(GLOTTAL_STOP, chunk) if self.initial else chunk
        return _FINAL.sub(GLOTTAL_STOP, chunk) if self.final else chunk

    def spell(self, word: str) -> str:
        """Write a token with the marks that the corpus types in it."""
        if GLOTTAL_STOP not in word:
            return word
        marks = iter(self.exceptions.get(word.lower(), ""))
        return re.sub(GLOTTAL_STOP, lambda _: next(marks, self.mark), word)


def _count_matches(pattern: regex.Pattern[str], chunks: Mapping[str, int]) -> Counter[str]:
    counts = Counter[str]()
    for chunk, count in chunks.items():
        for match in pattern.findall(chunk):
            counts[match] += count
    return counts


def _learn_exceptions(chunks: Mapping[str, int], usual: str) -> dict[str, str]:
    """Find the words with marks of their own: Uzbek has ‘ in `o‘zbek` and ’ in `ma’no`. ' stands in for any."""
    words = _count_matches(_WORD, Counter({chunk.lower(): count for chunk, count in sorted(chunks.items())}))
    typed = {_ANY.sub(GLOTTAL_STOP, word): "".join(_ANY.findall(word)) for word, _ in reversed(words.most_common())}
    return {word: marks for word, marks in sorted(typed.items()) if marks.strip(usual + "'")}


def has_detached_apostrophes(lines: Sequence[str]) -> bool:
    """Whether apostrophes often stand between spaces, and do not pair up as quotation marks would."""
    counts = [count for line in lines if (count := line.count(" ' ") + line.count(" ’ "))]
    if len(counts) < 3 or sum(counts) < _LETTER_SHARE * sum(line.count(" ") + 1 for line in lines):
        return False
    return sum(count % 2 for count in counts) >= _UNPAIRED_SHARE * len(counts)


def join_detached_apostrophes(line: str) -> str:
    return _DETACHED.sub(r"\1\2", line) if find_apostrophe(line) else line


def fold_medial_apostrophes(chunk: str) -> str:
    """Write every apostrophe between two letters as '."""
    return _MEDIAL.sub("'", chunk)


def straighten(text: str) -> str:
    return text.replace("’", "'")


def straighten_tokens(tokens: list[str]) -> list[str]:
    """Make the tokens' apostrophes straight. A ’ that closes a quotation is no apostrophe."""
    quoting = OPENING_QUOTE in tokens
    return [token if quoting and token == "’" else straighten(token) for token in tokens]


def count_curly_apostrophes(text: str) -> int:
    """Count the ’ that close no quotation."""
    return text.count("’") - text.count(OPENING_QUOTE)


def learn_clitics(chunks: Iterable[str], free_words: Iterable[str] | None = None) -> list[str]:
    """Find the clitics in lower-case chunks with straight apostrophes.

    They are on the side of the apostrophe that has fewer different words, and each has several hosts. Where the
    apostrophe is also a letter, pass the `free_words`: a clitic is none of them, and most of its hosts are.
    """
    pairs = {pair for chunk in chunks for pair in _HOST_AND_CLITIC.findall(chunk)}
    proclitics, enclitics = dict[str, list[str]](), dict[str, list[str]]()
    for left, right in pairs:
        proclitics.setdefault(f"{left}'", []).append(right)
        enclitics.setdefault(f"'{right}", []).append(left)
    clitics = {clitic: hosts for clitic, hosts in min(proclitics, enclitics, key=len).items() if len(hosts) > 1}
    if free_words is None:
        return sorted(clitics)
    free = set(free_words)
    return sorted(
        clitic
        for clitic, hosts in clitics.items()
        if clitic not in free and len(free.intersection(hosts)) > max(len(hosts) / 2, 10)
    )
