"""Reading a file in runs of similar lines, such as a lattice's arcs, so that Python need not visit each line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Longs
from fstmt.core.lines import FilePath, read_blocks
from fstmt.core.text_fields import Fields


class LineRun(NamedTuple):
    """Consecutive lines as one string, with the number of the first."""

    text: str
    line: int
    size: int  # in lines

    @property
    def first_line(self) -> str:
        return self.text.partition("\n")[0]


def read_runs(path: FilePath, encoding: str, *prefixes: str) -> Iterator[LineRun]:
    """Group consecutive lines that begin with the same one of the regular expressions.

    Any other line is a run of one.
    """
    pattern, line = re.compile("|".join([*(rf"(?:{each}.*+\n)++" for each in prefixes), r".*\n"]), re.ASCII), 1
    for block in read_blocks(path, encoding):
        for text in pattern.findall("\n".join([*block, ""])):
            yield LineRun(text[:-1], line, size := text.count("\n"))
            line += size


@dataclass
class LineGroup:
    """Runs of one kind, such as all the arc lines of a lattice. `size` is their number of lines."""

    runs: list[LineRun] = field(default_factory=list)
    size: int = 0

    def add(self, run: LineRun) -> None:
        self.runs.append(run)
        self.size += run.size


def split_runs(runs: list[LineRun]) -> tuple[Fields, Longs, Longs]:
    """Split lines at white space. Returns all the fields, the offsets of each line's, and each line's number."""
    lines = [np.zeros(0, np.int64), *(np.arange(run.line, run.line + run.size) for run in runs)]
    return *Fields.of([run.text for run in runs]), np.concatenate(lines)
