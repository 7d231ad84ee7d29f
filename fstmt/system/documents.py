"""Filling in the untranslated units of PO and XLIFF files."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import FilePath, content_suffix, open_binary
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.languages import UNKNOWN, Languages, describe_direction, same_direction
from fstmt.formats.po import Catalogue
from fstmt.formats.suffixes import DOCUMENT_SUFFIXES, PO_SUFFIXES, XLIFF_SUFFIXES
from fstmt.formats.xliff import Xliff
from fstmt.text.messages import Message, translate_messages
from fstmt.text.sentences import Translate

log = logging.getLogger(__name__)


class Document(NamedTuple):
    """The bytes of a translated file, and the number of units that were filled in."""

    data: bytes  # in the encoding of the original
    filled: int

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


def translate_document(
    path: FilePath, translate: Translate, encoding: str = UNSTATED_ENCODING, languages: Languages = UNKNOWN
) -> Document:
    """The file with its untranslated units filled in and marked for review. All its other bytes are kept."""
    if content_suffix(path) in PO_SUFFIXES:
        return _fill_po(Catalogue(path, encoding), translate, languages)
    if content_suffix(path) in XLIFF_SUFFIXES:
        return _fill_xliff(Xliff(path, encoding), translate, languages)
    raise InputError(path, None, f"a document's name ends in one of {', '.join(DOCUMENT_SUFFIXES)}")


def _refuse_other_languages(path: FilePath, marked: Languages, languages: Languages) -> None:
    """Refuse a file that is `marked` with other languages than the model's."""
    if not same_direction(marked, languages):
        problem = f"the file is marked as {describe_direction(marked)}"
        raise InputError(path, None, f"{problem}, but the model translates {describe_direction(languages)}")


def _fill_po(catalogue: Catalogue, translate: Translate, languages: Languages) -> Document:
    _refuse_other_languages(catalogue.path, catalogue.languages, languages)
    messages = [message for message in catalogue.messages() if not message.target]
    texts = translate(
        [
            Message.of([message.source], message.formats, f"{catalogue.path}, line {message.line}")
            for message in messages
        ]
    )
    data = catalogue.with_drafts(list(zip(messages, texts, strict=True)))
    return Document(data, len({message.line for message in messages}))


def _fill_xliff(xliff: Xliff, translate: Translate, languages: Languages) -> Document:
    segments = [segment for segment in xliff.segments() if segment.is_untranslated]
    for segment in segments:
        _refuse_other_languages(xliff.path, segment.languages, languages)
    if any(segment.holder.name == "segment" and not segment.languages[1] for segment in segments):
        log.warning("%s names no trgLang, which XLIFF 2 asks of a file with targets; add it to <xliff>", xliff.path)
    places = [f"{xliff.path}, line {segment.source.line}" for segment in segments]
    translations = translate_messages([list(xliff.pieces(segment.source)) for segment in segments], translate, places)
    return Document(xliff.with_drafts(list(zip(segments, translations, strict=True))), len(segments))
