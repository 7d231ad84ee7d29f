"""The folders that fstmt uses: its caches, their fallbacks, and its bundled files."""

import logging
import os
import stat
import tempfile
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE_FOLDER = Path(__file__).resolve().parent.parent


def cache_folder() -> Path:
    """The root of all caches: FSTMT_CACHE, or else the user's cache folder."""
    return Path(os.environ.get("FSTMT_CACHE") or user_cache_path("fstmt"))


def stage_folder() -> Path:
    """Where the results of training stages are cached: FSTMT_STAGES, or else a folder in the cache."""
    return Path(os.environ.get("FSTMT_STAGES") or cache_folder() / "stages")


def is_writable(folder: Path, mode: int = 0o777) -> bool:
    """Whether files can be made in the folder, which is created with `mode` if it is missing."""
    try:
        folder.mkdir(mode, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def fallback_cache_folder() -> Path | None:
    """A private folder among the temporary files, for what a read-only cache lacks; None if it cannot be had.

    It outlives the process, so users' text must not go there.
    """
    try:
        if not hasattr(os, "geteuid"):  # on Windows, each user has a temporary folder
            return Path(tempfile.gettempdir(), "fstmt")
        folder = Path(tempfile.gettempdir(), f"fstmt-{os.geteuid()}")
        folder.mkdir(0o700, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return None
    # Anyone could have made a folder of that name, and kernels are code.
    is_private = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077
    return folder if is_private else None


def writable_or_temporary(folder: Path) -> Path:
    """The folder, or if it cannot be written, a private one that is deleted when the process ends."""
    return folder if is_writable(folder, 0o700) else Path(_make_temporary_substitute(folder).name)


@cache
def _make_temporary_substitute(folder: Path) -> "tempfile.TemporaryDirectory[str]":
    """One temporary folder per process for each folder that cannot be written."""
    logging.getLogger(__name__).info("%s cannot be written; what this run adds to it will not be kept.", folder)
    return tempfile.TemporaryDirectory(prefix="fstmt-", ignore_cleanup_errors=True)


def bundled_folder(folder: str) -> Path:
    """A folder of shipped files: inside the package in a wheel, beside it in a checkout."""
    return PACKAGE_FOLDER / folder if (PACKAGE_FOLDER / folder).is_dir() else PACKAGE_FOLDER.parent / folder
