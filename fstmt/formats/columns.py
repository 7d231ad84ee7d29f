"""Choosing the source and target columns of a table, and refusing rows whose cells are misaligned."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath
from fstmt.core.wording import format_count
from fstmt.formats.headers import SAMPLE_ROWS, Columns, find_column_languages, find_header, is_identifier, label_cell
from fstmt.formats.languages import (
    UNKNOWN,
    Languages,
    describe_direction,
    find_closest_tags,
    is_reverse_direction,
    same_direction,
)
from fstmt.formats.refusals import ChoiceNeeded, Unsuitable
from fstmt.formats.tables import Row, Table, find_usual_width

__all__ = ["Columns", "Layout", "choose_columns", "find_layout"]

MAX_COLUMNS = 1000
_NUMBER = re.compile(r"[\d.,]*")
log = logging.getLogger(__name__)


class Layout(NamedTuple):
    """Where the pairs are in a table."""

    header: Row | None
    body: list[Row]
    source: int  # columns, from 0
    target: int
    languages: Languages = UNKNOWN  # as far as the header names them
    titles: Sequence[Row] = ()  # the rows above the header


def find_layout(path: FilePath, table: Table, columns: Columns | None = None, languages: Languages = UNKNOWN) -> Layout:
    """Find a table's header and its source and target columns. Raise `InputError` at a malformed row."""
    for row in (row for row in table.rows if len(row.cells) > MAX_COLUMNS):
        raise InputError(path, row.line, f"the row has more than the limit of {MAX_COLUMNS:,} cells")
    position = find_header(path, table.rows, columns, languages)
    header = None if position is None else table.rows[position]
    body = table.rows if position is None else table.rows[position + 1 :]
    if header:
        body = [row for row in body if row.cells != header.cells]
    elif body and not find_usual_width(body):
        raise Unsuitable(path, body[0].line, "there is only one column, and a source and a target are needed")
    _refuse_wide_rows(path, table.separator, header, body, settled=columns is not None)
    layout = choose_columns(path, header, body, columns, languages)._replace(titles=table.rows[: position or 0])
    if table.lines:
        _refuse_split_cells(path, table, layout)
    if header:
        sides = (header.cell(column) or f"column {column + 1}" for column in (layout.source, layout.target))
        log.info("%s: line %d is the header; the source is %s and the target is %s", path, header.line, *sides)
    return layout


def choose_columns(
    path: FilePath, header: Row | None, body: list[Row], columns: Columns | None, languages: Languages
) -> Layout:
    """Choose the columns that are asked for, or else those of the wanted languages, or the only two with text."""
    named = find_column_languages(header)
    cells = [cell.casefold() for cell in header.cells] if header else []
    if not columns and all(name and name.casefold() in cells for name in languages):
        columns = languages
    if columns:
        widest = max(len(cells), max((len(row.cells) for row in body), default=0))
        source, target = (_find_column_by_name(path, str(name), header, widest) for name in columns)
        if source == target:
            raise InputError(path, None, f"the source and the target are both column {source + 1}")
    elif all(languages) and len(named) > 1:
        source, target = (_find_column_by_language(path, language, named, languages) for language in languages)
        if source == target:
            raise _make_language_error(path, named, languages)
    else:
        width = max(find_usual_width(body), len(cells), 2)
        known = [language for language in languages if language and len(named) > 2]
        required = {_find_column_by_language(path, language, named, languages) for language in known}
        source, target = _choose_text_columns(path, header, body[:: len(body) // SAMPLE_ROWS + 1], width)
        if not required <= {source, target}:
            problem = f"the header names {', '.join(named.values())}, and only {known[0]} is known to be wanted"
            raise ChoiceNeeded(path, header and header.line, problem, "give both languages with --languages")
        sides = named.get(source, ""), named.get(target, "")
        if not same_direction(languages, sides) and is_reverse_direction(languages, sides):
            source, target = target, source
    found = named.get(source, ""), named.get(target, "")
    if columns != languages and not same_direction(languages, found):
        raise _make_language_error(path, named, languages)
    return Layout(header, body, source, target, found)


def _find_column_by_language(path: FilePath, language: str, named: dict[int, str], wanted: Languages) -> int:
    """Find the one column whose heading is closest to the language."""
    closest = find_closest_tags(language, list(named.values()))
    if not closest:
        raise _make_language_error(path, named, wanted)
    found = [column for column, tag in named.items() if tag in (closest[:1] if closest[0] == language else closest)]
    if len(found) > 1:
        problem = f"columns {', '.join(str(column + 1) for column in found)} are all in {language}"
        raise ChoiceNeeded(path, None, problem, "choose the source and the target with --columns")
    return found[0]


def _make_language_error(path: FilePath, named: dict[int, str], wanted: Languages) -> Unsuitable:
    problem = f"the header names {', '.join(named.values())}, which does not suit {describe_direction(wanted)}"
    return Unsuitable(path, None, problem)


def _refuse_wide_rows(path: FilePath, separator: str, header: Row | None, body: list[Row], settled: bool) -> None:
    """Refuse a row with more cells than the others, as its text may contain an unquoted separator."""
    width = max(find_usual_width(body), len(header.cells) if header else 2)
    for row in (row for row in body if len(row.cells) > width):
        problem = f"the row has {format_count(len(row.cells), 'cell')}, not {width}"
        advice = "or add a header that names every column"
        if separator in (",", ";"):
            raise InputError(path, row.line, f"{problem}; put quotes around a cell that holds {separator!r}, {advice}")
        is_remark = row.cells[width].startswith("#") or all(map(_NUMBER.fullmatch, row.cells[width:]))
        if not (settled or is_remark or (header and not separator)):
            stray = {"\t": "tab", "": "cell"}.get(separator, separator)
            raise InputError(path, row.line, f"{problem}; remove the stray {stray}, {advice}")


def _refuse_split_cells(path: FilePath, table: Table, layout: Layout) -> None:
    """Refuse a row in which an unquoted comma has pushed text into a spare column, such as one for comments.

    Such a row is not too wide. The signs are a space after the comma, or a comma inside a number.
    """
    first, last = sorted((layout.source, layout.target))
    long_rows = [row for row in layout.body if len(row.cells) > last + 1]
    if not long_rows:
        return
    sample = layout.body[:SAMPLE_ROWS]
    spaced = Counter(column for row in sample for column in table.find_spaced_columns(row))
    is_habit = 2 * spaced[last] > len(sample) > 1
    for row in long_rows:
        suspects = set() if is_habit else table.find_spaced_columns(row)
        for column in range(first + 1, last + 2):
            around = f"{row.cells[column - 1]}\0{row.cells[column]}"
            in_number = re.search(r"\d\0\d{3} +\w", around) and around.replace("\0", ",") in table.lines[row.line - 1]
            if in_number or column in suspects:
                problem = f"the {table.separator!r} before {row.cells[column][:30]!r} may be part of the text"
                raise InputError(path, row.line, f"{problem}; put quotes around each cell of this row")


def _find_column_by_name(path: FilePath, name: str, header: Row | None, width: int) -> int:
    """Find the column that `--columns` gives by its number, its heading or its language."""
    if name.isdecimal():
        if not 1 <= int(name) <= width:
            raise InputError(path, None, f"there is no column {name}; they are numbered from 1 to {width}")
        return int(name) - 1
    cells = header.cells if header else []
    named = find_column_languages(header)
    closest = find_closest_tags(name, list(named.values()))
    found = [column for column, cell in enumerate(cells) if cell.casefold() == name.casefold()] or [
        column for column, tag in named.items() if tag in closest
    ]
    if len(found) != 1:
        known = f"the header has {', '.join(cells)}" if header else "no header names it, so give --columns by number"
        raise InputError(path, header and header.line, f"{len(found) or 'no'} columns are called {name!r}; {known}")
    return found[0]


def _choose_text_columns(path: FilePath, header: Row | None, sample: list[Row], width: int) -> tuple[int, int]:
    """Choose the source and the target by elimination. Each test applies only if it leaves two columns or more."""
    roles = [label_cell(header.cell(column)).role if header else None for column in range(width)]
    cells = [[cell for row in sample if (cell := row.cell(column))] for column in range(width)]
    left, named = list(range(width)), find_column_languages(header)
    for keep in (
        lambda column: roles[column] in ("source", "target"),
        lambda column: roles[column] in ("source", "target") or column in named,
        lambda column: any(cells[: column + 1]) or (header and header.cell(column)),  # not a margin
        lambda column: roles[column] != "other",
        lambda column: 2 * sum(map(is_identifier, cells[column])) <= len(cells[column]),
        lambda column: cells[column],
        lambda column: header and label_cell(header.cell(column)).language,
        lambda column: header or 2 * len(cells[column]) > len(sample),
        lambda column: len(set(cells[column])) > 1,
    ):
        if len(kept := list(filter(keep, left))) >= 2:
            left = kept
    if len(left) > 2:
        shown = header or next(row for row in sample if len(row.cells) >= width)
        choices = ", ".join(f"{column + 1} ({shown.cell(column)[:30]})" for column in left)
        advice = f"choose the source and the target with --columns, as in --columns {left[0] + 1},{left[1] + 1}"
        raise ChoiceNeeded(path, shown.line, f"columns {choices} all hold text", advice)
    first, second = left
    backwards = roles[first] == "target" != roles[second] or roles[second] == "source" != roles[first]
    return (second, first) if backwards else (first, second)
