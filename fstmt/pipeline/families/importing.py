"""A system from a Moses phrase table and ARPA language models."""

from collections.abc import Mapping, Sequence
from typing import Any

from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath
from fstmt.pipeline.families.parts.building import build_system
from fstmt.pipeline.families.parts.settings import load_cascade
from fstmt.system.system import System

_CASCADE = {
    "description": "A phrase table and language models from another toolkit.",
    "tokenized": True,
    "reorder": {"method": "window"},
    "search": {"beam": 5.0},
}
_CHANGEABLE_SECTIONS = ("reorder", "units", "search", "tune", "mbr", "weights")


def import_moses(
    table: FilePath, lms: Sequence[FilePath], settings: Mapping[str, Any] | None = None, encoding: str = "utf-8"
) -> System:
    """Build a system for tokenized text from a phrase table and ARPA files, whose features are `lm`, `lm-2`, ..."""
    if fixed := {key.partition(".")[0] for key in settings or ()}.difference(_CHANGEABLE_SECTIONS):
        raise FstmtError(f"{min(fixed)} does not apply to an import, which can set {', '.join(_CHANGEABLE_SECTIONS)}")
    cascade = load_cascade(None, _CASCADE | {"tables": table, "lms": list(lms)}, settings)
    return build_system(cascade, encoding, only_moses_tables=True)
