"""Reading pairs from several files, folders and sheets, which must share one language pair."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, content_suffix
from fstmt.formats.folders import find_reason_to_skip, guess_languages_from_name, list_files
from fstmt.formats.headers import find_header
from fstmt.formats.languages import (
    UNKNOWN,
    Languages,
    describe_direction,
    find_closest_variety,
    find_common_tag,
    is_one_variety,
    same_direction,
    same_language,
)
from fstmt.formats.pair_reader import PairReader, Pairs, make_language_error
from fstmt.formats.refusals import ChoiceNeeded, Unsuitable
from fstmt.formats.suffixes import CATALOGUE_SUFFIXES, MO_SUFFIXES, WORKBOOK_SUFFIXES
from fstmt.formats.tables import Table

_NAMES_SHOWN = 5
log = logging.getLogger(__name__)


class _Part(NamedTuple):
    """The pairs of one file, or of one sheet of a workbook."""

    name: str
    pairs: Pairs
    is_explicit: bool  # the user named this file, so a problem with it is an error and not a skip

    @property
    def lacks_source_language(self) -> bool:
        return self.suffix == ".po" and self.pairs.languages.count("") == 1

    @property
    def suffix(self) -> str:
        """That of its file's format, with `.po` for any gettext catalogue."""
        return ".po" if (suffix := content_suffix(self.name)) in CATALOGUE_SUFFIXES else suffix

    def with_languages(self, languages: Languages) -> "_Part":
        return self._replace(pairs=self.pairs._replace(languages=languages))


def read_collection(paths: Sequence[FilePath], reader: PairReader) -> list[Pairs]:
    """Read the pairs of each file or sheet, in order. Skipped files are logged, and mixed languages are refused."""
    return _Collection(paths, reader).read()


def join_pairs(parts: Sequence[Pairs]) -> Pairs:
    """Concatenate the parts. Line numbers stay those of each part, and a missing count is 1."""
    if len(parts) == 1:
        return parts[0]
    counts = [count for part in parts for count in part.counts or [1.0] * len(part.source)]
    return Pairs(
        [line for part in parts for line in part.source],
        [line for part in parts for line in part.target],
        [line for part in parts for line in part.lines],
        dict(sum((Counter(part.skipped) for part in parts), Counter[str]())),
        counts if any(part.counts for part in parts) else None,
        (
            find_common_tag([part.languages[0] for part in parts]),
            find_common_tag([part.languages[1] for part in parts]),
        ),
        entries=[entry for part in parts for entry in part.entries],
    )


class _Collection:
    """The state of one `read_collection` call: which files have been opened, and which skipped."""

    def __init__(self, paths: Sequence[FilePath], reader: PairReader) -> None:
        self.paths, self.reader = list(map(Path, paths)), reader
        self.name = ", ".join(map(str, paths))
        self.skipped: dict[str, list[str]] = defaultdict(list)  # names, by reason
        self.opened: set[Path] = set()

    def read(self) -> list[Pairs]:
        parts = [part for path in self.paths for part in self._read_path(path)]
        parts = self._drop_compiled_copies(self._keep_wanted_languages(parts))
        notes = [f"{_abbreviate_names(names)}: {reason}" for reason, names in self.skipped.items()]
        if not parts:
            raise InputError(self.name, None, "\n  ".join(["there are no pairs to read", *notes]))
        for note in notes:
            log.info("Skipped %s", note)
        self._refuse_mixture(parts)
        return [part.pairs for part in parts]

    def _skip(self, name: str, is_explicit: bool, reason: Unsuitable) -> None:
        """Record why a file is skipped, or raise the reason if the user named that file."""
        if is_explicit:
            raise reason
        self.skipped[reason.problem].append(name)

    def _read_path(self, path: Path) -> Iterator[_Part]:
        if not path.is_dir():
            yield from self._read_file(path, is_explicit=True)
            return
        files = []
        for file in list_files(path):
            if reason := find_reason_to_skip(file, self.reader.suffixes):
                self.skipped[reason].append(str(file))
            else:
                files.append(file)
        # File names are unreliable, so they are used only if they suggest more than one language pair.
        hints = {file: guess_languages_from_name(file.relative_to(path)) for file in files}
        names_differ = len(set(hints.values()) - {UNKNOWN}) > 1
        for file in files:
            yield from self._read_file(file, is_explicit=False, hint=hints[file] if names_differ else UNKNOWN)

    def _read_file(self, path: Path, is_explicit: bool, hint: Languages = UNKNOWN) -> Iterator[_Part]:
        if path.resolve() in self.opened:
            self.skipped["it has been read already"].append(str(path))
            return
        self.opened.add(path.resolve())
        readings = {str(path): partial(self.reader.read_file, path)}
        if content_suffix(path) in WORKBOOK_SUFFIXES:
            sheets = self._choose_sheets(path).items()
            readings = {name: partial(self.reader.read_table, name, table) for name, table in sheets}
        is_explicit = is_explicit and len(readings) == 1
        for name, read in readings.items():
            try:
                pairs = read()
                if any(hint) and not any(pairs.languages):
                    pairs = pairs._replace(languages=hint).orient(name, self.reader.languages)
                yield _Part(name, pairs, is_explicit)
            except Unsuitable as reason:
                self._skip(name, is_explicit, reason)

    def _choose_sheets(self, path: Path) -> dict[str, Table]:
        """Read a workbook. If some sheets have a header, those without one are taken for notes, and are skipped."""
        from fstmt.formats.workbooks import read_sheets

        sheets, columns, languages = read_sheets(path), self.reader.columns, self.reader.languages
        if len(sheets) == 1 or (columns and all(str(column).isdecimal() for column in columns)):
            return sheets
        others = [name for name, table in sheets.items() if find_header(name, table.rows, columns, languages) is None]
        if not 0 < len(others) < len(sheets):
            return sheets
        self.skipped["no header names its languages, as one does on another sheet; add one if it holds pairs"] += others
        return {name: table for name, table in sheets.items() if name not in others}

    def _keep_wanted_languages(self, parts: list[_Part]) -> list[_Part]:
        """Keep the parts in the wanted languages. Of several regional varieties, keep the closest."""
        wanted = self.reader.languages
        # A catalogue does not name the language of its msgids. If any catalogue has been reversed, take them all to be
        # English, as is gettext's convention, so that de.po is not read as German to French in a folder with fr.po.
        # A file that the user named together with --languages is exempt.
        unsure = [part for part in parts if part.lacks_source_language]
        unsure = [part for part in unsure if not (part.is_explicit and self.reader.languages_are_chosen)]
        is_english = any(part.pairs.languages[0] for part in unsure)
        unsure_names = {part.name for part in unsure if is_english}
        filled = [
            part.with_languages((part.pairs.languages[0] or "en", part.pairs.languages[1] or "en"))
            if part.name in unsure_names
            else part
            for part in parts
        ]
        # A heading such as "German" names no variety, so files compete only with those of their own format.
        closest = {
            suffix: [
                find_closest_variety(tag, {part.pairs.languages[side] for part in filled if part.suffix == suffix})
                for side, tag in enumerate(wanted)
            ]
            for suffix in {part.suffix for part in filled}
        }
        kept = []
        for part in filled:
            languages, best = part.pairs.languages, closest[part.suffix]
            is_closest = all(not tag or not wanted[side] or tag in best[side] for side, tag in enumerate(languages))
            if same_direction(wanted, languages) and (part.is_explicit or is_closest):
                kept.append(part)
            else:
                self._skip(part.name, part.is_explicit, make_language_error(part.name, [languages], wanted))
        return kept

    def _drop_compiled_copies(self, parts: list[_Part]) -> list[_Part]:
        """Drop each MO file whose pairs are all in PO files, as when a folder holds both `po/` and `locale/`."""
        compiled = [part for part in parts if content_suffix(part.name) in MO_SUFFIXES and not part.is_explicit]
        if not compiled:
            return parts
        known = {pair for part in parts if content_suffix(part.name) == ".po" for pair in part.pairs.texts()}
        copies = [part.name for part in compiled if known.issuperset(part.pairs.texts())]
        if copies:
            self.skipped["it is compiled from a PO file that is read"] += copies
        return [part for part in parts if part.name not in copies]

    def _refuse_mixture(self, parts: list[_Part]) -> None:
        """Raise `ChoiceNeeded` if the parts differ in language, or in variety where none was asked for."""
        examples = {part.pairs.languages: part.name for part in reversed(parts) if any(part.pairs.languages)}
        for side, wanted in enumerate(self.reader.languages):
            tags = {languages[side] for languages in examples} - {""}
            agree = all(same_language(one, other) for one in tags for other in tags)
            if not agree or (not wanted and not is_one_variety(tags)):
                listed = ", ".join(f"{describe_direction(each)} ({examples[each]})" for each in sorted(examples))
                source, target = min(examples)
                advice = f"choose the source and the target, as in --languages {source or 'en'},{target or 'en'}"
                raise ChoiceNeeded(self.name, None, f"the files differ in their languages: {listed}", advice)


def _abbreviate_names(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
