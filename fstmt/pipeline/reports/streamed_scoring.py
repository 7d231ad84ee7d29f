"""Scoring files of any length, a block of lines at a time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from fstmt.core.arrays import Doubles
from fstmt.core.lines import FilePath
from fstmt.core.spool import Spool
from fstmt.formats.conllu import read_sentence_blocks
from fstmt.metrics.scorers import Lines, ReportedMetric, scorers_for

MetricStatistics = list[tuple[ReportedMetric, list[Doubles]]]  # with the statistics of each output

_BLOCK_CHARACTERS = 1 << 20  # of all the texts together
_ROW_CHARACTERS = 50  # what a row costs beside its text, so that a block of short lines is no larger


class SpooledText:
    """A file's sentences, which can be read many times."""

    def __init__(self, path: FilePath, encoding: str) -> None:
        self.path = path
        self._blocks = Spool([*map(str, block)] for block in read_sentence_blocks(path, encoding))
        self.lines = sum(map(len, self._blocks))

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self._blocks)


def measure_texts(
    names: Sequence[str], texts: Sequence[Iterable[str]], outputs: int, options: tuple[Any, ...]
) -> MetricStatistics:
    """The statistics of the first `outputs` texts against the others. `options` are the last of `scorers_for`.

    Several outputs get a row for each line, so that they can be compared. One output gets one row of totals.
    """
    found: dict[str, tuple[ReportedMetric, list[list[Doubles]]]] = {}
    # NIST weighs n-grams by all the references.
    for block in _split_into_blocks(texts, np.inf if "nist" in names else _BLOCK_CHARACTERS):
        for scorer, statistics in (pair for name in names for pair in scorers_for(name, block[outputs:], *options)):
            earlier, tables = found.setdefault(scorer.key, (scorer, [[] for _ in range(outputs)]))
            if scorer.signature != earlier.signature:
                found[scorer.key] = (
                    scorer._replace(signature=re.sub(r"nrefs:\d+", "nrefs:var", scorer.signature)),
                    tables,
                )
            for table, lines in zip(tables, block, strict=False):
                table.append(statistics(lines))
                if outputs == 1:
                    table[:] = [np.concatenate(table).sum(axis=0, keepdims=True)]
    return [(scorer, list(map(np.concatenate, tables))) for scorer, tables in found.values()]


def _split_into_blocks(texts: Sequence[Iterable[str]], characters: float) -> Iterator[list[Lines]]:
    """The same lines of each text, about this many characters at a time."""
    rows, size = [], 0
    for row in zip(*texts, strict=True):
        rows.append(row)
        if (size := size + _ROW_CHARACTERS + sum(map(len, row))) >= characters:
            yield list(zip(*rows, strict=True))
            rows, size = [], 0
    if rows:
        yield list(zip(*rows, strict=True))
