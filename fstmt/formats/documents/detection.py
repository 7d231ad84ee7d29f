"""Telling which files are documents, and refusing the structured files that fstmt cannot translate."""

import re
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, content_suffix
from fstmt.formats.lattices import detect_format, read_head
from fstmt.formats.suffixes import DOCUMENT_SUFFIXES


class _OtherFormat(NamedTuple):
    """A kind of file that is not translated. No suffix here is also a language's code, as `.pl` and `.ts` are."""

    files: str
    suffixes: str
    advice: str
    signature: bytes = rb"(?!)"

    @property
    def refusal(self) -> str:
        return f"fstmt does not translate {self.files}; {self.advice}"


_EXTRACT = "extract the text as XLIFF or PO, and translate that"
_COPY_COLUMN = "put the texts in a file of their own, one on each line"
_OTHER_FORMATS = (
    _OtherFormat("PDF files", "pdf", "translate the document that it was made from, or save it as .docx", rb"%PDF-\d"),
    _OtherFormat("this word processor's files", "doc dot odt ott fodt rtf pages wpd", "save it as .docx", rb"\{\\rtf"),
    _OtherFormat("spreadsheets", "xlsx xlsm xlsb xls ods numbers", _COPY_COLUMN),
    _OtherFormat("tables", "csv tsv", _COPY_COLUMN),
    _OtherFormat("presentations", "pptx pptm ppsx ppt odp", _EXTRACT),
    _OtherFormat("books and mail", "epub mobi idml indd eml mht mhtml", _EXTRACT),
    _OtherFormat("translation memories", "tmx tbx sdltm", "give it to --memory, or train on it with --pairs"),
    _OtherFormat("compiled catalogues", "mo gmo qm", "translate the catalogue that it was compiled from"),
    _OtherFormat("settings and data", "yaml yml toml ini cfg conf json5 jsonc geojson ipynb sqlite parquet", _EXTRACT),
    _OtherFormat("these string files", "properties strings stringsdict xcstrings plist resx resw ftl", _EXTRACT),
    _OtherFormat("this markup", "rst adoc asciidoc tex latex mdx rmd qmd textile sgm sgml", _EXTRACT),
    _OtherFormat("programs", "py js jsx tsx vue svelte php java cpp css exe dll", _EXTRACT),
    _OtherFormat("these subtitles", "ass ssa ttml dfxp sbv", "convert it to .srt or .vtt"),
    _OtherFormat(
        "images",
        "png jpg jpeg gif bmp tif tiff webp heic ico psd",
        "read its text with OCR first",
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    ),
    _OtherFormat(
        "recordings",
        "wav mp3 flac ogg opus m4a mp4 mkv mov avi webm",
        "give a speech recogniser's output",
        rb"RIFF.{4}WAVE",
    ),
    _OtherFormat(
        "archives", "zip tar tgz 7z rar zst jar apk whl", "unpack it, and translate its files", rb"PK\x03\x04"
    ),
    _OtherFormat("pages without their suffix", "", "end its name in .html", rb"(?i)\s*<(?:!doctype html|html)\b"),
    _OtherFormat(
        "XML other than Android's strings and XLIFF named .xlf", "xml svg dita ditamap xsd rss", _EXTRACT, rb"<\?xml\s"
    ),
)
_ANDROID_ROOT = re.compile(
    rb"(?:[^<]++|<\?.*?\?>|<!--.*?-->|<!(?!--)[^<>]*+>?)*+<(?:resources[\s/>]|!--|\Z)|\s*\Z", re.DOTALL
)


def is_document(path: FilePath) -> bool:
    """Whether a file is translated into its own format. A speech recogniser's JSON is not."""
    suffix = content_suffix(path)
    return suffix in DOCUMENT_SUFFIXES and (suffix != ".json" or detect_format(path) == "text")


def refuse_other_format(path: FilePath) -> None:
    """Raise InputError if a file's name or its first bytes show a structure that translating its lines would ruin."""
    suffix = content_suffix(path)
    if (suffix in DOCUMENT_SUFFIXES and suffix != ".xml") or detect_format(path) != "text":
        return
    head = read_head(path, 1 << 16).removeprefix(b"\xef\xbb\xbf")
    if suffix == ".xml" and _ANDROID_ROOT.match(head.replace(b"\0", b"")):
        return
    for other in _OTHER_FORMATS:
        if suffix[1:] in other.suffixes.split():
            raise InputError(path, None, other.refusal)
    for other in _OTHER_FORMATS:
        if re.match(other.signature, head, re.DOTALL):
            raise InputError(path, None, f"{other.refusal}. If this is plain text, give --format text")
