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

log = logging.getLogger(__name__)


def has_document(inputs: Sequence[str] | None) -> bool:
    """Whether any input is named as a PO or XLIFF file."""
    return any(content_suffix(path) in DOCUMENT_SUFFIXES for path in inputs or ())


def open_output(
    inputs: Sequence[str], output: Path | None, also_read: Sequence[Path | None], encoding: str
) -> "DocumentOutput | None":
    """Check and prepare the place that `-o` names. Return None for standard output."""
    from fstmt.cli.document_output import DocumentOutput

    return DocumentOutput(Path(inputs[0]), output, also_read, encoding) if output and str(output) != "-" else None


def fill_document(
    inputs: Sequence[str],
    output: "DocumentOutput | None",
    translate: Callable[[list[str]], list[str]],
    encoding: str,
    languages: tuple[str, str],
) -> None:
    """Translate the one document in `inputs`, and write it to `output` or to standard output."""
    from fstmt.system.documents import translate_document

    if len(inputs) > 1:
        raise FstmtError("PO and XLIFF files are translated one at a time, as each gives a whole file")
    document = translate_document(inputs[0], translate, encoding, languages)
    if output is None:
        sys.stdout.buffer.write(document.data)
        sys.stdout.buffer.flush()
    else:
        output.save(document)
    log.info("Units filled in and marked for review: %s.", f"{document.filled:,}")
