"""The table of examples that goes with a grammar."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import split_tokens
from fstmt.grammar.rewriting import Grammar
from fstmt.grammar.tables import read_rows

REJECTED = "<rejected>"
_TIES = 20


class Example(NamedTuple):
    line: int
    given: str
    expected: str
    variant: str


def examples_file(grammar: Path) -> Path:
    return grammar.with_name(grammar.name.split(".")[0] + ".examples.tsv")


def read_examples(path: Path, encoding: str = "utf-8") -> list[Example]:
    examples = []
    for line, cells in read_rows(path, encoding):
        if len(cells) < 2 or any(cells[3:]):
            raise InputError(path, line, "expected an input, its output, and perhaps a variant, separated by tabs")
        examples.append(Example(line, cells[0], cells[1], "".join(cells[2:])))
    return examples


def failures(grammar: Grammar, examples: Sequence[Example]) -> Iterator[tuple[Example, list[str]]]:
    """The examples whose expected output is not the one cheapest, with the outputs that are."""
    rewrites = grammar.apply([split_tokens(example.given) for example in examples], _TIES)
    for example, outputs in zip(examples, rewrites, strict=True):
        cheapest = [text for text, cost in outputs if cost < outputs[0][1] + 1e-5] or [REJECTED]
        if cheapest != [example.expected]:
            yield example, cheapest
