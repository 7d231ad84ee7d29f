"""Parallel text in one file: a table, a translation memory, or a translated XLIFF or PO file."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, content_suffix
from fstmt.formats.columns import Columns, layout_of
from fstmt.formats.languages import covers, normal_tag
from fstmt.formats.markup import XmlFile
from fstmt.formats.suffixes import DOCUMENT_SUFFIXES, PO_SUFFIXES
from fstmt.formats.tables import Row, one_line, read_table

Languages = tuple[str, str]


class Pairs(NamedTuple):
    source: list[str]
    target: list[str]
    lines: list[int]  # where each pair is in the file
    skipped: dict[str, int]  # how many more there were, by what they came with: "a blank side"
    counts: list[float] | None = None  # if a table ends in one more column, which holds only numbers


class _Entry(NamedTuple):
    line: int
    source: str
    target: str
    doubtful: bool = False


def read_pairs(
    path: FilePath, encoding: str = "utf-8", languages: Languages | None = None, columns: Columns | None = None
) -> Pairs:
    """The pairs, each side on one line. The suffix tells the format; a file with any other is a table.

    `languages` and `columns` name the source and the target, and are needed only where there is a choice.
    """
    suffix = content_suffix(path)
    if suffix not in (".tmx", *DOCUMENT_SUFFIXES):
        _, rows, source, target = layout_of(path, read_table(path, encoding), columns, languages)
        pairs = _collect(path, (_Entry(row.line, row.cell(source), row.cell(target)) for row in rows))
        return pairs._replace(counts=_counts(rows, pairs.lines, max(source, target) + 1))
    if columns:
        raise InputError(path, None, "this file has no columns; choose its languages with --languages")
    reader = _tmx if suffix == ".tmx" else _po if suffix in PO_SUFFIXES else _xliff
    return _collect(path, reader(path, encoding, languages))


def _counts(rows: list[Row], lines: list[int], column: int) -> list[float] | None:
    cells = {row.line: row.cells[column:] for row in rows if len(row.cells) == column + 1}
    found = [cells[line][0] for line in lines if line in cells]
    if len(found) == len(lines) and all(re.fullmatch(r"\d{1,15}(\.\d+)?", cell) for cell in found):
        return list(map(float, found))
    return None


def _collect(path: FilePath, entries: Iterable[_Entry]) -> Pairs:
    pairs, skipped = Pairs([], [], [], {}), Counter[str]()
    for entry in entries:
        source, target = one_line(entry.source), one_line(entry.target)
        if not source or not target:
            skipped["a blank side"] += 1
        elif entry.doubtful:
            skipped["a translation that is marked as needing work"] += 1
        else:
            pairs.source.append(source)
            pairs.target.append(target)
            pairs.lines.append(entry.line)
    if not pairs.source:
        reasons = ", ".join(f"{count:,} with {reason}" for reason, count in skipped.items())
        raise InputError(path, None, f"there are no translated pairs{reasons and ': ' + reasons}")
    return pairs._replace(skipped=dict(skipped))


def _tmx(path: FilePath, encoding: str, languages: Languages | None) -> Iterator[_Entry]:
    units, declared = [], ""
    for unit in XmlFile(path, encoding, "tmx").units(("header", "tu")):
        declared = declared or normal_tag(unit.attributes.get("srclang", ""))
        texts: dict[str, str] = {}
        for variant in unit.children("tuv"):
            if segment := variant.child("seg"):
                language = variant.attributes.get("xml:lang") or variant.attributes.get("lang", "")
                texts.setdefault(normal_tag(language), segment.text())
        if texts:
            units.append((unit.line, texts))
    if not units:
        return
    present = list(dict.fromkeys(language for _, texts in units for language in texts))
    if languages is None:
        present.sort(key=lambda language: (language != declared, not covers(declared, language)))
        if len(present) != 2:
            raise _choice_needed(path, f"the languages here are {', '.join(present)}", present)
        languages = present[0], present[1]
    sources, targets = _varieties(path, languages, present), _varieties(path, languages[::-1], present)
    for line, texts in units:
        source, target = (next(filter(None, map(texts.get, side)), "") for side in (sources, targets))
        yield _Entry(line, source, target)


def _varieties(path: FilePath, languages: Languages, present: list[str]) -> list[str]:
    """The tags that stand for the first language and not for the second, the closest first."""
    wanted, other = languages
    found = [tag for tag in present if covers(wanted, tag) and not (covers(other, tag) and covers(wanted, other))]
    if not found:
        raise _choice_needed(path, f"there is no {wanted} to pair with {other} among {', '.join(present)}", present)
    return sorted(found, key=lambda tag: tag != normal_tag(wanted))


def _choice_needed(path: FilePath, problem: str, example: Sequence[str]) -> InputError:
    advice = f"; choose the source and the target, as in --languages {example[0]},{example[1]}" if example[1:] else ""
    return InputError(path, None, problem + advice)


def _xliff(path: FilePath, encoding: str, languages: Languages | None) -> Iterator[_Entry]:
    from fstmt.formats.xliff import Xliff

    directions: dict[Languages, list[_Entry]] = {}
    for segment in Xliff(path, encoding).segments():
        if not segment.is_locked:
            source, target = map(normal_tag, segment.languages)
            entries = directions.setdefault((source, target), [])
            entries += (_Entry(segment.holder.line, *texts, segment.is_doubtful) for texts in segment.texts())
    return _in_direction(path, directions, languages)


def _po(path: FilePath, encoding: str, languages: Languages | None) -> Iterator[_Entry]:
    from fstmt.formats.po import Catalogue

    catalogue = Catalogue(path, encoding)
    entries = [_Entry(each.line, each.source, each.target, each.fuzzy) for each in catalogue.messages() if each.typical]
    return _in_direction(path, {("", catalogue.language): entries}, languages)


def _in_direction(
    path: FilePath, directions: dict[Languages, list[_Entry]], languages: Languages | None
) -> Iterator[_Entry]:
    """The entries from one language to the other, turned round if need be. An unnamed language may be any."""

    def suits(direction: Sequence[str]) -> bool:
        return not languages or all(
            covers(wanted, tag) for wanted, tag in zip(languages, direction, strict=True) if tag
        )

    chosen = [direction for direction in directions if suits(direction) or suits(direction[::-1])]
    if (directions and not chosen) or (not languages and sum(map(all, chosen)) > 1):
        listed = ", ".join(f"{source or 'its source'} to {target or 'its target'}" for source, target in directions)
        raise _choice_needed(path, f"the file translates {listed}", [tag or "en" for tag in next(iter(directions))])
    for direction in chosen:
        for entry in directions[direction]:
            yield entry if suits(direction) else entry._replace(source=entry.target, target=entry.source)
