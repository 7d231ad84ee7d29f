"""The sentence pairs of a model's updates, tokenised and aligned."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from fstmt.components.memory.alignment import TokenisedPair
from fstmt.core.arrays import Bools, Ints
from fstmt.core.invariants import check_lengths, require
from fstmt.core.ragged import Ragged, check_rows
from fstmt.core.vocab import FIRST_WORD, Vocab, check_words
from fstmt.models.bitext import AlignedText

_STEM_LETTERS = 4


class CorrectedText(NamedTuple):
    """The pairs in the order in which they were given. Both sides have the ids of one vocabulary."""

    vocab: Vocab
    aligned: AlignedText
    entry: Ints  # that each pair is part of
    is_verbatim: Bools  # for each id, whether it is a placeholder, a number or the like
    is_corrected: Bools  # for each target position, whether the model's own translation had no word with its stem

    def check_invariants(self) -> None:
        (source, target, links), pairs = self.aligned, len(self.entry)
        check_words(vocab=self.vocab)
        check_rows(pairs, len(self.vocab), FIRST_WORD, source=source, target=target)
        check_rows(pairs, 2**31, links=links)
        require(not (links.lengths % 2).any(), "links", "are not pairs")
        lengths = np.column_stack([source.lengths, target.lengths])[links.owners()[::2]]
        require((links.values < lengths.ravel()).all(), "links", "lead out of their sentences")
        check_lengths(len(self.vocab), is_verbatim=self.is_verbatim)
        check_lengths(len(target.values), is_corrected=self.is_corrected)

    @staticmethod
    def empty() -> "CorrectedText":
        rows, flags = Ragged.from_rows([]), np.zeros(FIRST_WORD, np.bool_)
        return CorrectedText(Vocab(), AlignedText(rows, rows, rows), np.zeros(0, np.int32), flags, flags[:0])

    def extended(
        self, entries: Sequence[int], pairs: Sequence[TokenisedPair], links: Ragged, drafts: Sequence[list[str]]
    ) -> "CorrectedText":
        """The text with more pairs. `drafts` has the tokens of the model's own translation of each."""
        sources, targets, verbatim = zip(*pairs, strict=True)
        vocab = Vocab(chain(self.vocab.words, *(chain(*pair[:2]) for pair in pairs)))
        added = vocab.encode(sources), vocab.encode(targets), links
        is_verbatim = np.pad(self.is_verbatim, (0, len(vocab) - len(self.vocab)))
        is_verbatim[vocab.lookup(chain(*verbatim))] = True
        known = ({stem(word) for word in draft} for draft in drafts)
        is_corrected = [
            word.isalpha() and stem(word) not in stems
            for target, stems in zip(targets, known, strict=True)
            for word in target
        ]
        aligned = AlignedText(*map(Ragged.concatenate, zip(self.aligned, added, strict=True)))
        entry = np.append(self.entry, entries).astype(np.int32)
        return CorrectedText(vocab, aligned, entry, is_verbatim, np.append(self.is_corrected, is_corrected))

    def before(self, entry: int) -> "CorrectedText":
        """The text of the entries before this one, with no trace of the later ones."""
        pairs = int(np.searchsorted(self.entry, entry))
        aligned = AlignedText(*(side.slice(0, pairs) for side in self.aligned))
        words = max(int(side.values.max(initial=FIRST_WORD - 1)) for side in aligned[:2]) + 1
        vocab, is_corrected = (
            Vocab(self.vocab.spellings[FIRST_WORD:words]),
            self.is_corrected[: len(aligned.target.values)],
        )
        return CorrectedText(vocab, aligned, self.entry[:pairs], self.is_verbatim[:words], is_corrected)


def stem(word: str) -> str:
    return word.lower()[:_STEM_LETTERS]
