"""How one side of a corpus is written: its tokeniser, truecaser and spacing."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fstmt.core.arrays import Bools
from fstmt.core.parallel import Workers
from fstmt.text.apostrophes import (
    OPENING_QUOTE,
    count_curly_apostrophes,
    has_detached_apostrophes,
    join_detached_apostrophes,
    straighten,
    straighten_tokens,
)
from fstmt.text.casing import Casing
from fstmt.text.corpus_casing import find_lowercase_guesses, learn_casing, truecase_text
from fstmt.text.encoded import Encoded
from fstmt.text.spacing import Spacing, learn_special_spaces
from fstmt.text.splitting import split_lines
from fstmt.text.tokens import SPECIAL_SPACES, ZERO_WIDTH_SPACE, Tokenizer

_SAMPLE = 20_000  # lines, or up to twice as many, from which spacing and the style of apostrophes are learned
_SPECIAL_SPACE_SAMPLE = 5_000  # lines, likewise; these are tokenised one at a time
_WORDS_WITH_ZERO_WIDTH_SPACES = re.compile(rf"(?<!\w)\w+(?:{ZERO_WIDTH_SPACE}\w+)+")


@dataclass(frozen=True)
class Language:
    """All that is learned about the writing of one side of a corpus."""

    tokenizer: Tokenizer
    casing: Casing
    spacing: Spacing
    curly: bool  # whether apostrophes are mostly typed ’

    @staticmethod
    def learn(lines: Sequence[str], workers: Workers, is_target: bool = True) -> tuple["Language", Encoded]:
        """Learn from a text, and return its truecased tokens too.

        The target side keeps distinctions that the output needs. The source side merges them, for better counts.
        """
        sample = np.arange(0, len(lines), len(lines) // _SAMPLE or 1)
        sampled = list(map(lines.__getitem__, sample.tolist()))
        detached, typed = has_detached_apostrophes(sampled), "".join(sampled)
        text = split_lines(map(join_detached_apostrophes, lines) if detached else lines, workers, ascii_only=False)
        tokenizer = Tokenizer.learn(lines, text.count_words(text.sentences.values), detached, is_target)
        pieces = text.split_words(tokenizer.split_chunk)
        attachments = _find_attachments(text.take(sample), pieces)
        text = _straighten_text(text.expand_words(pieces, workers))
        spaces = _learn_spaces(tokenizer, sampled) if any(map(typed.__contains__, SPECIAL_SPACES)) else {}
        spacing = Spacing.learn(text.take(sample), attachments, spaces)
        casing, text = learn_casing(text, is_target)
        return Language(tokenizer, casing, spacing, count_curly_apostrophes(typed) > typed.count("'")), text

    def lowercase_first_words(self, text: Encoded, source: "Language", workers: Workers) -> tuple["Language", Encoded]:
        """Lower-case the words that only ever begin sentences, in this language and in its truecased `text`.

        A word that the source side has too is taken for a name, and keeps its capital.
        """
        names = source.casing.known
        lower = {
            word: self.casing.letter_case.fold(word)
            for word in find_lowercase_guesses(self.casing, text)
            if word not in names
        }
        if not lower:
            return self, text
        casing = replace(self.casing, forms=[lower.get(form, form) for form in self.casing.forms])
        return replace(self, casing=casing), text.expand_words(
            text.split_words(lambda word: [lower.get(word, word)]), workers
        )

    def encode(self, lines: Iterable[str], workers: Workers) -> Encoded:
        """Tokenise and truecase a whole text, as `tokenise` does a line."""
        lines = map(join_detached_apostrophes, lines) if self.tokenizer.joins_apostrophes else lines
        text = split_lines(lines, workers, ascii_only=False)
        text = text.expand_words(text.split_words(self.tokenizer.split_chunk), workers)
        return truecase_text(self.casing, _straighten_text(text))

    def split(self, line: str) -> list[str]:
        """Tokenise a line, keeping the case in which it was typed."""
        tokens = self.tokenizer.split(line)
        return straighten_tokens(tokens) if "’" in line else tokens

    def tokenise(self, line: str) -> list[str]:
        """Tokenise and truecase a line."""
        return self.casing.truecase(self.split(line))

    def widen_zero_width_spaces(self, line: str) -> str:
        """Replace zero-width spaces with spaces where they part known words that make no known word together."""
        if self.tokenizer.revision == 1:
            return line

        def is_known(word: str) -> bool:
            return self.casing.known.issuperset(map(self.casing.get_usual_form, self.split(word)))

        def widen(found: re.Match[str]) -> str:
            parts = found[0].split(ZERO_WIDTH_SPACE)
            return " ".join(parts) if all(map(is_known, parts)) and not is_known("".join(parts)) else found[0]

        return _WORDS_WITH_ZERO_WIDTH_SPACES.sub(widen, line)


def _learn_spaces(tokenizer: Tokenizer, lines: list[str]) -> dict[str, str]:
    sample = lines[:: len(lines) // _SPECIAL_SPACE_SAMPLE or 1]
    return learn_special_spaces(
        (straighten_tokens(tokenizer.split(line)), tokenizer.find_gaps(line)) for line in sample
    )


def _straighten_text(text: Encoded) -> Encoded:
    return text.respell_words(straighten, text.find_lines_with(OPENING_QUOTE.__eq__), straighten_tokens)


def _find_attachments(chunks: Encoded, pieces: Encoded) -> Bools:
    """Find for each token whether it follows the one before without a space."""
    offsets = pieces.sentences.take(chunks.sentences.values).offsets
    attached = np.ones(offsets[-1] + 1, np.bool_)
    attached[offsets] = False
    return attached[:-1]
