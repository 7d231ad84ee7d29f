"""A lock between processes that leaves no file behind."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_POLL_SECONDS = 0.02


@contextmanager
def hold_lock(path: Path, seconds: float | None = None) -> Iterator[None]:
    """Wait for an exclusive lock on `path`, or raise TimeoutError after `seconds`. It is freed if the process dies."""
    if sys.platform == "win32":
        from filelock import FileLock

        with FileLock(path, timeout=-1 if seconds is None else seconds):
            yield
        return
    import fcntl

    deadline = time.monotonic() + (seconds or 0)
    # The holder deletes the file before it lets go, so whoever then gets the lock on that file must start again.
    while True:
        with open(path, "rb", opener=_open_or_create) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if seconds is None else fcntl.LOCK_NB))
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"{path} is locked") from None
                time.sleep(_POLL_SECONDS)
                continue
            if _is_same_file(path, file.fileno()):
                try:
                    yield
                finally:
                    with suppress(OSError):
                        path.unlink()
                return


def _open_or_create(path: str, flags: int) -> int:
    """An opener for `open` that creates a missing file and follows no symbolic link."""
    flags |= os.O_CREAT | os.O_NOFOLLOW
    try:
        return os.open(path, flags | os.O_RDWR, 0o666)  # NFS locks only what is open for writing
    except PermissionError:  # another user's file
        return os.open(path, flags, 0o666)


def _is_same_file(path: Path, descriptor: int) -> bool:
    """Whether `path` still leads to the open file, which another process may have deleted or replaced."""
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False
