"""Listing and evicting cache entries. Only files with the names that fstmt gives are ever touched."""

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


class CacheEntry(NamedTuple):
    """One cached stage result, download or folder of compiled kernels."""

    path: Path
    last_used: float  # in seconds since the epoch

    def measure_bytes(self) -> int:
        """The size of its files."""
        with suppress(OSError):  # another run may have deleted it
            return sum(file.stat().st_size for file in [self.path, *self.path.rglob("*")] if file.is_file())
        return 0

    def delete(self) -> None:
        """Delete it, as far as permissions allow."""
        if self.path.is_dir():
            shutil.rmtree(self.path, ignore_errors=True)
        else:
            with suppress(OSError):
                self.path.unlink()


def get_download_folder() -> Path:
    """Where downloads are kept: FSTMT_DOWNLOADS, or else a folder in the cache."""
    return Path(os.environ.get("FSTMT_DOWNLOADS") or cache_folder() / "downloads")


def get_kernel_folder() -> Path:
    """Where compiled kernels are kept."""
    return cache_folder() / "kernels"


def list_stages() -> list[CacheEntry]:
    """The cached stage results, unfinished ones included."""
    return _list_entries(stage_folder(), r"\.?\w+-[0-9a-f]{32}(\.unfinished)?")


def list_downloads() -> list[CacheEntry]:
    """The downloaded files."""
    return _list_entries(get_download_folder(), r"[0-9a-f]{32}-.*")


def list_kernels() -> list[CacheEntry]:
    """The folders of compiled kernels, of any version."""
    return _list_entries(get_kernel_folder(), r"[0-9a-f]{16}(-checked)?")


def select_outdated(compiled: list[CacheEntry]) -> list[CacheEntry]:
    """The kernels that were compiled from code other than this installation's."""
    current = set(map(code_fingerprint, list_modules())) if compiled else set()
    return [entry for entry in compiled if entry.path.name.removesuffix("-checked") not in current]


def evict_old_entries() -> None:
    """Delete the least recently used stages beyond MAX_STAGE_BYTES, and outdated kernels older than KERNEL_DAYS."""
    total = 0
    for entry in list_stages():
        total += entry.measure_bytes()
        if total > MAX_STAGE_BYTES:
            entry.delete()
    old = [entry for entry in list_kernels() if entry.last_used < time.time() - KERNEL_DAYS * 24 * 3600]
    for entry in select_outdated(old):
        entry.delete()
    for entry in old:
        with suppress(OSError):  # those that are left are current, and need not be checked again for a while
            os.utime(entry.path)


def _list_entries(folder: Path, pattern: str) -> list[CacheEntry]:
    """The entries of a folder whose names match a pattern, the most recently used first."""
    found = []
    with suppress(OSError):  # the folder may be missing, or another user's
        for path in folder.iterdir():
            if re.fullmatch(pattern, path.name):
                with suppress(FileNotFoundError):
                    found.append(CacheEntry(path, path.stat().st_mtime))
    return sorted(found, key=lambda entry: -entry.last_used)
