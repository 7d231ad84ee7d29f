"""Where a language puts no space between tokens."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fstmt.core.arrays import Bools
from fstmt.core.table import pair_keys
from fstmt.text.encoded import Encoded
from fstmt.text.tokens import ENCLITIC, PROCLITIC, WORD, WORD_KINDS, kind_of

_STRAIGHT_QUOTES = frozenset("\"'")
_OPENING = "("  # appended to the kind of a straight quote that opens a quotation
_CLINGS_LEFT = frozenset([*".,;:!?%…'\"、。，！？；：،؛؟।", "...", ENCLITIC])
_CLINGS_RIGHT = frozenset([*"¿¡、。，！？；：", '"' + _OPENING, "'" + _OPENING, PROCLITIC])

Habits = Mapping[tuple[str, str], bool]  # for a pair of kinds, whether they touch


def kinds_of(tokens: Sequence[str]) -> list[str]:
    """Each token's kind. Straight quotes open and close in turn; one left over closes."""
    kinds = list(map(kind_of, tokens))
    for quote in _STRAIGHT_QUOTES.intersection(kinds):
        for position in [position for position, kind in enumerate(kinds) if kind == quote][:-1:2]:
            kinds[position] += _OPENING
    return kinds


@dataclass(frozen=True)
class Spacing:
    touching: dict[str, bool]  # for each pair of kinds in the corpus, as "left right": whether they mostly touch

    @staticmethod
    def learn(text: Encoded, attachments: Bools) -> "Spacing":
        """`attachments` says for each token whether it touches the one before."""
        vocab, kinds = text.respelled(kind_of, text.lines_with(_STRAIGHT_QUOTES.__contains__), kinds_of)
        pairs = pair_keys(kinds.values[:-1], kinds.values[1:]) << 1 | attachments[1:]
        counts = Counter[tuple[str, str, bool]]()
        for key, count in zip(*np.unique(pairs[np.diff(kinds.owners()) == 0], return_counts=True), strict=True):
            counts[vocab.spellings[key >> 33], vocab.spellings[key >> 1 & 0xFFFFFFFF], bool(key & 1)] = int(count)
        return Spacing({f"{a} {b}": counts[a, b, True] > counts[a, b, False] for a, b, _ in sorted(counts)})

    def seen(self, left: str, right: str) -> bool | None:
        """Whether these kinds touch in the corpus; None if they never meet there."""
        return self.touching.get(f"{left} {right}")

    def touches(self, left: str, right: str, typed: Habits) -> bool:
        """A pair that the corpus lacks touches if either kind would touch a word: in the corpus, or else as typed."""
        if (seen := self.seen(left, right)) is not None:
            return seen
        if left in WORD_KINDS and right in WORD_KINDS:
            return left == PROCLITIC or right == ENCLITIC
        return any(
            typed.get(pair, _conventional(*pair)) if (seen := self.seen(*pair)) is None else seen
            for pair in ((left, WORD), (WORD, right))
        )

    @cached_property
    def gaps(self) -> dict[str, dict[str, str]]:
        """What the corpus puts between a left and a right kind that meet there."""
        gaps: dict[str, dict[str, str]] = {}
        for pair, touches in self.touching.items():
            left, _, right = pair.partition(" ")
            gaps.setdefault(left, {})[right] = " " * (not touches)
        return gaps


def _conventional(left: str, right: str) -> bool:
    opens, closes = unicodedata.category(left[0]) in ("Ps", "Pi"), unicodedata.category(right[0]) in ("Pe", "Pf")
    return left in _CLINGS_RIGHT or right in _CLINGS_LEFT or (opens and len(left) == 1) or closes
