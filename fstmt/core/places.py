"""Where fstmt keeps things."""

import logging
import os
import stat
import tempfile
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parent.parent


def cache_folder() -> Path:
    return Path(os.environ.get("FSTMT_CACHE") or user_cache_path("fstmt"))


def stage_folder() -> Path:
    return Path(os.environ.get("FSTMT_STAGES") or cache_folder() / "stages")


def is_writable(folder: Path, mode: int = 0o777) -> bool:
    """Whether files can be made in the folder, which is created with `mode` if it is missing."""
    try:
        folder.mkdir(mode, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def spare_cache_folder() -> Path | None:
    """A lasting, private folder among the temporary files, for what a read-only cache lacks. Not for users' text."""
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
    return folder if is_writable(folder, 0o700) else Path(_stand_in_for(folder).name)


@cache
def _stand_in_for(folder: Path) -> "tempfile.TemporaryDirectory[str]":
    logging.getLogger(__name__).info("%s cannot be written; what this run adds to it will not be kept.", folder)
    return tempfile.TemporaryDirectory(prefix="fstmt-", ignore_cleanup_errors=True)


def bundled(folder: str) -> Path:
    """A folder of shipped files: inside the package in a wheel, beside it in a checkout."""
    return PACKAGE / folder if (PACKAGE / folder).is_dir() else PACKAGE.parent / folder
