"""Writing a translated document without replacing a file that holds someone's work."""

import lzma
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

import xxhash

from fstmt.core.errors import FstmtError
from fstmt.core.folders import cache_folder, fallback_cache_folder, is_writable
from fstmt.core.lines import content_suffix, open_binary
from fstmt.core.overwrite_checks import check_not_input, is_nonempty_file, is_regular_file
from fstmt.formats.po import Catalogue
from fstmt.formats.suffixes import DOCUMENT_FORMATS, DOCUMENT_SUFFIXES, PAIR_SUFFIXES, PO_SUFFIXES, XLIFF_SUFFIXES
from fstmt.formats.xliff import Xliff
from fstmt.system.documents import Document


class DocumentOutput:
    """The file that the translation of `source` is written to. Create it before `source` is read.

    A reviewer may correct a draft and leave it marked for review, so marks do not tell whether a file can be replaced.
    Instead, the cache keeps a checksum of what was last written from this source to this place.
    """

    fills_in = True  # whether the output keeps all that the source has, and so may replace it

    def __init__(self, source: Path, path: Path, also_read: Sequence[Path | None], encoding: str) -> None:
        self.source, self.path, self.encoding = source, path, encoding
        self._source_checksum = _compute_checksum(source)
        self._checksum_name = xxhash.xxh3_128_hexdigest(b"\0".join(os.fsencode(p.resolve()) for p in (source, path)))
        self._is_in_place = self.fills_in and all(map(is_regular_file, (path, source))) and path.samefile(source)
        if not self._is_in_place:
            # A folder of memories may be where the drafts go, so a rerun finds its own output there.
            is_own = self._was_written_last(_compute_checksum(path))
            check_not_input([path], [each for each in (source, *also_read) if each and not (is_own and each.is_dir())])
            self._refuse_other_format()

    def save(self, data: bytes) -> None:
        """Write the document and record its checksum. Raises FstmtError if that would lose translations."""
        checksum = xxhash.xxh3_128_hexdigest(data)
        if is_nonempty_file(self.path):
            self._check_nothing_is_lost(checksum)
        Document(data, 0).save(self.path)
        if is_regular_file(self.path) and not self._is_in_place:
            for checksum_file in self._find_checksum_file():
                with suppress(OSError):  # without it, a later run only asks for the file to be deleted
                    checksum_file.write_text(checksum)

    def _check_nothing_is_lost(self, new_checksum: str) -> None:
        """Refuse to replace the file, unless it is the source, an unchanged output, or an untranslated template."""
        found = _compute_checksum(self.path)
        if found and (found == new_checksum or (self.fills_in and found == self._source_checksum)):
            return
        if self._is_in_place:
            raise FstmtError(f"{self.path} changed while it was being translated, and is left as it is; run this again")
        if not self._was_written_last(found) and (problem := self._describe_loss()):
            raise FstmtError(f"{self.path} {problem}; name another file, or delete that one first")

    def _describe_loss(self) -> str | None:
        """Why a file that is not an unchanged output must stay. None if it is only a template."""
        try:
            old = _read_contents(self.path, self.encoding)
            if not old.has_translations and old.sources <= _read_contents(self.source, self.encoding).sources:
                return None
        except FstmtError:
            return "exists, and is no PO or XLIFF file that fstmt can read"
        return (
            f"holds {'translations' if old.has_translations else 'other source texts or comments'} that would be lost"
        )

    def _refuse_other_format(self) -> None:
        """Refuse a name such as `de.mo` for a PO file, as the document is not converted."""
        own = next(suffixes for suffixes in DOCUMENT_FORMATS if content_suffix(self.source) in suffixes)
        if content_suffix(self.path) in {*PAIR_SUFFIXES, *DOCUMENT_SUFFIXES, ".pdf", ".doc", ".odt"} - {*own, ".xml"}:
            problem = (
                f"{self.path} is named for another format than {self.source}, and fstmt does not convert documents"
            )
            raise FstmtError(f"{problem}; end the name in {content_suffix(self.source)}")

    def _was_written_last(self, checksum: str | None) -> bool:
        """Whether this is the checksum of the last output from this source to this place."""
        for checksum_file in self._find_checksum_file() if checksum else ():
            with suppress(OSError):
                return checksum_file.read_text() == checksum
        return False

    def _find_checksum_file(self) -> Iterator[Path]:
        """Yield the path of the file that holds the last output's checksum, or nothing if no cache is writable."""
        root = cache_folder() if is_writable(cache_folder() / "outputs") else fallback_cache_folder()
        if root and is_writable(root / "outputs"):
            yield root / "outputs" / self._checksum_name


class MonolingualOutput(DocumentOutput):
    """The file for a translation that holds none of the source's text, and so never replaces it."""

    fills_in = False

    def _describe_loss(self) -> str | None:
        return "exists, and is not an unchanged translation of this input"


class SubtitleOutput(MonolingualOutput):
    """The file that subtitles are written to."""

    def _refuse_other_format(self) -> None:
        if content_suffix(self.path) in (*PAIR_SUFFIXES, ".json", ".jsonl", ".ass", ".ssa", ".sub", ".ttml", ".sbv"):
            raise FstmtError(f"{self.path} is named for a format that is not written; end it in .srt, .vtt or .txt")


def _compute_checksum(path: Path) -> str | None:
    """Hash a file's uncompressed contents; None if it is no regular file, or cannot be read."""
    if not is_regular_file(path):
        return None
    digest = xxhash.xxh3_128()
    try:
        with open_binary(path) as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    except (OSError, EOFError, lzma.LZMAError, zlib.error):
        return None
    return digest.hexdigest()


class _Contents(NamedTuple):
    """What would be lost with a PO or XLIFF file."""

    sources: set[str]  # and, in a PO file, the translators' comments on its entries
    has_translations: bool  # drafts and obsolete entries count


def _read_contents(path: Path, encoding: str) -> _Contents:
    """Read the source texts of a PO or XLIFF file, and whether any of them is translated."""
    if content_suffix(path) in PO_SUFFIXES:
        catalogue = Catalogue(path, encoding)
        entries, lines = catalogue.entries, iter(catalogue.lines)
        body = dropwhile(lambda line: not line.startswith("msgid"), lines) if entries.metadata else lines
        comments = {line.strip() for line in body if line.startswith("# ")}  # the header's are boilerplate
        is_translated = (entry.msgstr or any(entry.msgstr_plural.values()) for entry in entries)
        return _Contents({entry.msgid for entry in entries} | comments, any(is_translated))
    if content_suffix(path) in XLIFF_SUFFIXES:
        segments = list(Xliff(path, encoding).segments())
        has_target = (each.target and each.target.text().strip() and not each.is_untranslated for each in segments)
        return _Contents({each.source.text() for each in segments}, any(has_target))
    raise FstmtError(f"{path} is not named as a document")
