"""Which existing files a translated document may replace."""

import lzma
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import xxhash

from fstmt.core.errors import FstmtError
from fstmt.core.lines import content_suffix, open_binary
from fstmt.core.overwriting import check_not_input, has_contents, is_regular_file
from fstmt.core.places import cache_folder, is_writable, spare_cache_folder
from fstmt.formats.po import Catalogue
from fstmt.formats.suffixes import PO_SUFFIXES, XLIFF_SUFFIXES
from fstmt.formats.xliff import Xliff
from fstmt.system.documents import Document


class DocumentOutput:
    """Where the translation of `source` goes. Create it before `source` is read.

    A reviewer may correct a draft and leave its mark on, so marks do not tell what can be replaced. A checksum of what
    was last written from this source to this place does; it is kept in the cache.
    """

    def __init__(self, source: Path, path: Path, also_read: Sequence[Path | None], encoding: str) -> None:
        self.path, self.encoding = path, encoding
        self._source_checksum = _compute_checksum(source)
        self._checksum_name = xxhash.xxh3_128_hexdigest(b"\0".join(os.fsencode(p.resolve()) for p in (source, path)))
        self._is_in_place = is_regular_file(path) and is_regular_file(source) and path.samefile(source)
        if not self._is_in_place:  # a document that is filled in place keeps all that it has
            # A folder of memories may be where the drafts go, so a rerun finds its own output there.
            is_own = self._was_written_last(_compute_checksum(path))
            check_not_input([path], [each for each in also_read if each and not (is_own and each.is_dir())])

    def save(self, document: Document) -> None:
        checksum = xxhash.xxh3_128_hexdigest(document.data)
        if has_contents(self.path):
            self._check_nothing_is_lost(checksum)
        document.save(self.path)
        if is_regular_file(self.path) and not self._is_in_place:
            for checksum_file in self._find_checksum_file():
                with suppress(OSError):  # without it, a later run only asks for the file to be deleted
                    checksum_file.write_text(checksum)

    def _check_nothing_is_lost(self, new_checksum: str) -> None:
        found = _compute_checksum(self.path)
        if found and found in (self._source_checksum, new_checksum):
            return
        if self._is_in_place:
            raise FstmtError(f"{self.path} changed while it was being translated, and is left as it is; run this again")
        try:
            if self._was_written_last(found) or not _holds_translations(self.path, self.encoding):
                return
            problem = "holds translations that would be lost"
        except FstmtError:
            problem = "exists, and is no PO or XLIFF file that fstmt can read"
        raise FstmtError(f"{self.path} {problem}; name another file, or delete that one first")

    def _was_written_last(self, checksum: str | None) -> bool:
        for checksum_file in self._find_checksum_file() if checksum else ():
            with suppress(OSError):
                return checksum_file.read_text() == checksum
        return False

    def _find_checksum_file(self) -> Iterator[Path]:
        """Yield the path of the file that holds the last output's checksum, or nothing if no cache is writable."""
        root = cache_folder() if is_writable(cache_folder() / "outputs") else spare_cache_folder()
        if root and is_writable(root / "outputs"):
            yield root / "outputs" / self._checksum_name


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


def _holds_translations(path: Path, encoding: str) -> bool:
    """Drafts and obsolete entries count."""
    if content_suffix(path) in PO_SUFFIXES:
        return any(entry.msgstr or any(entry.msgstr_plural.values()) for entry in Catalogue(path, encoding).entries)
    if content_suffix(path) in XLIFF_SUFFIXES:
        segments = Xliff(path, encoding).segments()
        return any(each.target and each.target.text().strip() and not each.is_untranslated for each in segments)
    raise FstmtError(f"{path} is not named as a document")
