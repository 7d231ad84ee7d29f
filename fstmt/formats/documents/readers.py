"""The reader for each suffix."""

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, content_suffix
from fstmt.formats import suffixes
from fstmt.formats.documents.android import read_android_strings
from fstmt.formats.documents.detection import refuse_other_format
from fstmt.formats.documents.docx import read_docx
from fstmt.formats.documents.html import read_html
from fstmt.formats.documents.json_strings import read_json_strings
from fstmt.formats.documents.markdown import read_markdown
from fstmt.formats.documents.units import ParsedDocument
from fstmt.formats.lattices import detect_format

_READERS = {
    **dict.fromkeys(suffixes.HTML_SUFFIXES, read_html),
    **dict.fromkeys(suffixes.MARKDOWN_SUFFIXES, read_markdown),
    **dict.fromkeys(suffixes.JSON_SUFFIXES, read_json_strings),
    **dict.fromkeys(suffixes.ANDROID_SUFFIXES, read_android_strings),
    **dict.fromkeys(suffixes.WORD_SUFFIXES, read_docx),
}


def parse_document(path: FilePath, encoding: str) -> ParsedDocument:
    """Find the text of a document in the format that its suffix names."""
    refuse_other_format(path)
    if not (reader := _READERS.get(content_suffix(path))):
        raise InputError(path, None, f"a document's name ends in one of {', '.join(suffixes.DOCUMENT_SUFFIXES)}")
    if detect_format(path) != "text":
        raise InputError(path, None, "this is a speech recogniser's output, and no document; translate it as speech")
    return reader(path, encoding)
