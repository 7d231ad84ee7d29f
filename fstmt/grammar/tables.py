"""Tables of rewrites, examples and terms."""

from fstmt.core.lines import FilePath
from fstmt.formats.tables import Row, Table, read_table

NOTHING = "<eps>"  # a blank cell could be a slip, so this stands for no words


def read_commented(path: FilePath, encoding: str = "utf-8") -> Table:
    """A table without its comments: the rows of one cell that begin with "# "."""
    table = read_table(path, encoding)
    return table._replace(rows=[row for row in table.rows if len(row.cells) > 1 or not row.cells[0].startswith("# ")])


def read_rows(path: FilePath, encoding: str = "utf-8") -> list[Row]:
    rows = read_commented(path, encoding).rows
    return [Row(line, ["" if cell == NOTHING else cell for cell in cells]) for line, cells in rows]
