"""Finding the header row of a table, and reading the roles and languages that its cells name."""

import re
from typing import NamedTuple

from fstmt.core.lines import FilePath
from fstmt.formats.languages import (
    WIDELY_USED,
    Languages,
    is_name_of,
    look_up_language_name,
    look_up_native_names,
    parse_language_code,
    same_language,
    split_qualifier,
)
from fstmt.formats.refusals import ChoiceNeeded
from fstmt.formats.tables import Row, find_usual_width

Columns = tuple[str | int, str | int]  # names in the header, or numbers from 1

_MAX_HEADER_ROW = 10  # rows
_MAX_TITLES = 4  # rows that look like pairs, but stand apart above a header
SAMPLE_ROWS = 1000
_ROLES = {
    "source": "source src original input msgid term word spelling grapheme graphemes quelle origen",
    "target": "target tgt trg translation translated output msgstr reference pronunciation phonemes "
    "transliteration normalized normalised ziel übersetzung cible traduction destino traducción",
    "other": "id key no nr number index row line comment comments note notes context count frequency score weight "
    "status date author domain category file location forbidden fuzzy",
}
_ROLE_OF = {word: role for role, words in _ROLES.items() for word in words.split()}
_FILLERS = frozenset(["text", "sentence", "sentences", "segment", "phrase", "string", "language", "lang"])


class Label(NamedTuple):
    """The meaning of a cell as a heading: a role (source, target or other), a language, both or neither."""

    role: str | None = None
    language: str | None = None


def find_header(path: FilePath, rows: list[Row], columns: Columns | None, languages: Languages) -> int | None:
    """Find the index of the header in `rows`, or None. Only titles may precede a header."""
    names = [str(column) for column in columns or languages if column and not str(column).isdecimal()]
    names = names if columns or len(names) == 2 else []
    candidates = [
        (position, row) for position, row in enumerate(rows[:_MAX_HEADER_ROW]) if sum(map(bool, row.cells)) > 1
    ]
    for position, row in candidates:
        if names and {name.casefold() for name in names} <= {cell.casefold() for cell in row.cells}:
            return position
    is_word_list = 2 * sum(" " in row.cell(0) for row in rows[:SAMPLE_ROWS]) < len(rows[:SAMPLE_ROWS])
    for position, row in candidates:
        first = position == candidates[0][0]
        if not first and not _has_only_titles_above(rows, position):
            continue
        if len(row.cells) == 2 and all(len(cell) <= 3 and parse_language_code(cell) for cell in row.cells):
            found = _codes_are_header(path, row, is_word_list, first, settled=columns is not None)
        else:
            below = rows[position + 1 : SAMPLE_ROWS]
            found = _names_two_sides(row, languages) or (
                first and (_heads_numeric_column(row, below) or _shows_reversed_columns(row, languages))
            )
        if found:
            return position
    return None


def _has_only_titles_above(rows: list[Row], position: int) -> bool:
    """Whether the rows above are titles: narrower than the data, `Name: value` fields, or set off by a blank line."""
    row = rows[position]
    is_apart = rows[position - 1].line + 1 < row.line
    if is_apart and all(below.line == row.line + 1 for below in rows[position + 1 : position + 2]):
        return position <= _MAX_TITLES

    def is_title(above: Row) -> bool:
        texts = [cell for cell in above.cells if cell and not is_identifier(cell)]
        is_field = len(texts) == 2 and texts[0].endswith(":") and not texts[1].endswith((":", "："))
        return (
            len(texts) < 2 or is_field or len(above.cells) < min(len(row.cells), find_usual_width(rows[:SAMPLE_ROWS]))
        )

    return all(map(is_title, rows[:position]))


def _names_two_sides(row: Row, wanted: Languages) -> bool:
    """Whether the row names two different languages, or a target and one more side."""
    if any(map(str.isdecimal, row.cells)):
        return False
    found = list(map(label_cell, row.cells))
    # Looking up native names is slow, so it is done only for a row that already seems to name a language.
    if any(label.language for label in found) or any(
        is_name_of(cell, tag, tag) for cell in row.cells for tag in wanted
    ):
        found = _label_header(row)
    labels = {label for label in found if label.language or label.role in ("source", "target")}
    languages = {label.language for label in labels} - {None}
    return len(languages) > 1 or (len(labels) > 1 and any(label.role == "target" for label in labels))


def _shows_reversed_columns(row: Row, wanted: Languages) -> bool:
    """Whether a row such as `Zapotec, Spanish` names one wanted language, in the column of the other.

    A name counts if it is in its own language, or in English when the pairs have none. It cannot then be a translation.
    """
    if len(row.cells) != 2 or not all(wanted) or same_language(*wanted):
        return False
    has_english = any(same_language("en", tag) for tag in wanted)
    return label_cell(row.cells[0]).language != label_cell(row.cells[1]).language and any(
        is_name_of(cell, tag, tag) or (not has_english and is_name_of(cell, tag, "en"))
        for cell, tag in zip(row.cells, reversed(wanted), strict=True)
    )


def _heads_numeric_column(row: Row, below: list[Row]) -> bool:
    """Whether a row of three cells or more has a word, or a blank first cell, above a column of integers."""
    headings = [column for column, cell in enumerate(row.cells) if not re.search(r"\d", cell) and (cell or not column)]
    numbered = (all(other.cell(column).isdecimal() for other in below) for column in headings)
    return len(row.cells) > 2 and len(below) > 1 and any(numbered)


def _codes_are_header(path: FilePath, row: Row, is_word_list: bool, first: bool, settled: bool) -> bool:
    """Decide whether two cells such as `it` and `es` are language codes or words. Raise if they could be either."""
    codes = {parse_language_code(cell) for cell in row.cells}
    if len(codes) == 1 or (is_word_list and not first):
        return False
    signs = ("en" in codes) + (codes <= WIDELY_USED)
    if not is_word_list:
        return signs == 2 or (first and not any(map(str.istitle, row.cells)))
    if signs == 1 and not settled:
        advice = f"give --columns {','.join(row.cells)} if it is a header, or --columns 1,2 if it is not"
        raise ChoiceNeeded(path, row.line, "this row could name two languages or be a pair of words", advice)
    return signs == 2


def find_column_languages(header: Row | None) -> dict[int, str]:
    """Map the index of each text column to the language that its heading names, if it names one."""
    labels = _label_header(header) if header else []
    return {column: label.language for column, label in enumerate(labels) if label.language and label.role != "other"}


def _label_header(row: Row) -> list[Label]:
    """Label each cell. Those that `label_cell` does not know may be the native names of languages."""
    labels = list(map(label_cell, row.cells))
    is_unknown = [bool(cell) and not any(label) for cell, label in zip(row.cells, labels, strict=True)]
    if not any(is_unknown) or {"source", "target"} <= {label.role for label in labels}:
        return labels
    native = zip(labels, look_up_native_names(row.cells), strict=True)
    return [label if any(label) else Label(None, tag) for label, tag in native]


def label_cell(cell: str) -> Label:
    """Read a cell as a heading. Outside brackets, each word must be a role, a language or a filler such as `text`."""
    if len(cell) > 40:
        return Label()
    if language := parse_language_code(cell) or look_up_language_name(cell):
        return Label("other" if cell.lower() in ("id", "no", "nr") else None, language)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|(?<![a-z]{2})_|_(?![A-Z]{2})", " ", cell).lower()
    words = re.findall(r"[^\s()\[\]:]+", spaced)
    if all(map(parse_language_code, words)) and not _ROLE_OF.keys() & words:  # "it is"
        return Label()
    role = language = None
    for word in words:
        if word in _ROLE_OF:
            role = "other" if role == "other" else _ROLE_OF[word]
        elif found := parse_language_code(word) or look_up_language_name(word):
            language = language or found
        elif word not in _FILLERS:
            return Label(None, look_up_language_name(split_qualifier(cell)[0]))
    return Label(role, language)


def is_identifier(cell: str) -> bool:
    """Whether the cell is a number, a date, or a key such as `s12` or `menu.open`."""
    return not any(map(str.isalpha, cell)) or (" " not in cell and bool(re.search(r"\d|\w[_.]\w", cell)))
