"""Tables of rewrites, examples and terms."""

from fstmt.core.lines import FilePath
from fstmt.formats.tables import Row, Table, read_table

NOTHING = "<eps>"  # stands for no words, as a blank cell could be a mistake


def read_table_without_comments(path: FilePath, encoding: str = "utf-8") -> Table:
    """Read a table, skipping comments: rows of one cell that begin with "# "."""
    table = read_table(path, encoding)
    return table._replace(rows=[row for row in table.rows if len(row.cells) > 1 or not row.cells[0].startswith("# ")])


def read_rows(path: FilePath, encoding: str = "utf-8") -> list[Row]:
    """A table's rows, without comments, and with <eps> read as an empty cell."""
    rows = read_table_without_comments(path, encoding).rows
    return [Row(line, ["" if cell == NOTHING else cell for cell in cells]) for line, cells in rows]
