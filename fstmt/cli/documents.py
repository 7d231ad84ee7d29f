"""What `fstmt translate` does when its input is a document."""

import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fstmt.core.errors import FstmtError
from fstmt.core.lines import content_suffix
from fstmt.formats.suffixes import BILINGUAL_SUFFIXES, WORD_SUFFIXES

if TYPE_CHECKING:
    from fstmt.cli.document_output import DocumentOutput
    from fstmt.system.documents import Document

log = logging.getLogger(__name__)


def has_document(inputs: Sequence[str] | None) -> bool:
    """Whether any input is a document. Raises InputError for a structured file that cannot be translated."""
    from fstmt.formats.documents.detection import is_document, refuse_other_format

    for path in inputs or ():
        refuse_other_format(path)
    return any(map(is_document, inputs or ()))


def open_output(
    inputs: Sequence[str], output: Path | None, also_read: Sequence[Path | None], encoding: str, is_document: bool
) -> "DocumentOutput | None":
    """Check and prepare the place that `-o` names. Return None for standard output."""
    if is_document and len(inputs) > 1:
        raise FstmtError("documents are translated one at a time, as each gives a whole file")
    if output is None or str(output) == "-":
        if is_document and content_suffix(inputs[0]) in WORD_SUFFIXES and sys.stdout.isatty():
            raise FstmtError("a DOCX file cannot be shown in a terminal; name a file with -o")
        return None
    from fstmt.cli.document_output import DocumentOutput, MonolingualOutput, SubtitleOutput

    first, *rest = map(Path, inputs)
    kind = DocumentOutput if content_suffix(first) in BILINGUAL_SUFFIXES else MonolingualOutput
    return (kind if is_document else SubtitleOutput)(first, output, [*rest, *also_read], encoding)


def write_output(data: bytes, output: "DocumentOutput | None") -> None:
    """Write a whole file to `output`, or to standard output."""
    if output is None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    else:
        output.save(data)


def fill_document(
    inputs: Sequence[str],
    output: "DocumentOutput | None",
    translate: "Callable[[str], Document]",
    min_quality: float | None,
) -> None:
    """Translate the one document in `inputs`, and write it to `output` or to standard output."""
    document = translate(inputs[0])
    write_output(document.data, output)
    done = "filled in and marked for review" if content_suffix(inputs[0]) in BILINGUAL_SUFFIXES else "translated"
    log.info("Units %s: %s.", done, f"{document.filled:,}")
    if min_quality is not None:
        log.info("Units left untranslated for their low quality: %s.", f"{document.withheld:,}")
