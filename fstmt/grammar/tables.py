"""Tables of rewrites, examples and terms."""

from fstmt.core.lines import FilePath
from fstmt.formats.tables import Row, read_table, without_comments

NOTHING = "<eps>"  # a blank cell could be a slip, so this stands for no words


def read_rows(path: FilePath, encoding: str = "utf-8") -> list[Row]:
    rows = without_comments(read_table(path, encoding)).rows
    return [Row(line, ["" if cell == NOTHING else cell for cell in cells]) for line, cells in rows]
