"""Parallel text in one file: a table, a translation memory, a translated XLIFF file or a gettext catalogue."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, content_suffix
from fstmt.formats.columns import Columns, layout_of
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.languages import (
    UNKNOWN,
    Languages,
    check_languages,
    closest_tags,
    common_tag,
    describe_direction,
    language_tag,
    same_direction,
)
from fstmt.formats.refusals import ChoiceNeeded, Unsuitable
from fstmt.formats.suffixes import CATALOGUE_SUFFIXES, MO_SUFFIXES, PAIR_SUFFIXES, XLIFF_SUFFIXES
from fstmt.formats.tables import Row, Table, one_line, read_table


class Pairs(NamedTuple):
    source: list[str]
    target: list[str]
    lines: list[int]  # where each pair is in the file
    skipped: dict[str, int]  # how many more there were, by what they came with: "a blank side"
    counts: list[float] | None = None  # if a table ends in one more column, which holds only numbers
    languages: Languages = UNKNOWN  # as far as the file names them
    is_from_file: bool = True

    def texts(self) -> Iterator[tuple[str, str]]:
        return zip(self.source, self.target, strict=True)

    def oriented(self, path: FilePath, wanted: Languages) -> "Pairs":
        """These pairs in the wanted direction."""
        if same_direction(wanted, self.languages):
            return self
        if same_direction(wanted, self.languages[::-1]):
            return self._replace(source=self.target, target=self.source, languages=self.languages[::-1])
        raise other_languages(path, [self.languages], wanted)


class Entry(NamedTuple):
    line: int
    source: str
    target: str
    doubtful: bool = False


@dataclass(frozen=True)
class PairReader:
    """Reads one file. `languages` and `columns` name the source and the target, where the file leaves a choice."""

    encoding: str = UNSTATED_ENCODING
    languages: Languages = UNKNOWN
    columns: Columns | None = None
    languages_are_chosen: bool = True  # by the user, for these files; otherwise they are a model's

    suffixes: ClassVar[tuple[str, ...]] = PAIR_SUFFIXES  # of the files that are read in a folder

    def read_file(self, path: FilePath) -> Pairs:
        """The pairs, each side on one line. The suffix tells the format; a file with any other is a table."""
        suffix = content_suffix(path)
        if suffix not in (".tmx", *CATALOGUE_SUFFIXES, *XLIFF_SUFFIXES):
            return self.read_table(path, self.load_table(path))
        if self.columns:
            raise InputError(path, None, "this file has no columns; choose its languages with --languages")
        if suffix == ".tmx":
            return self._read_tmx(path)
        return self._read_catalogue(path) if suffix in CATALOGUE_SUFFIXES else self._read_xliff(path)

    def load_table(self, path: FilePath) -> Table:
        return read_table(path, self.encoding)

    def read_table(self, path: FilePath, table: Table) -> Pairs:
        layout = layout_of(path, table, self.columns, self.languages)
        entries = (Entry(row.line, row.cell(layout.source), row.cell(layout.target)) for row in layout.body)
        pairs = collect_pairs(path, entries, layout.languages)
        if layout.titles:
            pairs.skipped["a place above the header"] = len(layout.titles)
        return pairs._replace(counts=_counts(layout.body, pairs.lines, max(layout.source, layout.target) + 1))

    def _read_tmx(self, path: FilePath) -> Pairs:
        from fstmt.formats.tmx import Tmx

        languages, pairs = Tmx(path, self.encoding).pairs(self.languages)
        return collect_pairs(path, (Entry(*pair) for pair in pairs), languages)

    def _read_catalogue(self, path: FilePath) -> Pairs:
        from fstmt.formats.po import Catalogue, CompiledCatalogue

        catalogue = (CompiledCatalogue if content_suffix(path) in MO_SUFFIXES else Catalogue)(path, self.encoding)
        messages = (each for each in catalogue.messages() if each.typical)
        entries = (Entry(each.line, each.source, each.target, each.fuzzy) for each in messages)
        return collect_pairs(path, entries, catalogue.languages).oriented(path, self.languages)

    def _read_xliff(self, path: FilePath) -> Pairs:
        from fstmt.formats.xliff import Xliff

        directions: dict[Languages, list[Entry]] = {}
        for segment in Xliff(path, self.encoding).segments():
            if not segment.is_locked:
                entries = directions.setdefault(segment.languages, [])
                entries += (Entry(segment.holder.line, *texts, segment.is_doubtful) for texts in segment.texts())
        return _choose_direction(path, directions, self.languages)


def read_pairs(
    path: FilePath,
    encoding: str = UNSTATED_ENCODING,
    languages: Languages | None = None,
    columns: Columns | None = None,
) -> Pairs:
    """The pairs in a file, or in all the files of a folder."""
    from fstmt.formats.collection import join_pairs, read_collection

    return join_pairs(read_collection([path], PairReader(encoding, check_languages(languages), columns)))


def other_languages(path: FilePath, found: Iterable[Languages], wanted: Languages) -> Unsuitable:
    listed = ", ".join(map(describe_direction, found))
    return Unsuitable(path, None, f"the file translates {listed}, not {describe_direction(wanted)}")


def collect_pairs(path: FilePath, entries: Iterable[Entry], languages: Languages) -> Pairs:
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
        raise Unsuitable(path, None, f"there are no translated pairs{reasons and ': ' + reasons}")
    return pairs._replace(skipped=dict(skipped), languages=(language_tag(languages[0]), language_tag(languages[1])))


def _counts(rows: list[Row], lines: list[int], column: int) -> list[float] | None:
    cells = {row.line: row.cells[column:] for row in rows if len(row.cells) == column + 1}
    found = [cells[line][0] for line in lines if line in cells]
    if len(found) == len(lines) and all(re.fullmatch(r"\d{1,15}(\.\d+)?", cell) for cell in found):
        return list(map(float, found))
    return None


def _choose_direction(path: FilePath, directions: dict[Languages, list[Entry]], wanted: Languages) -> Pairs:
    """The entries from one language to the other, turned round if need be. An unnamed language may be any."""
    chosen: dict[Languages, list[Entry]] = {}
    for direction, entries in directions.items():
        if same_direction(wanted, direction):
            chosen.setdefault(direction, []).extend(entries)
        elif same_direction(wanted, direction[::-1]):
            turned = (entry._replace(source=entry.target, target=entry.source) for entry in entries)
            chosen.setdefault(direction[::-1], []).extend(turned)
    if directions and not chosen:
        raise other_languages(path, directions, wanted)
    for side in (0, 1):
        if wanted[side] and (closest := closest_tags(wanted[side], {each[side] for each in chosen})):
            chosen = {each: entries for each, entries in chosen.items() if each[side] in ("", *closest)}
    if not all(wanted) and len(named := list(filter(all, chosen))) > 1:
        advice = f"choose the source and the target, as in --languages {','.join(named[0])}"
        raise ChoiceNeeded(path, None, f"the file translates {', '.join(map(describe_direction, named))}", advice)
    languages = common_tag([each[0] for each in chosen]), common_tag([each[1] for each in chosen])
    return collect_pairs(path, (entry for entries in chosen.values() for entry in entries), languages)
