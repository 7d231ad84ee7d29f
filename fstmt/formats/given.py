"""Reading the pairs that a Python caller passes: paths, tuples, dicts, or an iterable of these."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath
from fstmt.formats.collection import read_collection
from fstmt.formats.columns import choose_columns
from fstmt.formats.pair_reader import PairReader, Pairs
from fstmt.formats.tables import Row

GivenPairs = FilePath | Iterable[FilePath] | Mapping[str, Any] | Iterable[tuple[str, str]] | Iterable[Mapping[str, Any]]


def read_given(given: GivenPairs, reader: PairReader) -> list[Pairs]:
    """Read one `Pairs` for each file or sheet, or a single one for in-memory pairs. An iterable is consumed once."""
    items = _list_items(given)
    if items and all(isinstance(item, str | PathLike) for item in items):
        return read_collection(list(map(Path, items)), reader)
    pairs = Pairs([], [], [], {}, is_from_file=False)
    if items and all(isinstance(item, Mapping) for item in items):
        items, pairs = _pick_fields(items, reader, pairs)
    for number, pair in enumerate(items, 1):
        sides = list(pair) if isinstance(pair, Iterable) and not isinstance(pair, str | Mapping | set) else []
        if len(sides) != 2 or not all(isinstance(side, str) for side in sides):
            raise FstmtError(f"pair {number} is not a source and a target: {pair!r:.200}")
        pairs.source.append(sides[0])
        pairs.target.append(sides[1])
        pairs.lines.append(number)
    return [pairs]


def _list_items(given: Any) -> list[Any]:
    """List the paths, tuples or dicts in the argument. A dict of lists and a data frame give one dict per row."""
    if isinstance(given, str | PathLike):
        return [given]
    if isinstance(given, Mapping):
        if not given or not all(isinstance(column, list | tuple) for column in given.values()):
            return list(given.items())
        if len(set(map(len, given.values()))) > 1:
            raise FstmtError("a dict of lists is read as columns, but its lists differ in length")
        return [dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True)]
    if hasattr(given, "columns") and hasattr(given, "to_dict"):  # a pandas frame iterates over its column names
        return given.to_dict("records")
    if not isinstance(given, Iterable):
        raise FstmtError(f"pairs are a path, a dict, or an iterable of paths, tuples or dicts, not {given!r:.200}")
    return list(given)


def _pick_fields(records: list[Mapping[Any, Any]], reader: PairReader, pairs: Pairs) -> tuple[list[Any], Pairs]:
    """Choose the source and the target of each dict, treating the keys as a table's header.

    The fields may be nested under the key `translation`, as in Hugging Face data sets.
    """
    records = [each["translation"] if isinstance(each.get("translation"), Mapping) else each for each in records]
    keys = list(records[0])
    if len(keys) < 2:
        raise FstmtError(f"pair 1 is not a source and a target: {records[0]!r:.200}")
    rows = [Row(number, [str(each.get(key, "")) for key in keys]) for number, each in enumerate(records[:1000], 1)]
    header = Row(1, list(map(str, keys)))
    layout = choose_columns("the dicts of pairs", header, rows, reader.columns, reader.languages)
    source, target = keys[layout.source], keys[layout.target]
    return [(each.get(source), each.get(target)) for each in records], pairs._replace(languages=layout.languages)
