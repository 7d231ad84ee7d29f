"""Tables of forced and forbidden terms."""

import logging
import re
from itertools import takewhile

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath
from fstmt.formats.columns import find_layout
from fstmt.formats.headers import find_column_languages
from fstmt.formats.pair_reader import PairReader, Pairs
from fstmt.formats.tables import Row, Table, read_table, tidy_rows, without_comments

_FORBIDDING = {"forbidden", "prohibited", "banned", "deprecated", "rejected", "obsolete", "superseded", "disallowed"}
_FORBIDDING |= {"do not use", "not recommended", "not allowed", "not approved"}
_FLAG_HEADINGS = _FORBIDDING | {"forbidden term", "is forbidden"}
_APPROVAL_HEADINGS = {"approved", "allowed"}
_STATUSES = _FORBIDDING | {"status", "approved", "preferred", "admitted", "allowed", "exact"}
_YES, _NO = {"yes", "y", "true", "1", "x"} | _FORBIDDING, {"no", "n", "false", "0", "-", ""}
MAX_LINES = 500_000
log = logging.getLogger(__name__)


class ExactTerm(str):
    """A source term that matches only as it is written, and whose translation is not inflected."""


class GlossaryReader(PairReader):
    """Gives a forbidden term as a pair with a blank source."""

    def load_table(self, path: FilePath) -> Table:
        return read_table(path, self.encoding, MAX_LINES)

    def read_table(self, path: FilePath, table: Table) -> Pairs:
        table = without_comments(table)
        pairs = Pairs([], [], [], {})
        if not table.rows:
            return pairs
        typed = {row.line: row for row in table.rows}
        layout = find_layout(path, _blank_statuses(table), None, self.languages)
        titles = [] if layout.header else list(takewhile(lambda row: len(row.cells) == 1, layout.body))
        for title in (*layout.titles, *titles):
            log.info("%s: line %d is taken for a title", path, title.line)
        headings = typed[layout.header.line].cells if layout.header else []
        flags = [column for column, cell in enumerate(headings) if _normalise_cell(cell) in _FLAG_HEADINGS]
        approvals = [column for column, cell in enumerate(headings) if _normalise_cell(cell) in _APPROVAL_HEADINGS]
        exactness = [column for column, cell in enumerate(headings) if _normalise_cell(cell) == "exact"]
        languages = find_column_languages(layout.header)
        is_multilingual = len(languages) > 2
        ignored = {layout.source, layout.target, *_find_other_languages(headings, languages, layout.target)}
        for row in (typed[each.line] for each in layout.body[len(titles) :]):
            term, translation = row.cell(layout.source), row.cell(layout.target)
            others = {_normalise_cell(cell) for column, cell in enumerate(row.cells) if column not in ignored}
            is_forbidden = _is_flagged(path, row, flags) or not _FORBIDDING.isdisjoint(others)
            is_forbidden |= any(_normalise_cell(row.cell(column)) in _NO - {"", "-"} for column in approvals)
            if is_multilingual and not (translation and (term or is_forbidden)):
                continue  # the term is given for other languages only
            if not translation:
                advice = "repeat a term to keep it as it is; to forbid one, leave its source blank"
                raise InputError(path, row.line, f"this row has no translation; {advice}")
            is_exact = "exact" in others or any(_normalise_cell(row.cell(column)) in _YES for column in exactness)
            pairs.source.append("" if is_forbidden else ExactTerm(term) if is_exact else term)
            pairs.target.append(translation)
            pairs.lines.append(row.line)
        return pairs._replace(languages=layout.languages)


def _normalise_cell(cell: str) -> str:
    return cell.lower().replace("_", " ").strip("?")


def _find_other_languages(headings: list[str], languages: dict[int, str], target: int) -> list[int]:
    """The columns whose headings name a language other than the target's, as `fr` and `fr status` do."""
    own = headings[target].lower() if target < len(headings) else ""
    names = {headings[column].lower() for column in languages} - {own}
    words = [{cell.lower(), *re.split(r"[\s_:()]+", cell.lower())} for cell in headings]
    return [column for column, found in enumerate(words) if own not in found and found & names]


def _is_flagged(path: FilePath, row: Row, columns: list[int]) -> bool:
    answers = {_normalise_cell(row.cell(column)) for column in columns}
    if unclear := answers - _YES - _NO:
        raise InputError(path, row.line, f"write yes or no in the column that forbids terms, not {min(unclear)!r}")
    return bool(answers & _YES)


def _blank_statuses(table: Table) -> Table:
    """A column of statuses, beside two others, must not be taken for one of terms."""
    columns: dict[int, list[str]] = {}
    for row in table.rows:
        for column, cell in enumerate(row.cells):
            if cell:
                columns.setdefault(column, []).append(_normalise_cell(cell))
    statuses = {key for key, cells in columns.items() if 2 * sum(cell in _STATUSES for cell in cells) > len(cells)}
    if len(columns) - len(statuses) < 2:
        statuses -= {0, 1}
    rows = (
        Row(line, ["" if key in statuses else cell for key, cell in enumerate(cells)]) for line, cells in table.rows
    )
    return table._replace(rows=tidy_rows(rows))
