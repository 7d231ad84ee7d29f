"""What `fstmt translate` does when its input is a PO or XLIFF file."""

import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from fstmt.core.errors import FstmtError
from fstmt.core.lines import content_suffix
from fstmt.formats.suffixes import DOCUMENT_SUFFIXES

log = logging.getLogger(__name__)


def has_document(inputs: Sequence[str] | None) -> bool:
    return any(content_suffix(path) in DOCUMENT_SUFFIXES for path in inputs or ())


def fill_document(
    inputs: Sequence[str],
    output: Path | None,
    translate: Callable[[list[str]], list[str]],
    encoding: str,
    languages: tuple[str, str],
) -> None:
    from fstmt.system.documents import translate_document

    if len(inputs) > 1:
        raise FstmtError("PO and XLIFF files are translated one at a time, as each gives a whole file")
    document = translate_document(inputs[0], translate, encoding, languages)
    if output is None or str(output) == "-":
        sys.stdout.buffer.write(document.data)
        sys.stdout.buffer.flush()
    else:
        document.save(output)
    log.info("Units filled in and marked for review: %s.", f"{document.filled:,}")
