"""Reading a file by runs of like lines, such as a lattice's arcs, so that Python need not visit each line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Longs
from fstmt.core.fields import Fields
from fstmt.core.lines import FilePath, read_blocks


class Run(NamedTuple):
    text: str
    line: int
    size: int  # in lines

    @property
    def head(self) -> str:
        return self.text.partition("\n")[0]


def read_runs(path: FilePath, encoding: str, *openings: str) -> Iterator[Run]:
    """Neighbouring lines that begin with the same one of these patterns come together, and any other line alone."""
    pattern, line = re.compile("|".join([*(rf"(?:{each}.*+\n)++" for each in openings), r".*\n"]), re.ASCII), 1
    for block in read_blocks(path, encoding):
        for text in pattern.findall("\n".join([*block, ""])):
            yield Run(text[:-1], line, size := text.count("\n"))
            line += size


@dataclass
class Rows:
    """Runs that belong together."""

    runs: list[Run] = field(default_factory=list)
    size: int = 0

    def add(self, run: Run) -> None:
        self.runs.append(run)
        self.size += run.size


def split_runs(runs: list[Run]) -> tuple[Fields, Longs, Longs]:
    """All the fields, the offsets of each row's, and each row's line."""
    lines = [np.zeros(0, np.int64), *(np.arange(run.line, run.line + run.size) for run in runs)]
    return *Fields.of([run.text for run in runs]), np.concatenate(lines)
