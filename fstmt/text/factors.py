"""Words with further factors, such as `dogs|dog|NOUN`."""

import re
import sys
from collections.abc import Iterable, Sequence

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import split_tokens
from fstmt.text.brackets import parse_brackets

Factors = dict[str, list[str]]  # for each factor that a sentence has, its value for each word

CONLLU_FACTORS = ("word", "lemma", "tag", "fine-tag", "morph", "head", "relation")
_BAR = "&#124;"
_JOINED = re.compile(r"[^|\s]\|[^|\s]", re.ASCII)
_TREE = re.compile(r"\s*\([^\s()]*\s*\([^\s(]", re.ASCII)  # tokenised text has a space after a bracket


class Analysed(str):
    """A sentence's words with spaces between them, which is all that a model without factors sees of it."""

    factors: Factors

    @staticmethod
    def of(factors: Factors) -> "Analysed":
        line = Analysed(" ".join(factors["word"]))
        line.factors = factors
        return line


def parse_if_tree(line: str) -> str:
    """The sentence of a line that is a tree in brackets. Any other line stays as it is."""
    return Analysed.of(parse_brackets(line)) if _TREE.match(line) and not isinstance(line, Analysed) else line


def parse_factors(line: str, names: Sequence[str]) -> Analysed:
    """Parse a line whose words all have the named factors, or have none; or a tree in brackets."""
    if isinstance(line := parse_if_tree(line), Analysed):
        return line
    if not _JOINED.search(line):
        return Analysed.of({"word": split_tokens(line)})
    words = [token.split("|") for token in split_tokens(line)]
    for word in words:
        if len(word) != len(names) or not all(word):
            raise FstmtError(
                f"'{'|'.join(word)[:60]}' is not of the form {'|'.join(names)}; "
                f"name the factors in text.factors, and write a bar within one as {_BAR}"
            )
    columns = ([sys.intern(value.replace(_BAR, "|")) for value in column] for column in zip(*words, strict=True))
    factors = dict(zip(names, columns, strict=True))
    if "head" in factors:
        compute_depths(factors["head"])  # refuses a malformed tree
    return Analysed.of(factors)


def parse_factored_lines(numbered: Iterable[tuple[int, str]], names: Sequence[str], title: str) -> list[str]:
    """Parse numbered lines. An error names `title` and the line."""
    found = list[str]()
    for number, line in numbered:
        try:
            found.append(parse_factors(line, names))
        except FstmtError as error:
            raise InputError(title, number, str(error)) from None
    return found


def compute_depths(heads: Sequence[str]) -> list[int]:
    """Each word's depth, by pointer doubling. The heads must form a tree; they count from 1, and 0 is the root."""
    for head in heads:
        if not re.fullmatch("[0-9]{1,9}", head) or int(head) > len(heads):
            raise FstmtError(f"the head '{head[:20]}' is not a number from 0 to {len(heads)}")
    above, depths = [0, *map(int, heads)], [0] + [1] * len(heads)
    for _ in range(len(heads).bit_length()):
        depths = [depth + depths[node] for depth, node in zip(depths, above, strict=True)]
        above = [above[node] for node in above]
    if any(above):
        raise FstmtError("the heads form a cycle")
    return depths[1:]
