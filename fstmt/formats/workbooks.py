"""The sheets of an Excel workbook as tables. openpyxl reads them."""

import warnings
from collections.abc import Iterator
from datetime import datetime, time
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import openpyxl
from openpyxl.utils.escape import unescape

from fstmt.core.compression import measure_archive
from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath
from fstmt.formats.declared import MAX_BYTES, read_bytes
from fstmt.formats.tables import Row, Table, tidy_rows

_FREE_CELLS = 5_000_000  # beyond one for each byte: the gaps before a far cell take no room in the file


def read_sheets(path: FilePath) -> dict[str, Table]:
    """The visible sheets that are not empty, by a name for messages. A formula gives the value that was saved."""
    stream = BytesIO(read_bytes(path))
    try:
        if (size := measure_archive(path, ZipFile(stream))) > MAX_BYTES:
            raise InputError(path, None, f"the workbook unpacks to more than the limit of {MAX_BYTES:,} bytes")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            sheets = _read_visible_sheets(path, book, size + _FREE_CELLS)
    except (InputError, MemoryError):
        raise
    except Exception:  # openpyxl passes on the errors of zipfile, zlib and its XML parser, among others
        raise InputError(path, None, "this is not an .xlsx workbook, or it is damaged or has a password") from None
    tables = {f"{path}, sheet {title}": Table(rows, "") for title, rows in sheets.items() if rows}
    return tables or {str(path): Table([], "")}


def _read_visible_sheets(path: FilePath, book: Any, cells_left: int) -> dict[str, list[Row]]:
    def read_rows(sheet: Any) -> Iterator[Row]:
        nonlocal cells_left
        sheet.reset_dimensions()  # some programs write a wrong size, which would hide rows
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if (cells_left := cells_left - len(cells) - 1) < 0:
                raise InputError(path, None, "it has millions of blank cells between its texts; save the sheet as CSV")
            if cells:
                yield Row(number, ["" if cell.data_type == "e" else _format_cell(cell.value) for cell in cells])

    return {each.title: tidy_rows(read_rows(each)) for each in book.worksheets if each.sheet_state == "visible"}


def _format_cell(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else unescape(str(value))
