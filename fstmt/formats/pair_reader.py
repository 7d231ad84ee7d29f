"""Reading the sentence pairs of one file: a table, TMX, XLIFF or a gettext catalogue."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, content_suffix
from fstmt.formats.columns import Columns, find_layout
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.languages import (
    UNKNOWN,
    Languages,
    describe_direction,
    find_closest_tags,
    find_common_tag,
    is_reverse_direction,
    parse_language,
    same_direction,
)
from fstmt.formats.refusals import ChoiceNeeded, Unsuitable
from fstmt.formats.suffixes import CATALOGUE_SUFFIXES, MO_SUFFIXES, PAIR_SUFFIXES, XLIFF_SUFFIXES
from fstmt.formats.tables import Row, Table, collapse_white_space, read_table
from fstmt.text.counters import write_count
from fstmt.text.messages import NOT_PLURAL

if TYPE_CHECKING:
    from fstmt.formats.po import Message

_TRUE = ("true", "yes", "1", "fuzzy")


class MemoryEntry(NamedTuple):
    """A pair as a translation memory holds it: with its own white space, and with what tells it from its namesakes."""

    source: str
    target: str
    context: str = ""
    number: int = NOT_PLURAL  # see `Message.number`


class Pairs(NamedTuple):
    """Parallel lists of source and target texts, with where they came from."""

    source: list[str]
    target: list[str]
    lines: list[int]  # where each pair is in the file
    skipped: dict[str, int]  # how many entries were left out, by reason, such as "a blank side"
    counts: list[float] | None = None  # if a table ends in one more column, which holds only numbers
    languages: Languages = UNKNOWN  # blank where the file names none
    is_from_file: bool = True
    entries: Sequence[MemoryEntry] = ()  # of those files that are translation memories or catalogues

    def texts(self) -> Iterator[tuple[str, str]]:
        return zip(self.source, self.target, strict=True)

    def orient(self, path: FilePath, wanted: Languages) -> "Pairs":
        """Return the pairs in the wanted direction, reversed if need be. Raise `Unsuitable` for other languages."""
        if same_direction(wanted, self.languages):
            return self
        if is_reverse_direction(wanted, self.languages):
            entries = [each._replace(source=each.target, target=each.source) for each in self.entries]
            return self._replace(
                source=self.target, target=self.source, languages=self.languages[::-1], entries=entries
            )
        raise make_language_error(path, [self.languages], wanted)


class _Entry(NamedTuple):
    """A candidate pair, before blank and unfinished ones are filtered out."""

    line: int
    source: str
    target: str
    doubtful: bool = False
    context: str = ""
    number: int = NOT_PLURAL
    examples: Sequence[tuple[str, str]] | None = None  # what a model learns from it, if not just its texts


@dataclass(frozen=True)
class PairReader:
    """Reads one file. `languages` and `columns` name the source and the target, where the file leaves a choice."""

    encoding: str = UNSTATED_ENCODING
    languages: Languages = UNKNOWN
    columns: Columns | None = None
    languages_are_chosen: bool = True  # True if the user gave them; False if they are a model's

    suffixes: ClassVar[tuple[str, ...]] = PAIR_SUFFIXES  # of the files that are read in a folder

    def read_file(self, path: FilePath) -> Pairs:
        """Read the pairs, with each side on one line. The suffix gives the format; an unknown one means a table."""
        suffix = content_suffix(path)
        if suffix not in (".tmx", *CATALOGUE_SUFFIXES, *XLIFF_SUFFIXES):
            return self.read_table(path, self.load_table(path))
        if self.columns:
            raise InputError(path, None, "this file has no columns; choose its languages with --languages")
        if suffix == ".tmx":
            return self._read_tmx(path)
        return self._read_catalogue(path) if suffix in CATALOGUE_SUFFIXES else self._read_xliff(path)

    def load_table(self, path: FilePath) -> Table:
        """Parse a text file into cells. Subclasses override this to accept other syntax."""
        return read_table(path, self.encoding)

    def read_table(self, path: FilePath, table: Table) -> Pairs:
        """Read the pairs of a parsed file or sheet. Subclasses override this to interpret more columns."""
        layout = find_layout(path, table, self.columns, self.languages)
        headings = [cell.casefold() for cell in layout.header.cells] if layout.header else []
        flag = headings.index("fuzzy") if "fuzzy" in headings else None  # as Weblate and Translate Toolkit export it
        entries = (
            _Entry(
                row.line,
                row.cell(layout.source),
                row.cell(layout.target),
                flag is not None and row.cell(flag).casefold() in _TRUE,
            )
            for row in layout.body
        )
        pairs = _collect_pairs(path, entries, layout.languages)._replace(entries=())
        if layout.titles:
            pairs.skipped["a place above the header"] = len(layout.titles)
        return pairs._replace(counts=_read_counts(layout.body, pairs.lines, max(layout.source, layout.target) + 1))

    def _read_tmx(self, path: FilePath) -> Pairs:
        from fstmt.formats.tmx import Tmx

        languages, pairs = Tmx(path, self.encoding).pairs(self.languages)
        return _collect_pairs(path, (_Entry(*pair) for pair in pairs), languages)

    def _read_catalogue(self, path: FilePath) -> Pairs:
        from fstmt.formats.po import Catalogue, CompiledCatalogue

        catalogue = (CompiledCatalogue if content_suffix(path) in MO_SUFFIXES else Catalogue)(path, self.encoding)
        entries = (entry for message in catalogue.messages() for entry in _list_entries(message))
        return _collect_pairs(path, entries, catalogue.languages).orient(path, self.languages)

    def _read_xliff(self, path: FilePath) -> Pairs:
        from fstmt.formats.xliff import Xliff

        directions: dict[Languages, list[_Entry]] = {}
        for segment in Xliff(path, self.encoding).segments():
            if segment.is_translatable:
                entry = _Entry(segment.holder.line, *segment.texts(), segment.is_doubtful, segment.context)
                directions.setdefault(segment.languages, []).append(entry)
        return _choose_direction(path, directions, self.languages)


def _list_entries(message: "Message") -> Iterator[_Entry]:
    """In a language with one form, a memory has that for the msgid too, unless only the plural has a placeholder."""
    entry = _Entry(message.line, message.source, message.target, message.fuzzy, message.context, message.number)
    yield entry._replace(examples=_list_examples(message))
    if message.singular and all(message.singular.count(mark) == message.source.count(mark) for mark in "%{"):
        yield entry._replace(source=message.singular, examples=[])


def _list_examples(message: "Message") -> list[tuple[str, str]]:
    """A plural form is learned with a number that selects it, and those for 1 and for 5 as they are too."""
    source, target = collapse_white_space(message.source), collapse_white_space(message.target)
    examples = [(source, target)] * message.typical
    if message.counter:
        counted, translation = (write_count(text, message.counter, message.formats) for text in (source, target))
        examples += [(counted, translation)] if counted and translation else []
    return examples


def make_language_error(path: FilePath, found: Iterable[Languages], wanted: Languages) -> Unsuitable:
    listed = ", ".join(map(describe_direction, found))
    return Unsuitable(path, None, f"the file translates {listed}, not {describe_direction(wanted)}")


def _collect_pairs(path: FilePath, entries: Iterable[_Entry], languages: Languages) -> Pairs:
    """Keep the finished entries and count the others. Raise `Unsuitable` if none is left."""
    stored: list[MemoryEntry] = []
    pairs, skipped = Pairs([], [], [], {}, entries=stored), Counter[str]()
    first_line = last_unit = None
    for entry in entries:
        first_line = first_line or entry.line
        source, target = collapse_white_space(entry.source), collapse_white_space(entry.target)
        if source and target and not entry.doubtful:
            # Of the translations in one unit, a memory holds the first.
            if (unit := (entry.line, source, entry.context, entry.number)) != last_unit:
                stored.append(MemoryEntry(entry.source, entry.target, entry.context, entry.number))
            last_unit = unit
        if entry.examples == []:
            continue
        if not source or not target:
            skipped["a blank side"] += 1
        elif entry.doubtful:
            skipped["a translation that is marked as needing work"] += 1
        else:
            for example in entry.examples or [(source, target)]:
                pairs.source.append(example[0])
                pairs.target.append(example[1])
                pairs.lines.append(entry.line)
    if not pairs.source:
        reasons = ", ".join(f"{count:,} with {reason}" for reason, count in skipped.items())
        raise Unsuitable(path, first_line, f"there are no translated pairs{reasons and ': ' + reasons}")
    return pairs._replace(skipped=dict(skipped), languages=(parse_language(languages[0]), parse_language(languages[1])))


def _read_counts(rows: list[Row], lines: list[int], column: int) -> list[float] | None:
    """Read the counts in `column`, if it is the last one and holds a number for every pair."""
    cells = {row.line: row.cells[column:] for row in rows if len(row.cells) == column + 1}
    found = [cells[line][0] for line in lines if line in cells]
    if len(found) == len(lines) and all(re.fullmatch(r"\d{1,15}(\.\d+)?", cell) for cell in found):
        return list(map(float, found))
    return None


def _choose_direction(path: FilePath, directions: dict[Languages, list[_Entry]], wanted: Languages) -> Pairs:
    """Collect the entries in the wanted direction, reversing any in the opposite one. A blank tag matches any."""
    chosen: dict[Languages, list[_Entry]] = {}
    for direction, entries in directions.items():
        if same_direction(wanted, direction):
            chosen.setdefault(direction, []).extend(entries)
        elif is_reverse_direction(wanted, direction):
            turned = (entry._replace(source=entry.target, target=entry.source) for entry in entries)
            chosen.setdefault(direction[::-1], []).extend(turned)
    if directions and not chosen:
        raise make_language_error(path, directions, wanted)
    for side in (0, 1):
        if wanted[side] and (closest := find_closest_tags(wanted[side], {each[side] for each in chosen})):
            chosen = {each: entries for each, entries in chosen.items() if each[side] in ("", *closest)}
    if not all(wanted) and len(named := list(filter(all, chosen))) > 1:
        advice = f"choose the source and the target, as in --languages {','.join(named[0])}"
        raise ChoiceNeeded(path, None, f"the file translates {', '.join(map(describe_direction, named))}", advice)
    languages = find_common_tag([each[0] for each in chosen]), find_common_tag([each[1] for each in chosen])
    return _collect_pairs(path, (entry for entries in chosen.values() for entry in entries), languages)
