"""Which rows of a table are its title and header, and which columns hold the source and the target."""

import logging
import re
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath
from fstmt.formats.languages import WIDELY_USED, covers, language_coded, language_named
from fstmt.formats.tables import Row, Table, usual_width

Columns = tuple[str | int, str | int]  # names in the header, or numbers from 1

_HEADER_WITHIN = 10  # rows
_SAMPLE = 1000
_ROLES = {
    "source": "source src original input msgid term word spelling grapheme graphemes quelle origen",
    "target": "target tgt trg translation translated output msgstr reference pronunciation phonemes "
    "transliteration normalized normalised ziel übersetzung cible traduction destino traducción",
    "other": "id key no nr number index row line comment comments note notes context count frequency score weight "
    "status date author domain category file location",
}
_ROLE_OF = {word: role for role, words in _ROLES.items() for word in words.split()}
_FILLERS = frozenset(["text", "sentence", "sentences", "segment", "phrase", "string", "language", "lang"])
log = logging.getLogger(__name__)


class Label(NamedTuple):
    """What a cell would say about its column, if it were in a header."""

    role: str | None = None
    language: str | None = None


class Layout(NamedTuple):
    header: Row | None
    body: list[Row]
    source: int  # columns, from 0
    target: int


def layout_of(
    path: FilePath, table: Table, columns: Columns | None = None, languages: tuple[str, str] | None = None
) -> Layout:
    names = [str(column) for column in columns or languages or () if not str(column).isdecimal()]
    position = _header_position(path, table.rows, names, settled=columns is not None)
    header = None if position is None else table.rows[position]
    body = table.rows if position is None else table.rows[position + 1 :]
    if header:
        body = [row for row in body if row.cells != header.cells]
    else:
        _refuse_if_single(path, body)
    width = max(usual_width(body), len(header.cells) if header else 2)
    if table.separator in ",;" and (wide := next((row for row in body if len(row.cells) > width), None)):
        problem = f"the row has {len(wide.cells)} cells, not {width}; put quotes around a cell that holds"
        raise InputError(path, wide.line, f"{problem} {table.separator!r}, or add a header that names every column")
    if wanted := columns or (languages if header else None):
        widest = max((len(row.cells) for row in table.rows), default=0)
        source, target = (_column_called(path, str(name), header, widest) for name in wanted)
        if source == target:
            raise InputError(path, None, f"the source and the target are both column {source + 1}")
    else:
        source, target = _text_columns(path, header, body[:: len(body) // _SAMPLE + 1], width)
    if header:
        sides = (header.cell(column) or f"column {column + 1}" for column in (source, target))
        log.info("%s: line %d is the header; the source is %s and the target is %s", path, header.line, *sides)
    return Layout(header, body, source, target)


def _refuse_if_single(path: FilePath, rows: list[Row]) -> None:
    if rows and not usual_width(rows):
        raise InputError(path, rows[0].line, "there is only one column, and a source and a target are needed")


def _label(cell: str) -> Label:
    if len(cell) > 40:
        return Label()
    if language := language_coded(cell) or language_named(cell):
        return Label("other" if cell.lower() in ("id", "no", "nr") else None, language)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|(?<![a-z]{2})_|_(?![A-Z]{2})", " ", cell).lower()
    words = re.findall(r"[^\s()\[\]:]+", spaced)
    if all(map(language_coded, words)) and not _ROLE_OF.keys() & words:  # "it is"
        return Label()
    role = language = None
    for word in words:
        if word in _ROLE_OF:
            role = "other" if role == "other" else _ROLE_OF[word]
        elif found := language_coded(word) or language_named(word):
            language = language or found
        elif word not in _FILLERS:
            return Label()
    return Label(role, language)


def _header_position(path: FilePath, rows: list[Row], names: list[str], settled: bool) -> int | None:
    candidates = [
        (position, row) for position, row in enumerate(rows[:_HEADER_WITHIN]) if sum(map(bool, row.cells)) > 1
    ]
    for position, row in candidates:
        if names and {name.casefold() for name in names} <= {cell.casefold() for cell in row.cells}:
            return position
    is_word_list = 2 * sum(" " in row.cell(0) for row in rows[:_SAMPLE]) < len(rows[:_SAMPLE])
    for position, row in candidates:
        first = position == candidates[0][0]
        if len(row.cells) == 2 and all(len(cell) <= 3 and language_coded(cell) for cell in row.cells):
            found = _codes_are_header(path, row, is_word_list, first, settled)
        else:
            found = _names_two_sides(row) or (first and _heads_numbers(row, rows[position + 1 : _SAMPLE]))
        if found:
            return position
    return None


def _names_two_sides(row: Row) -> bool:
    if any(map(str.isdecimal, row.cells)):
        return False
    labels = {label for label in map(_label, row.cells) if label.language or label.role in ("source", "target")}
    languages = {label.language for label in labels} - {None}
    return len(languages) > 1 or (len(labels) > 1 and any(label.role == "target" for label in labels))


def _heads_numbers(row: Row, below: list[Row]) -> bool:
    """Whether a word, or a blank corner, stands over a column of numbers beside two more columns."""
    headings = [column for column, cell in enumerate(row.cells) if not re.search(r"\d", cell) and (cell or not column)]
    numbered = (all(other.cell(column).isdecimal() for other in below) for column in headings)
    return len(row.cells) > 2 and len(below) > 1 and any(numbered)


def _codes_are_header(path: FilePath, row: Row, is_word_list: bool, first: bool, settled: bool) -> bool:
    """`it` and `es` may be languages or words, and so may `No` and `Ne`."""
    codes = {language_coded(cell) for cell in row.cells}
    if len(codes) == 1 or (is_word_list and not first):
        return False
    signs = ("en" in codes) + (codes <= WIDELY_USED)
    if not is_word_list:
        return signs == 2 or (first and not any(map(str.istitle, row.cells)))
    if signs == 1 and not settled:
        advice = f"give --columns {','.join(row.cells)} if it is a header, or --columns 1,2 if it is not"
        raise InputError(path, row.line, f"this row could name two languages or be a pair of words; {advice}")
    return signs == 2


def _column_called(path: FilePath, name: str, header: Row | None, width: int) -> int:
    if name.isdecimal():
        if not 1 <= int(name) <= width:
            raise InputError(path, None, f"there is no column {name}; they are numbered from 1 to {width}")
        return int(name) - 1
    cells = header.cells if header else []
    language = language_coded(name) or language_named(name) or name
    found = [column for column, cell in enumerate(cells) if cell.casefold() == name.casefold()] or [
        column for column, cell in enumerate(cells) if covers(language, _label(cell).language or "")
    ]
    if len(found) != 1:
        known = f"the header has {', '.join(cells)}" if header else "no header names it, so give --columns by number"
        raise InputError(path, header and header.line, f"{len(found) or 'no'} columns are called {name!r}; {known}")
    return found[0]


def _text_columns(path: FilePath, header: Row | None, sample: list[Row], width: int) -> tuple[int, int]:
    """The only two columns that can be the source and the target."""
    roles = [_label(header.cell(column)).role if header else None for column in range(width)]
    cells = [[cell for row in sample if (cell := row.cell(column))] for column in range(width)]
    left = list(range(width))
    for keep in (
        lambda column: roles[column] in ("source", "target"),
        lambda column: cells[column],
        lambda column: 2 * sum(map(_is_identifier, cells[column])) <= len(cells[column]),
        lambda column: roles[column] != "other",
        lambda column: header and _label(header.cell(column)).language,
        lambda column: header or 2 * len(cells[column]) > len(sample),
        lambda column: len(set(cells[column])) > 1,
    ):
        if len(kept := list(filter(keep, left))) >= 2:
            left = kept
    if len(left) > 2:
        shown = header or next(row for row in sample if len(row.cells) >= width)
        choices = ", ".join(f"{column + 1} ({shown.cell(column)[:30]})" for column in left)
        advice = f"choose the source and the target with --columns, as in --columns {left[0] + 1},{left[1] + 1}"
        raise InputError(path, shown.line, f"columns {choices} all hold text; {advice}")
    first, second = left
    backwards = roles[first] == "target" != roles[second] or roles[second] == "source" != roles[first]
    return (second, first) if backwards else (first, second)


def _is_identifier(cell: str) -> bool:
    """A number, a date, or a key such as `s12` or `menu.open`."""
    return not any(map(str.isalpha, cell)) or (" " not in cell and bool(re.search(r"\d|\w[_.]\w", cell)))
