"""Cleaning a corpus: normalising its target side, and dropping the pairs that are unfit for training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import regex

from fstmt.cascade.corpus import Corpus
from fstmt.core.arrays import Bools, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.wording import format_count

_APOSTROPHES = str.maketrans("’´`", "'''")
_WORD = regex.compile(r"'?\w+")
_MAX_LENGTH_RATIO = 9


@dataclass(frozen=True)
class CleanSettings:
    """The `clean` section of a recipe. Changes to the source are under `text`, as translating must repeat them."""

    lowercase_target: bool = False
    unpunctuate_target: bool = False
    drop_duplicates: bool = False
    drop_copies: bool = False

    def normalise_targets(self, lines: list[str]) -> list[str]:
        """Target-language lines as training, tuning and testing see them."""
        if self.lowercase_target:
            lines = [line.lower() for line in lines]
        if self.unpunctuate_target:
            lines = [" ".join(_WORD.findall(line.translate(_APOSTROPHES))) for line in lines]
        return lines

    def find_usable_pairs(
        self, corpus: Corpus, source: Sequence[str], target: Sequence[str], max_words: int
    ) -> tuple[Longs, dict[str, int]]:
        """The indices of the pairs to train on, and how many are dropped for each reason.

        `source` and `target` are the lines that the corpus was made from. Raises FstmtError if no pair is left.
        """
        usable, dropped = np.ones(corpus.source.size, np.bool_), {}

        def drop(reason: str, is_unfit: Bools) -> None:
            if count := int(np.count_nonzero(usable & is_unfit)):
                dropped[reason] = count
            usable[is_unfit] = False

        shorter, longer = np.sort([corpus.source.lengths, corpus.target.lengths], axis=0)
        drop("a blank side", shorter == 0)
        drop(f"more than {format_count(max_words, 'word')} on a side", longer > max_words)
        drop("one side far longer than the other", longer > _MAX_LENGTH_RATIO * (shorter + 1))
        pairs = zip(source, target, strict=True) if self.drop_copies or self.drop_duplicates else ()
        texts = [(" ".join(one.split()), " ".join(other.split())) for one, other in pairs]
        if self.drop_copies:
            is_copy = [one.casefold() == other.casefold() for one, other in texts]
            drop("a target that copies the source", np.array(is_copy, np.bool_))
        if self.drop_duplicates:
            first_pairs = {texts[pair]: pair for pair in np.flatnonzero(usable)[::-1].tolist()}
            drop("the same text as an earlier pair", ~np.isin(np.arange(len(texts)), list(first_pairs.values())))
        if not usable.any():
            reasons = ", ".join(f"{count:,} with {reason}" for reason, count in dropped.items())
            raise FstmtError(f"there are no sentence pairs to train on{reasons and ': ' + reasons}")
        return np.flatnonzero(usable), dropped
