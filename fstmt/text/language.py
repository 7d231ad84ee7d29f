"""How one side of a corpus is written."""

from collections.abc import Sequence
from dataclasses import dataclass

from fstmt.text.casing import Casing
from fstmt.text.spacing import Spacing
from fstmt.text.tokens import Tokenizer, straightened

_SPACING_SAMPLE = 20_000  # lines, or up to twice as many


@dataclass(frozen=True)
class Language:
    tokenizer: Tokenizer
    casing: Casing
    spacing: Spacing
    curly: bool  # whether apostrophes are mostly typed ’

    @staticmethod
    def learn(lines: Sequence[str]) -> tuple["Language", list[list[str]]]:
        """The language, and the lines' tokens."""
        tokenizer = Tokenizer.learn(lines)
        sentences = [_split(tokenizer, line) for line in lines]
        sample = range(0, len(lines), len(lines) // _SPACING_SAMPLE or 1)
        spacing = Spacing.learn((sentences[index], tokenizer.attachments(lines[index])) for index in sample)
        curly = sum(curly_apostrophes(lines[index]) - lines[index].count("'") for index in sample) > 0
        casing = Casing.learn(sentences)
        truecased = [casing.truecase(tokens, casing.starts(tokens)) for tokens in sentences]
        return Language(tokenizer, casing, spacing, curly), truecased

    def split(self, line: str) -> list[str]:
        """The line's tokens, in the case in which they were typed."""
        return _split(self.tokenizer, line)

    def tokens(self, line: str) -> list[str]:
        tokens = _split(self.tokenizer, line)
        return self.casing.truecase(tokens, self.casing.starts(tokens))


def curly_apostrophes(line: str) -> int:
    return line.count("’") - line.count("‘")


def _split(tokenizer: Tokenizer, line: str) -> list[str]:
    tokens = tokenizer.split(line)
    return straightened(tokens) if "’" in line else tokens
