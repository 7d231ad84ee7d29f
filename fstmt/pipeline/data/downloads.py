"""The files that a recipe names, downloaded if need be and checked against their checksums."""

import hashlib
import logging
import os
import re
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlsplit

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.folders import writable_or_temporary
from fstmt.pipeline.cache_eviction import get_download_folder
from fstmt.pipeline.data.datasets import DataSettings, is_url

_TIMEOUT_SECONDS = 30


def fetch_file(name: str, data: DataSettings) -> Path:
    """The local path of a file that a recipe names, downloaded if it is remote and checked against its SHA-256."""
    checksum = data.checksums.get(name, "").removeprefix("sha256:").lower()
    if is_url(name):
        return _download(name, checksum)
    if data.folder and is_url(data.folder) and not Path(name).is_absolute():
        folder, mark, query = data.folder.partition("?")
        return _download(f"{folder.rstrip('/')}/{quote(name)}{mark}{query}", checksum)
    path = Path(data.folder or "", name)
    if checksum and path.is_file():
        with path.open("rb") as file:
            if (found := hashlib.file_digest(file, "sha256").hexdigest()) != checksum:
                raise InputError(path, None, f"its SHA-256 is {found}, but the recipe's data.checksums has {checksum}")
    return path


def _remove_secrets(url: str) -> str:
    """The URL without its user, password and query."""
    return re.split("[?#]", re.sub("(?<=://)[^/]*@", "", url, count=1))[0]


def _download(url: str, checksum: str) -> Path:
    """The path of a verified copy in the download cache. No message shows the URL's secrets."""
    import pooch
    from requests import HTTPError, RequestException

    shown = _remove_secrets(url)
    if not url.startswith(("http://", "https://")):
        raise FstmtError(f"cannot download {shown}: a URL must begin with https:// or http://")
    if not checksum:
        raise FstmtError(f"{shown} needs its SHA-256 in data.checksums, under the name that the recipe gives it")

    def log_and_download(*arguments: object) -> None:
        logging.getLogger(__name__).info("Downloading %s", shown)
        pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(*arguments)

    # Pooch's messages, and those of Requests, quote the URL with its secrets.
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        # The file keeps the end of its name, as the suffixes tell its format.
        name = re.sub(r"[^\w.-]", "_", PurePosixPath(urlsplit(url).path).name)[-100:]
        name, folder = f"{checksum[:32]}-{name}", get_download_folder()
        folder = folder if os.access(folder / name, os.R_OK) else writable_or_temporary(folder)
        return Path(pooch.retrieve(url, checksum, name, folder, downloader=log_and_download))
    except HTTPError as error:
        problem = f"the server answered {getattr(error.response, 'status_code', 'with an error')}"
    except RequestException as error:
        problem = f"there was no complete answer ({type(error).__name__})"
    except ValueError:
        problem = f"what came does not have the recipe's SHA-256, {checksum}"
    raise FstmtError(f"could not download {shown}: {problem}. --data FOLDER uses a local copy of data.folder")
