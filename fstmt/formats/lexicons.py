"""Pronunciation lexicons as CMUdict, Kaldi and the Montreal Forced Aligner write them."""

import re

from fstmt.core.lines import FilePath, content_suffix, read_lines
from fstmt.formats.headers import find_header
from fstmt.formats.pair_reader import PairReader, Pairs
from fstmt.formats.tables import Row, Table, parse_table

_DECIMAL = r"\d*\.\d+(?:e-?\d+)?|\d+e-\d+"
_PROBABILITIES = re.compile(rf"((?:(?:{_DECIMAL}|[01])\s+){{1,4}})(\S.*)")
_COMMENT = re.compile(r"(?<!\s)\s++#")


class LexiconReader(PairReader):
    suffixes = (*PairReader.suffixes, ".dict", ".lex")

    def load_table(self, path: FilePath) -> Table:
        """A word may also be followed by spaces, in the place of a tab."""
        lines = list(read_lines(path, self.encoding))
        lines = ["" if re.match(r";;;|#+( [^\t]*)?$", line) else line for line in lines]
        entries = [_COMMENT.split(line)[0] for line in lines if line.strip()]
        if content_suffix(path) != ".csv" and 2 * sum(bool(re.search(r"[\t,;|]", e)) for e in entries) < len(entries):
            lines = [line if "\t" in line else "\t".join(line.split(maxsplit=1)) for line in lines]
        return parse_table(path, lines)

    def read_table(self, path: FilePath, table: Table) -> Pairs:
        """Without variant numbers, comments and probabilities. A pronunciation's probability becomes its count."""
        weights: dict[int, float] = {}
        if not self.columns and find_header(path, table.rows, None, self.languages) is None:
            table, weights = _split_probabilities(table)
        pairs = super().read_table(path, table)
        symbols = {symbol for target in pairs.target for symbol in _COMMENT.split(target)[0].split()}
        return pairs._replace(
            source=[re.sub(r"(?<=\S)\s?\(\d+\)$", "", word) for word in pairs.source],
            target=[_strip_comment(target, symbols) for target in pairs.target],
            counts=[weights.get(line, 1.0) for line in pairs.lines] if weights else pairs.counts,
        )


def _split_probabilities(table: Table) -> tuple[Table, dict[int, float]]:
    """SAMPA has digits among its phones, so 0 and 1 are probabilities only beside decimals, or in every row."""
    found = {row.line: match for row in table.rows if (match := _PROBABILITIES.fullmatch(" ".join(row.cells[1:])))}
    if len(found) < len(table.rows) and not any(re.search(_DECIMAL, match[1]) for match in found.values()):
        return table, {}
    rows = [Row(row.line, [row.cells[0], found[row.line][2]]) if row.line in found else row for row in table.rows]
    return table._replace(rows=rows), {line: max(float(match[1].split()[0]), 1e-6) for line, match in found.items()}


def _strip_comment(target: str, symbols: set[str]) -> str:
    """A `#` that only known symbols follow is itself a symbol, such as a word boundary."""
    pronunciation, *rest = _COMMENT.split(target)
    return target if symbols.issuperset(" ".join(rest).split()) else pronunciation
