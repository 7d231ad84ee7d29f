"""Cutting a text that has no sentence ends into pieces, as the memory that a search takes grows with its length."""

import re

from fstmt.text.placeholders import FILLER

MAX_SENTENCE_CHARACTERS = 5000
_LAST_SPACE = re.compile(r"(?s).*\S(\s+)(?=\S)").match
_LAST_SIGN = re.compile(rf"(?s).*\S()(?=[^\w\s{FILLER}])").match


def cut_long_sentences(parts: list[str]) -> list[str]:
    """Sentences and gaps in turn, with each long sentence cut at spaces, or else before signs. No word is cut."""
    cut = list[str]()
    for index, part in enumerate(parts):
        done = start = 0
        while index % 2 == 0 and (end := start + MAX_SENTENCE_CHARACTERS) < len(part):
            if found := _LAST_SPACE(part, start, end) or _LAST_SIGN(part, start, end):
                cut += [part[done : found.start(1)], found[1]]
                done = found.end()
            start = done if found else end
        cut.append(part[done:])
    return cut
