"""What `fstmt translate` does when its input is a PO or XLIFF file."""

import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fstmt.core.errors import FstmtError
from fstmt.core.lines import content_suffix
from fstmt.formats.suffixes import DOCUMENT_SUFFIXES

if TYPE_CHECKING:
    from fstmt.cli.document_output import DocumentOutput
    from fstmt.system.documents import Document

log = logging.getLogger(__name__)


def has_document(inputs: Sequence[str] | None) -> bool:
    """Whether any input is named as a PO or XLIFF file."""
    return any(content_suffix(path) in DOCUMENT_SUFFIXES for path in inputs or ())


def open_output(
    inputs: Sequence[str], output: Path | None, also_read: Sequence[Path | None], encoding: str, is_document: bool
) -> "DocumentOutput | None":
    """Check and prepare the place that `-o` names. Return None for standard output."""
    if output is None or str(output) == "-":
        return None
    from fstmt.cli.document_output import DocumentOutput, SubtitleOutput

    first, *rest = map(Path, inputs)
    return (DocumentOutput if is_document else SubtitleOutput)(first, output, [*rest, *also_read], encoding)


def write_output(data: bytes, output: "DocumentOutput | None") -> None:
    """Write a whole file to `output`, or to standard output."""
    if output is None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    else:
        output.save(data)


def fill_document(
    inputs: Sequence[str], output: "DocumentOutput | None", translate: "Callable[[str], Document]"
) -> None:
    """Translate the one document in `inputs`, and write it to `output` or to standard output."""
    if len(inputs) > 1:
        raise FstmtError("PO and XLIFF files are translated one at a time, as each gives a whole file")
    document = translate(inputs[0])
    write_output(document.data, output)
    log.info("Units filled in and marked for review: %s.", f"{document.filled:,}")
