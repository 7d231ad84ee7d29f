"""Tables of rewrites, examples and terms."""

import math
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, split_tokens
from fstmt.formats.tables import Row, read_table, without_comments

PairCosts = dict[tuple[tuple[str, ...], tuple[str, ...]], float]

NOTHING = "<eps>"  # stands for no words, as a blank cell could be a mistake
MAX_CELL_CHARACTERS = 2000  # pynini takes time and memory that grow with the square of this


class Rewrite(NamedTuple):
    """A phrase, what it becomes, and the cost."""

    before: str
    after: str
    cost: float


def merge_rewrites(rewrites: Iterable[Rewrite]) -> PairCosts:
    """Each distinct pair of phrases, as words, at its lowest cost."""
    costs: PairCosts = {}
    for before, after, cost in rewrites:
        pair = tuple(split_tokens(before)), tuple(split_tokens(after))
        costs[pair] = min(cost, costs.get(pair, cost))
    return costs


def read_rows(path: FilePath, encoding: str = "utf-8") -> list[Row]:
    """A table's rows, without comments, and with <eps> read as an empty cell."""
    rows = without_comments(read_table(path, encoding)).rows
    return [Row(line, ["" if cell == NOTHING else cell for cell in cells]) for line, cells in rows]


def read_rewrites(path: Path, encoding: str = "utf-8") -> list[Rewrite]:
    """Read rows of a phrase, its replacement and an optional cost."""
    rewrites = []
    for line, cells in read_rows(path, encoding):
        before, after, cost = [unicodedata.normalize("NFC", cell) for cell in [*cells, "", ""][:3]]
        try:
            number = float(cost.replace(",", ".") or 0)
        except ValueError:
            number = math.nan
        if not before or not len(cells) >= 2 or any(cells[3:]) or not math.isfinite(number):
            raise InputError(
                path.name, line, "expected a phrase, what it becomes (<eps> for nothing), and perhaps a cost"
            )
        if max(len(before), len(after)) > MAX_CELL_CHARACTERS:
            raise InputError(
                path.name, line, f"a phrase is longer than the limit of {MAX_CELL_CHARACTERS:,} characters"
            )
        rewrites.append(Rewrite(before, after, number))
    if not rewrites:
        raise InputError(path.name, None, "it has no rewrites")
    return rewrites
