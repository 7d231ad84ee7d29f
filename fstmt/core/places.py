"""Where fstmt keeps things."""

import os
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parent.parent


def cache_folder() -> Path:
    return Path(os.environ.get("FSTMT_CACHE") or user_cache_path("fstmt"))


def stage_folder() -> Path:
    return Path(os.environ.get("FSTMT_STAGES") or cache_folder() / "stages")


def bundled(folder: str) -> Path:
    """A folder of shipped files: inside the package in a wheel, beside it in a checkout."""
    return PACKAGE / folder if (PACKAGE / folder).is_dir() else PACKAGE.parent / folder
