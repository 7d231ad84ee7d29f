"""How one side of a corpus is written."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fstmt.core.arrays import Bools
from fstmt.core.parallel import Workers
from fstmt.text.casing import Casing
from fstmt.text.corpus_casing import learn_casing, truecased
from fstmt.text.encoded import Encoded
from fstmt.text.spacing import Spacing
from fstmt.text.splitting import split_lines
from fstmt.text.tokens import OPENING_QUOTE, Tokenizer, straight, straightened

_SPACING_SAMPLE = 20_000  # lines, or up to twice as many


@dataclass(frozen=True)
class Language:
    tokenizer: Tokenizer
    casing: Casing
    spacing: Spacing
    curly: bool  # whether apostrophes are mostly typed ’

    @staticmethod
    def learn(lines: Sequence[str], workers: Workers) -> tuple["Language", Encoded]:
        """The language, and the lines' tokens."""
        text = split_lines(lines, workers, ascii_only=False)
        tokenizer = Tokenizer.learn(lines, text.vocab.words)
        pieces = text.pieces(tokenizer.split_chunk)
        sample = np.arange(0, len(lines), len(lines) // _SPACING_SAMPLE or 1)
        attachments = _attachments(text.take(sample), pieces)
        text = text.expanded(pieces, workers)
        text = _straightened(text)
        spacing = Spacing.learn(text.take(sample), attachments)
        typed = "".join(map(lines.__getitem__, sample.tolist()))
        casing, text = learn_casing(text)
        return Language(tokenizer, casing, spacing, curly_apostrophes(typed) > typed.count("'")), text

    def encode(self, lines: Iterable[str], workers: Workers) -> Encoded:
        """`tokens` for a whole text."""
        text = split_lines(lines, workers, ascii_only=False)
        text = text.expanded(text.pieces(self.tokenizer.split_chunk), workers)
        return truecased(self.casing, _straightened(text))

    def split(self, line: str) -> list[str]:
        """The line's tokens, in the case in which they were typed."""
        tokens = self.tokenizer.split(line)
        return straightened(tokens) if "’" in line else tokens

    def tokens(self, line: str) -> list[str]:
        return self.casing.truecased(self.split(line))


def curly_apostrophes(line: str) -> int:
    return line.count("’") - line.count(OPENING_QUOTE)


def _straightened(text: Encoded) -> Encoded:
    return text.respelled(straight, text.lines_with(OPENING_QUOTE.__eq__), straightened)


def _attachments(chunks: Encoded, pieces: Encoded) -> Bools:
    """For each token, whether it follows the one before without a space."""
    offsets = pieces.sentences.take(chunks.sentences.values).offsets
    attached = np.ones(offsets[-1] + 1, np.bool_)
    attached[offsets] = False
    return attached[:-1]
