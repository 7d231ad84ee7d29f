"""Counting the negations that translations from English lose or invent. The word lists serve only this measurement."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_NEGATION = re.compile(r"\b(not|no|never|cannot|nothing|none|neither|nor)\b|n['’]t\b", re.IGNORECASE)
# English words that a faithful translation may render with a negation: "failed" as "konnte nicht".
_NEGATIVE_WORD = re.compile(
    r"\b(un(?!der|til|i[tqvcx])\w+|in(valid|corr|comp|consist|suff|acc|act|vis|sens)\w*|dis(ab|allow|connect|card)\w*"
    r"|fail\w*|miss\w+|mis(?!c)\w+|without|non\w*|impossible|illegal|ir(reg|rev)\w*|malform\w*|error\w*|lack\w*|empty"
    r"|\w+less|ignor\w*|bad|avoid\w*|prevent\w*|suppress\w*|instead|rather|infinit\w*)\b",
    re.IGNORECASE,
)
# Chinese words that hold a negating character but negate nothing: whether, otherwise, very, different, and so on.
_LOOK_ALIKES = re.compile("是否|否则|非常|不同|不透明|无线|未来")


class _Negators(NamedTuple):
    words: str
    implied: str  # negative prefixes and words such as "failure", which can carry a negation too


_NEGATORS = {
    "de": _Negators(
        r"\b(nicht\w*|kein\w*|nie|niemals|nein|ohne|weder)\b", r"\bun(?!d\b|ter|ten)\w+|fehl(?!s?\b)|los\b"
    ),
    "pl": _Negators(r"\b(nie|nigdy|brak\w*|bez|nic|żad\w+|ani)\b", r"\bnie\w+|\bbez(?!pie|poś)\w+"),
    "zh_CN": _Negators("[不没无未否非勿]", "失败|禁|缺"),
}


class Negations(NamedTuple):
    negated: int  # entries whose source and reference both have a negation
    lost: list[str]  # the sources of those whose output has none, not even an implied one
    invented: list[str]  # the sources whose output has one, with nothing negative in the source or the reference


def count_negations(language: str, entries: Iterable[tuple[str, str, str]]) -> Negations:
    """Each entry is a source, its reference and the output."""
    words, implied = (re.compile(pattern, re.IGNORECASE).search for pattern in _NEGATORS[language])
    negated, lost, invented = 0, [], []
    for entry in entries:
        source, reference, output = (_LOOK_ALIKES.sub("", text.replace("_", "")) for text in entry)
        if _NEGATION.search(source):
            if words(reference):
                negated += 1
                if not (words(output) or implied(output)):
                    lost.append(entry[0])
        elif words(output) and not (_NEGATIVE_WORD.search(source) or words(reference) or implied(reference)):
            invented.append(entry[0])
    return Negations(negated, lost, invented)
