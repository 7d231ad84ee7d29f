"""Detokenising: which space, if any, a language puts between two kinds of token."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from fstmt.core.arrays import Bools
from fstmt.core.hash_table import pair_keys
from fstmt.text.encoded import Encoded
from fstmt.text.tokens import ENCLITIC, PROCLITIC, WORD, WORD_KINDS, classify_token

_STRAIGHT_QUOTES = frozenset("\"'")
_OPENING = "("  # appended to the kind of a straight quote that opens a quotation
_CLINGS_LEFT = frozenset([*".,;:!?%…'\"、。，！？；：،؛؟।", "...", ENCLITIC])
_CLINGS_RIGHT = frozenset([*"¿¡、。，！？；：", '"' + _OPENING, "'" + _OPENING, PROCLITIC])

_MINORITY_SHARE = 0.1  # a pair of kinds that is spaced the less usual way this often has no settled spacing

KindPair = tuple[str, str]


def classify_tokens(tokens: Sequence[str]) -> list[str]:
    """Find each token's kind. Straight quotes open and close in turn; one left over closes."""
    kinds = list(map(classify_token, tokens))
    for quote in _STRAIGHT_QUOTES.intersection(kinds):
        for position in [position for position, kind in enumerate(kinds) if kind == quote][:-1:2]:
            kinds[position] += _OPENING
    return kinds


@dataclass(frozen=True)
class Spacing:
    """A corpus's spacing, by pair of kinds. A pair is stored as "left right"."""

    touching: dict[str, bool]  # for each pair in the corpus, whether it mostly has no space
    special_spaces: dict[str, str] | None = None  # the pairs that mostly have a no-break or thin space
    variable: list[str] = field(default_factory=list)  # the pairs that the corpus often spaces either way

    @staticmethod
    def learn(text: Encoded, attachments: Bools, special_spaces: dict[str, str]) -> "Spacing":
        """`attachments` says for each token whether it touches the one before.

        A line votes once for each way that it spaces a pair, so that one list such as `a;b;c;d` decides nothing.
        """
        vocab, kinds = text.respell_words(
            classify_token, text.find_lines_with(_STRAIGHT_QUOTES.__contains__), classify_tokens
        )
        lines = kinds.owners()
        inside = np.diff(lines) == 0
        keys = (pair_keys(kinds.values[:-1], kinds.values[1:]) << 1 | attachments[1:])[inside]
        keys, numbers = np.unique(keys, return_inverse=True)
        votes = np.bincount(np.unique(pair_keys(lines[1:][inside], numbers)) & 0xFFFFFFFF)
        counts = Counter[tuple[str, bool]]()
        for key, count in zip(keys.tolist(), votes.tolist(), strict=True):
            counts[f"{vocab.spellings[key >> 33]} {vocab.spellings[key >> 1 & 0xFFFFFFFF]}", bool(key & 1)] = count
        totals = {pair: (counts[pair, True], counts[pair, False]) for pair, _ in sorted(counts)}
        touching = {pair: touches > apart for pair, (touches, apart) in totals.items()}
        variable = [pair for pair, ways in totals.items() if min(ways) >= max(2, _MINORITY_SHARE * sum(ways))]
        return Spacing(touching, special_spaces, variable)

    def get_touching(self, left: str, right: str) -> bool | None:
        """Whether these kinds touch in the corpus; None if they never meet there."""
        return self.touching.get(f"{left} {right}")

    def choose_gap(self, left: str, right: str, typed: Mapping[KindPair, bool]) -> str:
        """Choose what goes between two kinds. `typed` says whether pairs touch in the source line.

        A pair that the corpus lacks touches if either kind would touch a word: in the corpus, or else as typed.
        """
        if (touches := self.get_touching(left, right)) is None:
            if left in WORD_KINDS and right in WORD_KINDS:
                touches = left == PROCLITIC or right == ENCLITIC
            else:
                touches = any(
                    typed.get(pair, _touch_by_default(*pair)) if (seen := self.get_touching(*pair)) is None else seen
                    for pair in ((left, WORD), (WORD, right))
                )
        return "" if touches else self.choose_space(left, right)

    def choose_space(self, left: str, right: str) -> str:
        """Choose the space for two kinds that do not touch. A mark keeps the one that it has beside a word."""
        spaces = self.special_spaces or {}
        return spaces.get(f"{left} {right}") or spaces.get(f"{WORD} {right}") or spaces.get(f"{left} {WORD}", " ")

    @cached_property
    def gaps(self) -> dict[str, dict[str, str]]:
        """What the corpus puts between a left and a right kind that meet there."""
        gaps: dict[str, dict[str, str]] = {}
        for pair in self.touching:
            left, _, right = pair.partition(" ")
            gaps.setdefault(left, {})[right] = self.choose_gap(left, right, {})
        return gaps


def learn_special_spaces(lines: Iterable[tuple[list[str], list[str]]]) -> dict[str, str]:
    """Find `Spacing.special_spaces`, from the tokens of each line and the gap before each token."""
    counts = Counter[tuple[str, str]]()
    for tokens, gaps in lines:
        counts.update(zip(map(" ".join, pairwise(classify_tokens(tokens))), gaps[1:], strict=True))
    commonest = {pair: gap for (pair, gap), _ in reversed(counts.most_common()) if gap}
    return {pair: gap for pair, gap in sorted(commonest.items()) if gap != " "}


def _touch_by_default(left: str, right: str) -> bool:
    """Whether the kinds touch by the convention of most languages."""
    opens, closes = unicodedata.category(left[0]) in ("Ps", "Pi"), unicodedata.category(right[0]) in ("Pe", "Pf")
    return left in _CLINGS_RIGHT or right in _CLINGS_LEFT or (opens and len(left) == 1) or closes
