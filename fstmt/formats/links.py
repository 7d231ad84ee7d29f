"""Word links in Pharaoh format: a line for each sentence pair, holding `i-j` for source word i and target word j.

In memory a pair's links are one sorted row i0, j0, i1, j1, ... Words count from 0.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, read_blocks, split_tokens
from fstmt.core.ragged import Ragged
from fstmt.core.wording import format_count

_BLOCK_ROWS = 10_000


class GoldLinks(NamedTuple):
    """A hand-made reference alignment."""

    sure: Ragged
    possible: Ragged  # includes the sure links


def read_links(path: FilePath, source: Ragged, target: Ragged, encoding: str = "utf-8") -> Ragged:
    """The links for a corpus, checked against its sentences."""
    links = Ragged.concatenate(_parse_links(lines) for lines in _read_checked_blocks(path, "-", encoding))
    if links.size != source.size:
        lines = format_count(links.size, "line")
        raise InputError(path, None, f"it has {lines} but the text has {source.size:,}; they must match")
    pairs, (i, j) = links.owners()[::2], links.values.reshape(-1, 2).T
    outside = (i >= source.lengths[pairs]) | (j >= target.lengths[pairs])
    if outside.any():
        link = outside.argmax()
        raise InputError(
            path,
            pairs[link] + 1,
            f"link {i[link]}-{j[link]} lies outside its pair of {source.lengths[pairs[link]]} source and "
            f"{target.lengths[pairs[link]]} target words; links are source-target and count from 0",
        )
    return links


def read_gold(path: FilePath, first_index: int = 0, encoding: str = "utf-8") -> GoldLinks:
    """Hand-made links: `i-j` is sure, and `i?j` or `ipj` possible. Some sets count words from `first_index` 1."""
    lines = [line for block in _read_checked_blocks(path, "-?p", encoding) for line in block]
    possible = _parse_links(lines)
    if (below := possible.values < first_index).any():
        raise InputError(path, possible.owners()[below.argmax()] + 1, f"words must count from {first_index}")
    sure = _parse_links([" ".join(link for link in split_tokens(line) if "-" in link) for line in lines])
    return GoldLinks(*(Ragged(links.offsets, links.values - first_index) for links in (sure, possible)))


def format_links(links: Ragged) -> Iterator[str]:
    """A line for each pair, without its line end."""
    for start in range(0, links.size, _BLOCK_ROWS):
        for row in links.slice(start, start + _BLOCK_ROWS).to_lists():
            yield ("%d-%d " * (len(row) // 2) % tuple(row))[:-1]


def _read_checked_blocks(path: FilePath, marks: str, encoding: str) -> Iterator[list[str]]:
    """Blocks of lines that hold only links, whose two numbers are joined by one of `marks`. Raises InputError."""
    well_formed = re.compile(rf"\s*(?:\d{{1,9}}[{marks}]\d{{1,9}}(?:\s+|$))*+", re.ASCII)
    done = 0
    for lines in read_blocks(path, encoding):
        for number, line in enumerate(lines, done + 1):
            if not well_formed.fullmatch(line):
                token = next(token for token in split_tokens(line) if not well_formed.fullmatch(token))
                raise InputError(path, number, f"expected a link such as 0-2, but found {token[:40]!r}")
        done += len(lines)
        yield lines


def _parse_links(lines: list[str]) -> Ragged:
    """Well-formed lines as sorted rows without repeats."""
    numbers = [line.replace("-", " ").replace("?", " ").replace("p", " ").split() for line in lines]
    links = Ragged.from_rows([list(map(int, row)) for row in numbers])
    triples = np.column_stack([links.owners()[::2], links.values.reshape(-1, 2)])
    triples = triples[np.lexsort(triples.T[::-1])]
    triples = triples[np.diff(triples, axis=0, prepend=-1).any(axis=1)]
    return Ragged.from_lengths(2 * np.bincount(triples[:, 0], minlength=len(lines)), triples[:, 1:].ravel())
