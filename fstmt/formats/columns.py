"""Which rows of a table are its title and header, and which columns hold the source and the target."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath
from fstmt.formats.languages import (
    UNKNOWN,
    WIDELY_USED,
    Languages,
    closest_tags,
    describe_direction,
    language_coded,
    language_named,
    same_direction,
)
from fstmt.formats.refusals import ChoiceNeeded, Unsuitable
from fstmt.formats.tables import Row, Table, usual_width

Columns = tuple[str | int, str | int]  # names in the header, or numbers from 1

_HEADER_WITHIN = 10  # rows
_MOST_TITLES = 4  # rows that look like pairs, but stand apart above a header
_SAMPLE = 1000
_ROLES = {
    "source": "source src original input msgid term word spelling grapheme graphemes quelle origen",
    "target": "target tgt trg translation translated output msgstr reference pronunciation phonemes "
    "transliteration normalized normalised ziel übersetzung cible traduction destino traducción",
    "other": "id key no nr number index row line comment comments note notes context count frequency score weight "
    "status date author domain category file location",
}
_ROLE_OF = {word: role for role, words in _ROLES.items() for word in words.split()}
_NUMBER = re.compile(r"[\d.,]*")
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
    languages: Languages = UNKNOWN  # as far as the header names them
    titles: Sequence[Row] = ()  # the rows above the header


def layout_of(path: FilePath, table: Table, columns: Columns | None = None, languages: Languages = UNKNOWN) -> Layout:
    position = find_header(path, table.rows, columns, languages)
    header = None if position is None else table.rows[position]
    body = table.rows if position is None else table.rows[position + 1 :]
    if header:
        body = [row for row in body if row.cells != header.cells]
    elif body and not usual_width(body):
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
    """The columns that are asked for, or those of the wanted languages, or the only two that hold text."""
    named = column_languages(header)
    cells = [cell.casefold() for cell in header.cells] if header else []
    if not columns and all(name and name.casefold() in cells for name in languages):
        columns = languages
    if columns:
        widest = max(len(cells), max((len(row.cells) for row in body), default=0))
        source, target = (_column_called(path, str(name), header, widest) for name in columns)
        if source == target:
            raise InputError(path, None, f"the source and the target are both column {source + 1}")
    elif all(languages) and len(named) > 1:
        source, target = (_column_in(path, language, named, languages) for language in languages)
        if source == target:
            raise _lacks_languages(path, named, languages)
    else:
        width = max(usual_width(body), len(cells), 2)
        if len(named) > 2:
            for language in filter(None, languages):
                _column_in(path, language, named, languages)
        source, target = _text_columns(path, header, body[:: len(body) // _SAMPLE + 1], width)
        if not same_direction(languages, (named.get(source, ""), named.get(target, ""))):
            source, target = target, source
    found = named.get(source, ""), named.get(target, "")
    if columns != languages and not same_direction(languages, found):
        raise _lacks_languages(path, named, languages)
    return Layout(header, body, source, target, found)


def column_languages(header: Row | None) -> dict[int, str]:
    """The language of each column of text whose heading names one."""
    labels = map(_label, header.cells if header else ())
    return {column: label.language for column, label in enumerate(labels) if label.language and label.role != "other"}


def _column_in(path: FilePath, language: str, named: dict[int, str], wanted: Languages) -> int:
    closest = closest_tags(language, list(named.values()))
    if not closest:
        raise _lacks_languages(path, named, wanted)
    found = [column for column, tag in named.items() if tag in (closest[:1] if closest[0] == language else closest)]
    if len(found) > 1:
        problem = f"columns {', '.join(str(column + 1) for column in found)} are all in {language}"
        raise ChoiceNeeded(path, None, problem, "choose the source and the target with --columns")
    return found[0]


def _lacks_languages(path: FilePath, named: dict[int, str], wanted: Languages) -> Unsuitable:
    problem = f"the header names {', '.join(named.values())}, which does not suit {describe_direction(wanted)}"
    return Unsuitable(path, None, problem)


def _refuse_wide_rows(path: FilePath, separator: str, header: Row | None, body: list[Row], settled: bool) -> None:
    """A row with more cells than the others may have a separator inside its text."""
    width = max(usual_width(body), len(header.cells) if header else 2)
    for row in (row for row in body if len(row.cells) > width):
        problem = f"the row has {len(row.cells)} cells, not {width}"
        advice = "or add a header that names every column"
        if separator in (",", ";"):
            raise InputError(path, row.line, f"{problem}; put quotes around a cell that holds {separator!r}, {advice}")
        is_remark = row.cells[width].startswith("#") or all(map(_NUMBER.fullmatch, row.cells[width:]))
        if not (settled or is_remark or (header and not separator)):
            stray = {"\t": "tab", "": "cell"}.get(separator, separator)
            raise InputError(path, row.line, f"{problem}; remove the stray {stray}, {advice}")


def _refuse_split_cells(path: FilePath, table: Table, layout: Layout) -> None:
    """An unquoted comma pushes text into a spare column, and leaves no row too wide. A space or digits betray it."""
    first, last = sorted((layout.source, layout.target))
    long_rows = [row for row in layout.body if len(row.cells) > last + 1]
    if not long_rows:
        return
    sample = layout.body[:_SAMPLE]
    spaced = Counter(column for row in sample for column in table.spaced_columns(row))
    is_habit = 2 * spaced[last] > len(sample) > 1
    for row in long_rows:
        suspects = set() if is_habit else table.spaced_columns(row)
        for column in range(first + 1, last + 2):
            around = f"{row.cells[column - 1]}\0{row.cells[column]}"
            in_number = re.search(r"\d\0\d{3} +\w", around) and around.replace("\0", ",") in table.lines[row.line - 1]
            if in_number or column in suspects:
                problem = f"the {table.separator!r} before {row.cells[column][:30]!r} may be part of the text"
                raise InputError(path, row.line, f"{problem}; put quotes around each cell of this row")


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


def find_header(path: FilePath, rows: list[Row], columns: Columns | None, languages: Languages) -> int | None:
    """The position of the header among the rows. Only titles may stand above it."""
    names = [str(column) for column in columns or languages if column and not str(column).isdecimal()]
    names = names if columns or len(names) == 2 else []
    candidates = [
        (position, row) for position, row in enumerate(rows[:_HEADER_WITHIN]) if sum(map(bool, row.cells)) > 1
    ]
    for position, row in candidates:
        if names and {name.casefold() for name in names} <= {cell.casefold() for cell in row.cells}:
            return position
    is_word_list = 2 * sum(" " in row.cell(0) for row in rows[:_SAMPLE]) < len(rows[:_SAMPLE])
    for position, row in candidates:
        first = position == candidates[0][0]
        if not first and not _are_titles(rows, position):
            continue
        if len(row.cells) == 2 and all(len(cell) <= 3 and language_coded(cell) for cell in row.cells):
            found = _codes_are_header(path, row, is_word_list, first, settled=columns is not None)
        else:
            found = _names_two_sides(row) or (first and _heads_numbers(row, rows[position + 1 : _SAMPLE]))
        if found:
            return position
    return None


def _are_titles(rows: list[Row], position: int) -> bool:
    """Whether the rows above this one are unlike it, or stand apart from it as the rows below do not."""
    row = rows[position]
    is_apart = rows[position - 1].line + 1 < row.line
    if is_apart and all(below.line == row.line + 1 for below in rows[position + 1 : position + 2]):
        return position <= _MOST_TITLES

    def is_title(above: Row) -> bool:
        texts = [cell for cell in above.cells if cell and not _is_identifier(cell)]
        is_field = len(texts) == 2 and texts[0].endswith(":") and not texts[1].endswith((":", "："))
        return len(texts) < 2 or is_field or len(above.cells) < min(len(row.cells), usual_width(rows[:_SAMPLE]))

    return all(map(is_title, rows[:position]))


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
        raise ChoiceNeeded(path, row.line, "this row could name two languages or be a pair of words", advice)
    return signs == 2


def _column_called(path: FilePath, name: str, header: Row | None, width: int) -> int:
    if name.isdecimal():
        if not 1 <= int(name) <= width:
            raise InputError(path, None, f"there is no column {name}; they are numbered from 1 to {width}")
        return int(name) - 1
    cells = header.cells if header else []
    named = column_languages(header)
    closest = closest_tags(name, list(named.values()))
    found = [column for column, cell in enumerate(cells) if cell.casefold() == name.casefold()] or [
        column for column, tag in named.items() if tag in closest
    ]
    if len(found) != 1:
        known = f"the header has {', '.join(cells)}" if header else "no header names it, so give --columns by number"
        raise InputError(path, header and header.line, f"{len(found) or 'no'} columns are called {name!r}; {known}")
    return found[0]


def _text_columns(path: FilePath, header: Row | None, sample: list[Row], width: int) -> tuple[int, int]:
    """The only two columns that can be the source and the target."""
    roles = [_label(header.cell(column)).role if header else None for column in range(width)]
    cells = [[cell for row in sample if (cell := row.cell(column))] for column in range(width)]
    left, named = list(range(width)), column_languages(header)
    for keep in (
        lambda column: roles[column] in ("source", "target"),
        lambda column: roles[column] in ("source", "target") or column in named,
        lambda column: any(cells[: column + 1]) or (header and header.cell(column)),  # not a margin
        lambda column: roles[column] != "other",
        lambda column: 2 * sum(map(_is_identifier, cells[column])) <= len(cells[column]),
        lambda column: cells[column],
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
        raise ChoiceNeeded(path, shown.line, f"columns {choices} all hold text", advice)
    first, second = left
    backwards = roles[first] == "target" != roles[second] or roles[second] == "source" != roles[first]
    return (second, first) if backwards else (first, second)


def _is_identifier(cell: str) -> bool:
    """A number, a date, or a key such as `s12` or `menu.open`."""
    return not any(map(str.isalpha, cell)) or (" " not in cell and bool(re.search(r"\d|\w[_.]\w", cell)))
