"""Tables of rewrites, examples and terms."""

from fstmt.core.lines import FilePath
from fstmt.formats.tables import Row, read_table, without_comments

NOTHING = "<eps>"  # stands for no words, as a blank cell could be a mistake


def read_rows(path: FilePath, encoding: str = "utf-8") -> list[Row]:
    """A table's rows, without comments, and with <eps> read as an empty cell."""
    rows = without_comments(read_table(path, encoding)).rows
    return [Row(line, ["" if cell == NOTHING else cell for cell in cells]) for line, cells in rows]
