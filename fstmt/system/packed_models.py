"""Packed models: a whole model in one file."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from fstmt.cascade.model import Model
from fstmt.core.errors import FstmtError
from fstmt.core.invariants import check_stored
from fstmt.core.locks import hold_lock
from fstmt.core.overwrite_checks import is_nonempty_file
from fstmt.core.single_files import is_record_file, load_record, save_record
from fstmt.core.storage import ChangedError
from fstmt.system.migration import migrate_model

_KIND = "fstmt-model"


class _Packed(NamedTuple):
    model: Model
    is_small: bool


def check_pack_destination(path: Path) -> None:
    """Refuse a place where a packed model would replace something else, or cannot be written."""
    if str(path) == "-":
        raise FstmtError("a packed model cannot go to standard output; name a file")
    if (folder := path.resolve().parent).is_dir() and not os.access(folder, os.W_OK):
        raise FstmtError(f"cannot save {path}, as {folder} cannot be written")
    if path.exists() and not (path.is_file() and (is_record_file(path, _KIND) or not is_nonempty_file(path))):
        raise FstmtError(f"{path} exists and is not a packed model; choose another place, or move it away")


def save_packed(model: Model, path: Path, small: bool) -> None:
    """Write the model with all its components. The file that it replaces passes on its permissions."""
    model.check_can_be_saved()
    check_pack_destination(path)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    save_record(_Packed(model, small), path, _KIND, path.stat().st_mode if path.exists() else None, small)


def replace_packed(model: Model, path: Path, revision: str) -> None:
    """Pack the model in the way that the file was packed, if the file is still at this revision."""
    with hold_lock(path.resolve().with_name(f".{path.resolve().name}.lock")):
        if read_packed_revision(path) != revision:
            raise ChangedError(f"something else saved {path} in the meantime")
        save_packed(model, path, _load(path).is_small)


def read_packed_revision(path: Path) -> str:
    """What tells the file's present contents from any others."""
    return f"{(status := path.stat()).st_ino} {status.st_ctime_ns}"


def load_packed(path: Path) -> Model:
    """The model in a file, read into memory."""
    check_stored(model := _load(path).model, path)
    return model


def check_can_change(path: Path) -> None:
    """Refuse a file that is not a packed model, or that could not be written again."""
    _check_is_packed(path)
    check_pack_destination(path)


def _check_is_packed(path: Path) -> None:
    if not is_record_file(path, _KIND):
        raise FstmtError(f"{path} is not an fstmt model: it is neither a folder nor a whole file from `fstmt pack`")


def _load(path: Path) -> _Packed:
    def migrate(format: int, packed: dict[str, Any]) -> dict[str, Any]:
        return packed | {"model": migrate_model(format, packed["model"])}

    _check_is_packed(path)
    return load_record(_Packed, path, _KIND, migrate)
