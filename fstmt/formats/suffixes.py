"""The suffixes of localisation and subtitle files, apart from their readers so that checking a name is quick."""

from fstmt.core.lines import FilePath, content_suffix

PO_SUFFIXES = (".po", ".pot")
XLIFF_SUFFIXES = (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff")
DOCUMENT_SUFFIXES = PO_SUFFIXES + XLIFF_SUFFIXES
MO_SUFFIXES = (".mo", ".gmo")
CATALOGUE_SUFFIXES = PO_SUFFIXES + MO_SUFFIXES
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
PAIR_SUFFIXES = (".tmx", ".tsv", ".tab", ".csv", *CATALOGUE_SUFFIXES, *XLIFF_SUFFIXES, *WORKBOOK_SUFFIXES)
SUBTITLE_FORMATS = ("srt", "vtt")


def find_subtitle_format(path: FilePath) -> str | None:
    """The subtitle format that a file is named for, if any."""
    return {".srt": "srt", ".vtt": "vtt", ".webvtt": "vtt"}.get(content_suffix(path))
