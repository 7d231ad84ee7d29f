"""What is in the cache, and keeping it small. Only files with the names that fstmt gives are ever touched."""

import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fstmt.core.code_fingerprints import code_fingerprint, list_modules
from fstmt.core.folders import cache_folder, stage_folder

MAX_STAGE_BYTES = 10 << 30
KERNEL_DAYS = 14  # another installation may share the cache, so kernels that this one cannot use get some time


class Entry(NamedTuple):
    path: Path
    used: float  # when, in seconds since the epoch

    def size(self) -> int:
        with suppress(OSError):  # another run may have deleted it
            return sum(file.stat().st_size for file in [self.path, *self.path.rglob("*")] if file.is_file())
        return 0

    def delete(self) -> None:
        if self.path.is_dir():
            shutil.rmtree(self.path, ignore_errors=True)
        else:
            with suppress(OSError):
                self.path.unlink()


def download_folder() -> Path:
    return Path(os.environ.get("FSTMT_DOWNLOADS") or cache_folder() / "downloads")


def kernel_folder() -> Path:
    return cache_folder() / "kernels"


def stages() -> list[Entry]:
    return _entries(stage_folder(), r"\.?\w+-[0-9a-f]{32}(\.unfinished)?")


def downloads() -> list[Entry]:
    return _entries(download_folder(), r"[0-9a-f]{32}-.*")


def kernels() -> list[Entry]:
    return _entries(kernel_folder(), r"[0-9a-f]{16}(-checked)?")


def outdated(compiled: list[Entry]) -> list[Entry]:
    """The kernels that were compiled from code other than this installation's."""
    current = set(map(code_fingerprint, list_modules())) if compiled else set()
    return [entry for entry in compiled if entry.path.name.removesuffix("-checked") not in current]


def evict() -> None:
    """Delete the stages that have gone unused for longest, down to MAX_STAGE_BYTES, and old outdated kernels."""
    total = 0
    for entry in stages():
        total += entry.size()
        if total > MAX_STAGE_BYTES:
            entry.delete()
    old = [entry for entry in kernels() if entry.used < time.time() - KERNEL_DAYS * 24 * 3600]
    useless = outdated(old)
    for entry in old:
        with suppress(OSError):
            entry.delete() if entry in useless else os.utime(entry.path)


def _entries(folder: Path, pattern: str) -> list[Entry]:
    """The most recently used come first."""
    found = []
    with suppress(OSError):  # the folder may be missing, or another user's
        for path in folder.iterdir():
            if re.fullmatch(pattern, path.name):
                with suppress(FileNotFoundError):
                    found.append(Entry(path, path.stat().st_mtime))
    return sorted(found, key=lambda entry: -entry.used)
