"""Word documents: the archive, and which of its parts have text. `word_paragraphs.py` reads those."""

import io
import re
import zipfile
import zlib
from copy import copy
from functools import partial

from fstmt.core.compression import measure_archive
from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, HeldFile
from fstmt.formats.declared import MAX_BYTES, UNSTATED_ENCODING, read_bytes
from fstmt.formats.documents.units import ParsedDocument, Part
from fstmt.formats.documents.word_paragraphs import list_paragraphs
from fstmt.formats.markup import XmlFile

MAX_PART_BYTES = 200_000_000
_CONTENT_TYPES = "[Content_Types].xml"
_TEXT_TYPE = re.compile(r"(?:wordprocessingml|ms-word)\.(?:.+\.)?(main|header|footer|footnotes|endnotes|comments)\+xml")
_ROOTS = {"main": "document", "header": "hdr", "footer": "ftr"}
_NOT_DOCX = "this is no DOCX file, or it is damaged or has a password; open it in Word, and save it as .docx with none"


def read_docx(path: FilePath, encoding: str) -> ParsedDocument:
    """The parts declare their own encodings, so `encoding` is not used."""
    members = _unpack(path)
    names = {member.filename.lower(): member for member in members}
    files = dict[zipfile.ZipInfo, XmlFile]()

    def open_part(member: zipfile.ZipInfo, root: str) -> XmlFile:
        if member.file_size > MAX_PART_BYTES:
            raise InputError(path, None, f"{member.filename} is over the limit of {MAX_PART_BYTES:,} bytes")
        return XmlFile(HeldFile.of(f"{path}, {member.filename}", members[member]), UNSTATED_ENCODING, root)

    index = names.get(_CONTENT_TYPES.lower())
    for entry in open_part(index, "Types").units(("Override", "Default")) if index else ():
        kind = _TEXT_TYPE.search(entry.attributes.get("ContentType", ""))
        if kind and (member := names.get(entry.attributes.get("PartName", "/word/document.xml").lower().lstrip("/"))):
            files[member] = open_part(member, _ROOTS.get(kind[1], kind[1]))
    if not any(file.root == "document" for file in files.values()):
        raise InputError(path, None, _NOT_DOCX)
    parts = [Part(str(file.path), file.data, list_paragraphs(file)) for file in files.values()]
    return ParsedDocument(parts, partial(_pack, members, files))


def _unpack(path: FilePath) -> dict[zipfile.ZipInfo, bytes]:
    data = io.BytesIO(read_bytes(path))
    try:
        with zipfile.ZipFile(data) as archive:
            if measure_archive(path, archive) > MAX_BYTES:
                raise InputError(path, None, f"unpacked, it holds more than the limit of {MAX_BYTES:,} bytes; split it")
            return {member: archive.read(member) for member in archive.infolist()}
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        raise InputError(path, None, _NOT_DOCX) from None


def _pack(members: dict[zipfile.ZipInfo, bytes], files: dict[zipfile.ZipInfo, XmlFile], texts: list[str]) -> bytes:
    """The archive with new texts. Its order and dates stay, so that the same translation gives the same bytes."""
    changed = {
        member: text.encode(file.encoding, "xmlcharrefreplace")
        for (member, file), text in zip(files.items(), texts, strict=True)
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for member, data in (members | changed).items():
            archive.writestr(copy(member), data)
    return packed.getvalue()
