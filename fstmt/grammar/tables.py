"""Tables of rewrites, examples and terms."""

import math
import unicodedata
from pathlib import Path
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath
from fstmt.formats.tables import Row, read_table, without_comments

NOTHING = "<eps>"  # stands for no words, as a blank cell could be a mistake


class Rewrite(NamedTuple):
    """A phrase, what it becomes, and the cost."""

    before: str
    after: str
    cost: float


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
        rewrites.append(Rewrite(before, after, number))
    if not rewrites:
        raise InputError(path.name, None, "it has no rewrites")
    return rewrites
