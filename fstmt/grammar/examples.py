"""The table of inputs and expected outputs that tests a grammar."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import split_tokens
from fstmt.grammar.grammar import Grammar
from fstmt.grammar.tables import read_rows

REJECTED = "<rejected>"
_MAX_TIES = 20


class Example(NamedTuple):
    """One row of the table. `expected` is REJECTED for an input that the grammar must not accept."""

    line: int
    input: str
    expected: str
    variant: str


def locate_examples(grammar: Path) -> Path:
    """The path of a grammar file's examples: NAME.examples.tsv, in the same folder."""
    return grammar.with_name(grammar.name.split(".")[0] + ".examples.tsv")


def read_examples(path: Path, encoding: str = "utf-8") -> list[Example]:
    """Read rows of an input, its output and an optional variant."""
    examples = []
    for line, cells in read_rows(path, encoding):
        if len(cells) < 2 or any(cells[3:]):
            raise InputError(path, line, "expected an input, its output, and perhaps a variant, separated by tabs")
        examples.append(Example(line, cells[0], cells[1], "".join(cells[2:])))
    return examples


def find_failing_examples(grammar: Grammar, examples: Sequence[Example]) -> Iterator[tuple[Example, list[str]]]:
    """Each example whose expected output is not the only cheapest one, with the outputs that are cheapest."""
    rewrites = grammar.apply([split_tokens(example.input) for example in examples], _MAX_TIES)
    for example, outputs in zip(examples, rewrites, strict=True):
        cheapest = [text for text, cost in outputs if cost < outputs[0][1] + 1e-5] or [REJECTED]
        if cheapest != [example.expected]:
            yield example, cheapest
