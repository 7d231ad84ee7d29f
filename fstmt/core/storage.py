"""Folders of `.npy` arrays with a JSON manifest: the form of models and of cached training stages."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import xxhash

from fstmt.core.arrays import Array
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.packing import checksum, pack, unpack
from fstmt.core.pages import page_out
from fstmt.core.places import cache_folder

FORMAT = 1
MANIFEST = "fstmt.json"
_DURABLE_WRITERS = 8
_ARRAY_FILE = re.compile(r"[\w.]+\.[0-9a-f]{16}\.npy")


def check_destination(folder: Path) -> None:
    """Refuse a place that holds anything but an earlier model."""
    if folder.exists() and not (folder / MANIFEST).is_file() and (not folder.is_dir() or any(folder.iterdir())):
        raise FstmtError(f"{folder} exists and is not an fstmt model; choose another place, or move it away")


def save(value: Any, folder: Path, durable: bool = True) -> None:
    """Store `value` so that, whenever the process dies, `folder` holds either its old contents or the new ones."""
    folder = folder.resolve()
    arrays: dict[str, Array] = {}
    manifest = {"format": FORMAT, "contents": pack(value, arrays), "arrays": list(arrays)}
    manifest["checksum"] = _manifest_checksum(manifest)
    with _staging_beside(folder) as staging:
        # Durable writes mostly wait for the disk, so they wait together.
        with ThreadPoolExecutor(_DURABLE_WRITERS if durable else 1) as pool:
            paths = [staging / f"{name}.npy" for name in arrays]
            list(pool.map(partial(_write_array, durable), paths, arrays.values()))
        with _new_file(staging / MANIFEST, durable) as file:
            file.write(json.dumps(manifest, indent=1, ensure_ascii=False).encode())
        check_destination(folder)
        if not folder.exists():
            staging.rename(folder)
            return
        # Arrays are named by content, so the old manifest stays true until the moment that it is replaced.
        for name in [*(f"{name}.npy" for name in arrays), MANIFEST]:
            shutil.move(staging / name, folder / name)
        for path in folder.iterdir():
            if _ARRAY_FILE.fullmatch(path.name) and path.stem not in arrays:
                path.unlink()


def load(hint: Any, folder: Path) -> Any:
    """The stored value of type `hint`, its arrays memory-mapped. Kernels trust them, so every byte is checked."""
    manifest = _read_manifest(folder / MANIFEST)
    arrays = {name: _map_array(folder / f"{name}.npy") for name in manifest["arrays"]}
    try:
        return unpack(hint, manifest["contents"], arrays)
    except (KeyError, TypeError):
        raise InputError(
            folder / MANIFEST, None, "this version of fstmt cannot read the model; train it again"
        ) from None


def _manifest_checksum(manifest: dict[str, Any]) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps([manifest["contents"], manifest["arrays"]]).encode())


def _read_manifest(path: Path) -> dict[str, Any]:
    if not path.is_file():
        reason = f"it has no {MANIFEST}" if path.parent.is_dir() else "there is no such folder"
        raise FstmtError(f"{path.parent} is not an fstmt model: {reason}")
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] > FORMAT:
            raise InputError(path, None, f"model format {manifest['format']} needs a newer version of fstmt")
        if manifest["checksum"] == _manifest_checksum(manifest):
            return manifest
    except (ValueError, KeyError, TypeError):
        pass
    raise _damaged(path)


def _map_array(path: Path) -> Array:
    try:
        # Copy-on-write shares pages like a read-only map, but kernels need not be compiled again for it.
        array = np.asarray(np.load(path, mmap_mode="c", allow_pickle=False))
    except OSError as error:
        raise InputError(path, None, error.strerror or str(error)) from None
    except Exception:  # NumPy's header parser raises many kinds
        raise _damaged(path) from None
    if not array.flags.c_contiguous or not path.stem.endswith(checksum(array)):
        raise _damaged(path)
    page_out(array)  # checking it is no reason to keep it in memory
    return array


def _damaged(path: Path) -> InputError:
    return InputError(path, None, "this file is truncated or has been altered; restore it, or train the model again")


@contextmanager
def _staging_beside(folder: Path) -> Iterator[Path]:
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    staging = folder.with_name(f".{folder.name}.unfinished")
    # A few shared lock files, as one for each folder could never safely be deleted.
    with FileLock(cache_folder() / "locks" / xxhash.xxh32_hexdigest(os.fsencode(folder))[:2]):
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _write_array(durable: bool, path: Path, array: Array) -> None:
    with _new_file(path, durable) as file:
        np.save(file, np.ascontiguousarray(array), allow_pickle=False)


@contextmanager
def _new_file(path: Path, durable: bool) -> Iterator[IO[bytes]]:
    try:
        with path.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
    except OSError as error:
        raise FstmtError(f"could not write {path}: {error.strerror or 'the disk may be full'}") from None
