"""The cleaning that a recipe asks for, beyond what training always does."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import regex

from fstmt.core.arrays import Longs
from fstmt.core.errors import FstmtError

_APOSTROPHES = str.maketrans("’´`", "'''")
_WORD = regex.compile(r"'?\w+")


@dataclass(frozen=True)
class CleanSettings:
    """The source is changed by `text` instead, which the model also applies to what it translates."""

    lowercase_target: bool = False
    unpunctuate_target: bool = False
    drop_duplicates: bool = False
    drop_copies: bool = False

    def targets(self, lines: list[str]) -> list[str]:
        """Target-language lines as training, tuning and testing see them."""
        if self.lowercase_target:
            lines = [line.lower() for line in lines]
        if self.unpunctuate_target:
            lines = [" ".join(_WORD.findall(line.translate(_APOSTROPHES))) for line in lines]
        return lines

    def wanted(self, source: Sequence[str], target: Sequence[str], usable: Longs) -> tuple[Longs, Counter[str]]:
        """Those of the `usable` pairs to keep, and how many others there are for each reason."""
        dropped = Counter[str]()
        if not (self.drop_duplicates or self.drop_copies):
            return usable, dropped
        kept, seen = [], set()
        for line in usable.tolist():
            pair = " ".join(source[line].split()), " ".join(target[line].split())
            if self.drop_copies and pair[0].casefold() == pair[1].casefold():
                dropped["a target that copies the source"] += 1
            elif self.drop_duplicates and pair in seen:
                dropped["the same text as an earlier pair"] += 1
            else:
                kept.append(line)
                seen.add(pair)
        if not kept:
            raise FstmtError("there are no sentence pairs to train on: every target copies its source")
        return np.array(kept, np.int64), dropped
