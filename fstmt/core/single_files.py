"""One record in one file: a NumPy archive of its arrays, and of the JSON that names them."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from lzma import LZMAError
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from fstmt.core.array_compression import Layout, compress_array, decompress_array
from fstmt.core.arrays import Array
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.invariants import naming_file, require
from fstmt.core.packing import pack, unpack
from fstmt.core.storage import FORMAT, read_array

_DAMAGE = BadZipFile, LZMAError, EOFError, ValueError, LookupError, TypeError, AttributeError, RuntimeError
_CONTENTS = "contents"  # in a small file, the compressed JSON
_MAX_GROWTH, _FREE_BYTES = 50, 1 << 26  # a small file may unpack to so many times its size, and so much more


def is_record_file(path: Path, kind: str) -> bool:
    """Whether `save_record` wrote this file, for a record of this kind."""
    with suppress(OSError, *_DAMAGE), ZipFile(path) as archive:
        return f"{kind}.npy" in archive.namelist()
    return False


def save_record(value: Any, path: Path, kind: str, mode: int | None = None, small: bool = False) -> None:
    """Replace the file atomically, by one with these permissions. A `small` one is rounded and compressed."""
    arrays: dict[str, Any] = {}
    manifest = {"format": FORMAT, "contents": pack(value, arrays, small=small)}
    if small:
        arrays[_CONTENTS], manifest["layouts"] = _encode_json(manifest.pop("contents")), {}
        for name, array in arrays.items():
            arrays[name], manifest["layouts"][name] = compress_array(array)
    arrays[kind] = _encode_json(manifest)
    try:
        with TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
            with (draft := Path(folder, path.name)).open("wb") as file:
                np.savez(file, **arrays)
                file.flush()
                os.fsync(file.fileno())
            if mode is not None:
                draft.chmod(mode)
            draft.replace(path)
    except OSError as error:
        raise FstmtError(f"could not write {path}: {error.strerror or 'the disk may be full'}") from None


def load_record(hint: Any, path: Path, kind: str, migrate: Callable[[int, Any], Any] | None = None) -> Any:
    """The stored value of type `hint`. The archive's own checksums show any damage. See `storage.load`."""
    try:
        with naming_file(path):
            manifest, arrays = _read_archive(path, kind)
            contents = migrate(manifest["format"], manifest["contents"]) if migrate else manifest["contents"]
            return unpack(hint, contents, arrays)
    except _DAMAGE:
        raise InputError(path, None, "this file is damaged, or is not fstmt's; restore it, or move it away") from None


def _encode_json(value: Any) -> Array:
    return np.frombuffer(json.dumps(value, ensure_ascii=False).encode(), np.uint8)


def _read_archive(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, Array]]:
    size = path.stat().st_size
    require(path.is_file(), "", "is not a plain file")  # reading a pipe or a device may never end
    with np.load(path, allow_pickle=False) as archive:
        members = archive.zip.infolist()
        is_plain = not any(each.compress_type for each in members) and sum(each.file_size for each in members) < size
        require(is_plain, "", "is not an archive as fstmt writes them")
        arrays = {name: read_array(partial(archive.get, name)) for name in archive}
    manifest = json.loads(arrays[kind].tobytes())
    if manifest["format"] > FORMAT:
        raise InputError(path, None, f"format {manifest['format']} needs a newer version of fstmt")
    if layouts := {name: Layout(*layout) for name, layout in manifest.get("layouts", {}).items()}:
        unpacked = sum(layout.count_bytes() for layout in layouts.values())
        require(unpacked <= _FREE_BYTES + _MAX_GROWTH * size, "", f"would unpack to {unpacked:,} bytes")
        arrays = {name: decompress_array(arrays[name], layout) for name, layout in layouts.items()}
        manifest["contents"] = json.loads(arrays[_CONTENTS].tobytes())
    return manifest, arrays
