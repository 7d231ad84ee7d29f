"""Folders of `.npy` arrays with a JSON manifest: the form of models and of cached training stages."""

import filecmp
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import xxhash

from fstmt.core.arrays import Array
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.invariants import naming_file
from fstmt.core.locks import hold_lock
from fstmt.core.memory_pages import page_out
from fstmt.core.packing import checksum, pack, unpack

FORMAT = 4
MANIFEST = "fstmt.json"
_DURABLE_WRITERS = 8
_ARRAY_FILE = re.compile(r"[\w.]+\.[0-9a-f]{16}\.npy")
_WORKING_FILE = re.compile(r"\..+\.(lock|unfinished)")


class ChangedError(FstmtError):
    """Another process saved into the folder after it was read."""


def check_destination(folder: Path) -> None:
    """Refuse a place that holds anything but an earlier model, or part of one, and one that cannot be written."""
    _check_writable(folder.resolve())
    if folder.is_dir():
        names = [path.name for path in folder.iterdir()]
        if (folder / MANIFEST).is_file() or all(_ARRAY_FILE.fullmatch(n) or _WORKING_FILE.fullmatch(n) for n in names):
            return
    elif not folder.exists() or folder.is_dir():  # a save may just have made it
        return
    raise FstmtError(f"{folder} exists and is not an fstmt model folder; choose another place, or move it away")


def save(value: Any, folder: Path, durable: bool = True, private: bool = False, replacing: str | None = None) -> None:
    """Store `value` so that, whenever the process dies, `folder` holds either its old contents or the new ones.

    Only their owner may read `private` files. `replacing` is the revision that the folder must still hold.
    """
    folder = folder.resolve()
    _check_writable(folder)
    arrays: dict[str, Array] = {}
    manifest = {"format": FORMAT, "contents": pack(value, arrays), "arrays": list(arrays)}
    manifest["checksum"] = _manifest_checksum(manifest)
    with _staging_beside(folder, private) as staging:
        if replacing is not None and read_revision(folder) != replacing:
            raise ChangedError(f"something else saved {folder} in the meantime")
        # Durable writes mostly wait for the disk, so they wait together.
        with ThreadPoolExecutor(_DURABLE_WRITERS if durable else 1) as pool:
            paths = [staging / f"{name}.npy" for name in arrays]
            list(pool.map(partial(_write_array, durable), paths, arrays.values()))
        with _new_file(staging / MANIFEST, durable) as file:
            file.write(json.dumps(manifest, indent=1, ensure_ascii=False).encode())
        if private or (folder / MANIFEST).exists():  # saving again must not show a model to more people
            mode = 0o600 if private else (folder / MANIFEST).stat().st_mode | 0o600
            for path in staging.iterdir():
                path.chmod(mode)
        check_destination(folder)
        if is_dataclass(value):
            _check_same_kind(folder, manifest["contents"])
        if not folder.exists():
            staging.rename(folder)
            return
        # Arrays are named by content, so the old manifest stays true until the moment that it is replaced.
        # Windows can neither replace nor delete a mapped file, so an equal one stays, and a later save clears up.
        for name in (f"{name}.npy" for name in arrays):
            if not ((folder / name).is_file() and filecmp.cmp(staging / name, folder / name, shallow=False)):
                (staging / name).replace(folder / name)
        (staging / MANIFEST).replace(folder / MANIFEST)
        for path in folder.iterdir():
            if _ARRAY_FILE.fullmatch(path.name) and path.stem not in arrays:
                with suppress(PermissionError):
                    path.unlink()


def read_revision(folder: Path) -> str:
    """What tells the folder's present contents from any others. Read it before loading what you will change."""
    return _read_manifest(folder / MANIFEST)["checksum"]


def load(hint: Any, folder: Path, migrate: Callable[[int, Any], Any] = lambda format, contents: contents) -> Any:
    """The stored value of type `hint`, its arrays memory-mapped. Kernels trust them, so every byte is checked.

    `migrate` brings packed contents from an earlier format to this one.
    Loading takes no lock and writes nothing. During a save, it gives the old value or the new one.
    """
    manifest, arrays = _map_folder(folder)
    for name, array in arrays.items():
        if not array.flags.c_contiguous or not name.endswith(checksum(array)):
            raise _damaged(folder / f"{name}.npy")
        page_out(array)  # checking it is no reason to keep it in memory
    try:
        with naming_file(folder):
            return unpack(hint, migrate(manifest["format"], manifest["contents"]), arrays)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        kind = hint.__name__.lower() if isinstance(hint, type) else "value"
        problem = f"this is not a {kind} that this version of fstmt can read; if it is meant to be one, make it again"
        raise InputError(folder, None, problem) from None


def read_array(read: Callable[[], Array]) -> Array:
    """Call one of NumPy's readers, and again if another thread disturbed it.

    NumPy parses headers with `ast`, whose count of its depth is shared by all threads in some releases of CPython.
    """
    while True:
        try:
            return read()
        except SystemError as error:
            if "recursion depth mismatch" not in str(error):
                raise


def _check_writable(folder: Path) -> None:
    home = next(path for path in [_working_folder(folder), *folder.parents] if path.exists())
    for path in (home, folder):
        if path.is_dir() and not os.access(path, os.W_OK):
            raise FstmtError(f"cannot save {folder}, as {path} cannot be written")


def _check_same_kind(folder: Path, record: dict[str, Any]) -> None:
    """Refuse to replace a record that has no field in common with this one, as a grammar has none with a model."""
    try:
        stored = _read_manifest(folder / MANIFEST)["contents"]
    except FstmtError:
        return
    if isinstance(stored, dict) and stored.keys().isdisjoint(record):
        raise FstmtError(f"{folder} holds something of another kind, such as a grammar; choose another place")


def _working_folder(folder: Path) -> Path:
    # Files cannot be renamed into a mount point from outside, and others may have it mounted under another name.
    return folder if os.path.ismount(folder) else folder.parent


def _map_folder(folder: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """A save deletes arrays only after it has replaced the manifest, and an array that is mapped outlasts its file."""
    path = folder / MANIFEST
    while True:
        stamp, manifest = _stamp(path), _read_manifest(path)
        try:
            return manifest, {name: _map_array(folder / f"{name}.npy") for name in manifest["arrays"]}
        except InputError:
            if (_read_manifest(path), _stamp(path)) == (manifest, stamp):
                raise


def _stamp(path: Path) -> tuple[int, int] | None:
    """What changes whenever the file is replaced, even by an equal one."""
    status = path.stat() if path.is_file() else None
    return (status.st_ino, status.st_ctime_ns) if status else None


def _manifest_checksum(manifest: dict[str, Any]) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps([manifest["contents"], manifest["arrays"]]).encode())


def _read_manifest(path: Path) -> dict[str, Any]:
    if not path.is_file():
        reason = (
            "it is neither a folder nor a packed file on disk"
            if path.parent.exists()
            else "there is no such folder or file"
        )
        reason = f"it has no {MANIFEST}" if path.parent.is_dir() else reason
        raise FstmtError(f"{path.parent} is not an fstmt model: {reason}")
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] > FORMAT:
            raise InputError(path, None, f"model format {manifest['format']} needs a newer version of fstmt")
        stays_in_folder = all(_ARRAY_FILE.fullmatch(name + ".npy") for name in manifest["arrays"])
        if stays_in_folder and manifest["checksum"] == _manifest_checksum(manifest):
            return manifest
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise _damaged(path)


def _map_array(path: Path) -> Array:
    if path.exists() and not path.is_file():  # reading a pipe or a device may never end
        raise _damaged(path)
    try:
        # Copy-on-write shares pages like a read-only map, but kernels need not be compiled again for it.
        return np.asarray(read_array(partial(np.load, path, mmap_mode="c", allow_pickle=False)))
    except FileNotFoundError:
        raise InputError(path, None, "this file is missing; restore it, or train the model again") from None
    except OSError as error:
        raise InputError(path, None, error.strerror or str(error)) from None
    except (SystemError, MemoryError):  # these say nothing of the file
        raise
    except Exception:  # NumPy's header parser raises many kinds
        raise _damaged(path) from None


def _damaged(path: Path) -> InputError:
    return InputError(path, None, "this file is truncated or has been altered; restore it, or train the model again")


@contextmanager
def _staging_beside(folder: Path, private: bool) -> Iterator[Path]:
    """An empty folder to write in, under a lock that every saver to `folder` takes, whatever its cache."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    home = _working_folder(folder)
    name = "fstmt" if home == folder else folder.name
    staging = home / f".{name}.unfinished"
    with hold_lock(home / f".{name}.lock"):
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(0o700 if private else 0o777)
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
