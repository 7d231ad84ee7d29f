"""Training and dev data that come as pairs, rather than as two texts."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath
from fstmt.formats.columns import Columns
from fstmt.formats.pairs import Languages, Pairs, read_pairs

PairList = FilePath | Sequence[tuple[str, str]]  # a file, or its pairs

# Each reference costs as much as the whole dev set, so a source with very many answers keeps its first ones.
_MOST_REFERENCES = 16


class PairInputs(NamedTuple):
    train: PairList | None = None
    dev: PairList | None = None
    languages: Languages | None = None
    columns: Columns | None = None

    def read(self, pairs: PairList, encoding: str) -> Pairs:
        if isinstance(pairs, str | Path):
            return read_pairs(pairs, encoding, self.languages, self.columns)
        for number, pair in enumerate(pairs, 1):
            if isinstance(pair, str) or len(pair) != 2 or not all(isinstance(side, str) for side in pair):
                raise FstmtError(f"pair {number} is not a source and a target: {pair!r}")
        return Pairs([source for source, _ in pairs], [target for _, target in pairs], [], {})


def with_references(pairs: Iterable[tuple[str, str]]) -> tuple[list[str], list[list[str]]]:
    """The distinct sources, and their targets as sets of references. A blank is a reference that is not given."""
    targets: dict[str, dict[str, None]] = {}
    for source, target in pairs:
        targets.setdefault(source, {})[target] = None
    columns = zip_longest(*(list(each)[:_MOST_REFERENCES] for each in targets.values()), fillvalue="")
    return list(targets), list(map(list, columns))
