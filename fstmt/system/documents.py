"""Translating a file into a file of its own format."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath, content_suffix, open_binary
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.languages import UNKNOWN, Languages
from fstmt.formats.po import Catalogue
from fstmt.formats.suffixes import BILINGUAL_SUFFIXES, PO_SUFFIXES, XLIFF_SUFFIXES
from fstmt.formats.xliff import Xliff
from fstmt.system.catalogues import Run, fill_po, fill_xliff
from fstmt.system.monolingual import replace_text


class Document(NamedTuple):
    """The bytes of a translated file, and the number of units that got a translation."""

    data: bytes  # in the encoding of the original
    filled: int
    withheld: int = 0  # the units that got none because of `min_quality`

    def save(self, path: Path) -> None:
        """Write the file atomically, as it may replace the original. A pipe or a device is written directly."""
        if path.exists() and not path.is_file():
            path.write_bytes(self.data)
            return
        path = path.resolve()
        if not path.parent.is_dir():
            raise FstmtError(f"there is no folder {path.parent}")
        with TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            with open_binary(draft, "wb") as stream:
                stream.write(self.data)
            if path.exists():
                draft.chmod(path.stat().st_mode)
            draft.replace(path)


def wants_notes(path: FilePath) -> bool:
    """Whether the file's format has a place for notes to a reviewer."""
    return content_suffix(path) in BILINGUAL_SUFFIXES


def translate_document(
    path: FilePath, run: Run, encoding: str = UNSTATED_ENCODING, languages: Languages = UNKNOWN
) -> Document:
    """A catalogue with its untranslated units filled in, or another document with its text replaced."""
    if content_suffix(path) in PO_SUFFIXES:
        return Document(*fill_po(Catalogue(path, encoding), run, languages))
    if content_suffix(path) in XLIFF_SUFFIXES:
        return Document(*fill_xliff(Xliff(path, encoding), run, languages))
    from fstmt.formats.documents.readers import parse_document  # its parsers would slow every start

    return Document(*replace_text(parse_document(path, encoding), run, languages[1]))
