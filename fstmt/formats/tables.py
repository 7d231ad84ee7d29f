"""Parsing TSV, CSV and `a ||| b` files into rows of cells, detecting the separator and the quoting."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import CR_ALONE, MAX_LINE_LENGTH, FilePath, content_suffix, read_lines

_BARS = "|||"
_SAMPLE_LINES = 1000  # lines that decide the separator
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')
_SPACES = re.compile(r"\s+", re.ASCII)


class Row(NamedTuple):
    line: int
    cells: list[str]  # each on one line and trimmed; blank ones at the end are left out

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Table(NamedTuple):
    rows: list[Row]  # all but the empty ones, so with any title and header
    separator: str  # blank for a sheet of a workbook
    lines: Sequence[str] = ()  # as they were typed

    def find_spaced_columns(self, row: Row) -> set[int]:
        """Find the columns whose cell is unquoted and begins with a space, as text after a comma in prose does."""
        cells = _QUOTED.sub("\0", self.lines[row.line - 1]).partition('"')[0].split(self.separator)
        return {column for column, cell in enumerate(cells) if re.match(r" +[^\0 ]", cell)}


def collapse_white_space(text: str) -> str:
    """Replace each run of ASCII white space with one space, and trim. Other spaces may belong to tokens."""
    return (text if text.isprintable() and "  " not in text else _SPACES.sub(" ", text)).strip(" ")


def read_table(path: FilePath, encoding: str = "utf-8", max_lines: int | None = None) -> Table:
    """Read a text file as a table. One of more than `max_lines` is refused."""
    if content_suffix(path) in _SPREADSHEETS:
        raise InputError(path, None, "this is a workbook; save the sheet as CSV in UTF-8")
    remaining = read_lines(path, encoding)
    lines = list(islice(remaining, max_lines))
    if any(remaining):
        raise InputError(path, None, f"the table is longer than the limit of {max_lines:,} lines")
    return parse_table(path, lines)


def parse_table(path: FilePath, lines: list[str]) -> Table:
    """Split lines into cells, at the separator that fits them best or that a first line such as `sep=;` names."""
    if len(lines) == 1 and "\r" in lines[0]:
        raise InputError(path, 1, CR_ALONE)
    lines = [line.replace("\r", " ") for line in lines]
    csv.field_size_limit(MAX_LINE_LENGTH)
    if lines and (named := re.fullmatch(r'"?sep=([^"])"?[,;\t]*', lines[0])):
        separator, lines[0] = named[1], ""
    else:
        separator = _detect_separator(path, [line for line in lines if line.strip()][:_SAMPLE_LINES])
    if separator == _BARS:
        rows = [Row(number, re.split(r"(?<!\S)\|\|\|(?!\S)", line)) for number, line in enumerate(lines, 1)]
    else:
        rows = _parse_tsv(path, lines) if separator == "\t" else list(_parse_csv(path, lines, separator))
    return Table(tidy_rows(rows), separator, lines if separator in ",;" else ())


def without_comments(table: Table) -> Table:
    """Drop the rows that have a single cell, which begins with "# "."""
    return table._replace(rows=[row for row in table.rows if len(row.cells) > 1 or not row.cells[0].startswith("# ")])


def tidy_rows(rows: Iterable[Row]) -> list[Row]:
    """Collapse the white space in cells, and drop trailing blank cells and empty rows."""
    return [tidy for row in rows if (tidy := _tidy_row(row)).cells]


def find_usual_width(rows: Sequence[Row]) -> int:
    """Find the commonest number of cells among rows with two or more; 0 if there are none."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(widths, key=lambda width: (widths[width], -width), default=0)


def _tidy_row(row: Row) -> Row:
    cells = list(map(collapse_white_space, row.cells))
    while cells and not cells[-1]:
        cells.pop()
    return Row(row.line, cells)


def _detect_separator(path: FilePath, sample: list[str]) -> str:
    # Tabs and bars are rare in text, so they need not be as regular as commas must.
    marked = {"\t": sum("\t" in line for line in sample), _BARS: sum(_BARS in line.split() for line in sample)}
    rare = max(marked, key=marked.__getitem__)
    if 2 * marked[rare] >= len(sample):
        return rare
    fits = {separator: _measure_fit(sample, separator) for separator in ",;|"}
    best, second = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
    if marked[rare] and _measure_fit(sample, "\t") >= fits[best]:
        return rare
    if fits[best].rows_without_prose == 0 and (content_suffix(path) != ".csv" or not fits[best].rows):
        raise InputError(path, None, "the lines are not split into columns by tabs, commas, semicolons or |||")
    if fits[best] == fits[second]:
        problem = f"the columns could be split at {best!r} or at {second!r}; add a first line such as sep={second}"
        raise InputError(path, None, problem)
    return best


class _Fit(NamedTuple):
    """How well a separator fits a sample of lines. A greater tuple is a better fit."""

    rows_without_prose: int  # in prose, a space follows each comma and semicolon
    rows: int
    width: int


def _measure_fit(sample: list[str], separator: str) -> _Fit:
    """Count the rows that have the usual number of cells under this separator."""
    rows = [Row(0, cells) for cells in csv.reader(sample, delimiter=separator)]
    width = find_usual_width(rows)
    regular = [row.cells for row in rows if len(row.cells) == width]
    tight = sum(not all(cell.startswith(" ") for cell in cells[1:]) for cells in regular)
    # A separator typed with a space after it is believed if nearly every line has it.
    return _Fit(max(tight, len(regular) - 1 if len(regular) >= 0.8 * len(rows) else 0), len(regular), width)


def _parse_csv(path: FilePath, lines: list[str], separator: str) -> Iterator[Row]:
    """Parse lines with the quoting of RFC 4180. A row has the number of its first line."""
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, strict=True, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        problem = 'a cell opens with " but does not close with one; quote the whole cell, and double the quotes in it'
        raise InputError(path, line, problem) from None


def _parse_tsv(path: FilePath, lines: list[str]) -> list[Row]:
    """Parse TSV. Quotation marks are text, unless the whole file is quoted as a spreadsheet would quote it."""
    plain = [Row(number, line.split("\t")) for number, line in enumerate(lines, 1) if line]
    if not any(cell.startswith('"') for row in plain for cell in row.cells):
        return plain
    try:
        unquoted = [row for row in _parse_csv(path, lines, "\t") if row.cells]
    except InputError:
        return plain
    if (gain := _count_ragged_rows(plain) - _count_ragged_rows(unquoted)) != 0:
        return unquoted if gain > 0 else plain
    return unquoted if _is_quoted_systematically([cell for row in plain for cell in row.cells]) else plain


def _count_ragged_rows(rows: list[Row]) -> int:
    width = find_usual_width(rows)
    return sum(len(row.cells) != width for row in rows)


def _is_quoted_systematically(cells: list[str]) -> bool:
    """Whether a program added the quotes: they enclose most cells, or exactly those with certain characters."""
    quoted = [cell[1:-1] for cell in cells if _QUOTED.fullmatch(cell)]
    bare = [cell for cell in cells if any(map(str.isalpha, cell)) and not _QUOTED.fullmatch(cell)]
    bare_characters = set("".join(bare))
    if not quoted or '"' in bare_characters:
        return False
    reasons = set('",; ') - bare_characters
    return len(quoted) > len(bare) or any('"' in cell for cell in quoted) or not any(map(reasons.isdisjoint, quoted))
