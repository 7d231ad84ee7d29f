"""One record in one file: a NumPy archive of its arrays, and of the JSON that names them."""

import json
import os
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from fstmt.core.errors import InputError
from fstmt.core.invariants import naming_file
from fstmt.core.packing import pack, unpack
from fstmt.core.storage import FORMAT, read_array

_MANIFEST = "fstmt"


def is_record_file(path: Path) -> bool:
    """Whether `save_record` wrote this file."""
    with suppress(OSError, BadZipFile), ZipFile(path) as archive:
        return f"{_MANIFEST}.npy" in archive.namelist()
    return False


def save_record(value: Any, path: Path, mode: int) -> None:
    """Replace the file atomically by one with these permissions."""
    arrays: dict[str, Any] = {}
    manifest = json.dumps({"format": FORMAT, "contents": pack(value, arrays)}, ensure_ascii=False)
    arrays[_MANIFEST] = np.frombuffer(manifest.encode(), np.uint8)
    with TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
        with (draft := Path(folder, path.name)).open("wb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(path)


def load_record(hint: Any, path: Path) -> Any:
    """The stored value of type `hint`. The archive's own checksums show any damage."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = {name: read_array(partial(archive.get, name)) for name in archive}
        manifest = json.loads(arrays[_MANIFEST].tobytes())
        if manifest["format"] > FORMAT:
            raise InputError(path, None, f"format {manifest['format']} needs a newer version of fstmt")
        with naming_file(path):
            return unpack(hint, manifest["contents"], arrays)
    except (BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError, AttributeError, RuntimeError):
        raise InputError(path, None, "this file is damaged, or is not fstmt's; restore it, or move it away") from None
