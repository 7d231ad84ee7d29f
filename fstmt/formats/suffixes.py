"""The suffixes of documents and subtitle files, apart from their readers so that checking a name is quick."""

from fstmt.core.lines import FilePath, content_suffix

PO_SUFFIXES = (".po", ".pot")
XLIFF_SUFFIXES = (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff")
HTML_SUFFIXES = (".html", ".htm", ".xhtml")
MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdown", ".mkd")
JSON_SUFFIXES = (".json", ".arb")
ANDROID_SUFFIXES = (".xml",)
WORD_SUFFIXES = (".docx", ".docm", ".dotx")
BILINGUAL_SUFFIXES = PO_SUFFIXES + XLIFF_SUFFIXES  # these keep their source text beside its translation
DOCUMENT_FORMATS = (
    PO_SUFFIXES,
    XLIFF_SUFFIXES,
    HTML_SUFFIXES,
    MARKDOWN_SUFFIXES,
    JSON_SUFFIXES,
    ANDROID_SUFFIXES,
    WORD_SUFFIXES,
)
DOCUMENT_SUFFIXES = tuple(suffix for suffixes in DOCUMENT_FORMATS for suffix in suffixes)
MO_SUFFIXES = (".mo", ".gmo")
CATALOGUE_SUFFIXES = PO_SUFFIXES + MO_SUFFIXES
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
PAIR_SUFFIXES = (".tmx", ".tsv", ".tab", ".csv", *CATALOGUE_SUFFIXES, *XLIFF_SUFFIXES, *WORKBOOK_SUFFIXES)
SUBTITLE_FORMATS = ("srt", "vtt")


def find_subtitle_format(path: FilePath) -> str | None:
    """The subtitle format that a file is named for, if any."""
    return {".srt": "srt", ".vtt": "vtt", ".webvtt": "vtt"}.get(content_suffix(path))
