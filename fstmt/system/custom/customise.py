"""Grammars, glossaries and translation memories from users' files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import FilePath
from fstmt.formats.columns import layout_of
from fstmt.formats.pairs import read_pairs
from fstmt.formats.tables import Row
from fstmt.grammar.grammar import Place
from fstmt.grammar.tables import read_table_without_comments
from fstmt.system.custom.glossary import Glossary, glossary_of

if TYPE_CHECKING:
    from fstmt.system.translator import System

Pairs = FilePath | Mapping[str, str] | Iterable[tuple[str, str]]
_FORBIDDEN = "forbidden"


def customised(
    system: "System", grammars: Sequence[str], glossaries: Sequence[Path], memories: Sequence[Path], encoding: str
) -> "System":
    """What the command line's options ask for. A grammar may have `PLACE=` before it."""
    for spec in grammars:
        place, _, rest = spec.partition("=")
        options: dict[str, Any] = {"place": place} if rest and place in get_args(Place) else {}
        system = system.with_grammar(rest if options else spec, encoding=encoding, **options)
    for path in glossaries:
        system = system.with_glossary(path, encoding=encoding)
    for path in memories:
        system = system.with_memory(path, encoding)
    return system


def glossary_from(terms: Pairs, forbidden: Iterable[str], encoding: str) -> Glossary:
    if isinstance(terms, str | Path):
        return read_glossary(terms, encoding).updated(glossary_of((), forbidden))
    return glossary_of(terms.items() if isinstance(terms, Mapping) else terms, forbidden)


def pairs_from(given: Pairs, encoding: str) -> Iterable[tuple[str, str]]:
    if isinstance(given, str | Path):
        pairs = read_pairs(given, encoding)
        return zip(pairs.source, pairs.target, strict=True)
    return given.items() if isinstance(given, Mapping) else given


def read_glossary(path: FilePath, encoding: str = "utf-8") -> Glossary:
    """A row forbids its target if it has no source, or says "forbidden" in a further cell."""
    table = read_table_without_comments(path, encoding)
    marked = {row.line for row in table.rows if len(row.cells) > 2 and _FORBIDDEN in map(str.lower, row.cells[2:])}
    rows = [_unmarked(row) if row.line in marked else row for row in table.rows]
    if not rows:
        return Glossary()
    try:
        _, body, source, target = layout_of(path, table._replace(rows=rows))
    except InputError as error:
        problem, advice, _ = str(error).partition("--columns")
        if advice:  # a glossary has no such option
            raise FstmtError(f"{problem.rpartition(';')[0]}; head two columns source and target") from None
        raise
    pairs, forbidden = [], []
    for row in body:
        term, translation = row.cell(source), row.cell(target)
        if not translation:
            advice = "repeat a term to keep it as it is; to forbid one, leave its source blank"
            raise InputError(path, row.line, f"this row has no translation; {advice}")
        if term and row.line not in marked:
            pairs.append((term, translation))
        else:
            forbidden.append(translation)
    try:
        return glossary_of(pairs, forbidden)
    except FstmtError as error:
        raise InputError(path, None, str(error)) from None


def _unmarked(row: Row) -> Row:
    cells = [*row.cells[:2], *("" if cell.lower() == _FORBIDDEN else cell for cell in row.cells[2:])]
    while cells and not cells[-1]:
        cells.pop()
    return Row(row.line, cells)
