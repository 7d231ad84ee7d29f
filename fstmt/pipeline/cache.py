"""Training stages, cached by their inputs and their code, so that a rerun does only what is new."""

import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_type_hints

from fstmt.core.errors import FstmtError
from fstmt.core.packing import fingerprint
from fstmt.core.places import stage_folder
from fstmt.core.sources import code_fingerprint
from fstmt.core.storage import load, save

Result = TypeVar("Result")
Progress = Callable[[str, float], None]  # is told a stage's title, and the fraction of it that is done
MAX_BYTES = 10 << 30

log = logging.getLogger(__name__)


class Timing(NamedTuple):
    stage: str
    seconds: float
    cached: bool


class Stages:
    """Runs stages, and keeps a record of them."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.progress = progress or (lambda title, done: None)
        self.folder = stage_folder()
        # Stages hold the user's text, so only the user may read them.
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.timings: list[Timing] = []
        self._results: dict[str, Any] = {}

    def run(self, title: str, function: Callable[..., Result], *inputs: Any, **immaterial: Any) -> Result:
        """`function(*inputs, **immaterial)`. The keyword arguments, such as threads, must not affect its result."""
        key = fingerprint([code_fingerprint(function.__module__), function.__qualname__, inputs])
        entry = self.folder / f"{function.__name__}-{key}"
        if key not in self._results:
            with self.timed(title, cached=entry.exists()):
                try:
                    self._results[key] = load(get_type_hints(function)["return"], entry)
                    os.utime(entry)
                except (FstmtError, OSError):
                    self._results[key] = function(*inputs, **immaterial)
                    self._keep(self._results[key], entry)
        return self._results[key]

    @contextmanager
    def timed(self, title: str, cached: bool = False) -> Iterator[None]:
        started = time.perf_counter()
        self.progress(title, 0)
        yield
        self.progress(title, 1)
        self.timings.append(Timing(title, time.perf_counter() - started, cached))

    def _keep(self, result: Any, entry: Path) -> None:
        try:
            save(result, entry, durable=False)
        except (FstmtError, OSError) as error:
            log.warning("%s; training goes on, but a rerun will have to repeat this stage", error)

    def evict(self) -> None:
        """Delete the stages that have gone unused for longest, down to MAX_BYTES."""
        total = 0
        with suppress(FileNotFoundError):  # another run is evicting
            for entry in sorted(self.folder.iterdir(), key=lambda path: -path.stat().st_mtime):
                total += sum(file.stat().st_size for file in entry.iterdir())
                if total > MAX_BYTES:
                    shutil.rmtree(entry, ignore_errors=True)
