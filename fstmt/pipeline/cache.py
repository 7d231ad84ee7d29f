"""Training stages, cached by their inputs and their code, so that a rerun does only what is new."""

import logging
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from fstmt.core.code_fingerprints import code_fingerprint
from fstmt.core.errors import FstmtError
from fstmt.core.folders import stage_folder, writable_or_temporary
from fstmt.core.memory_pages import page_out
from fstmt.core.packing import arrays_in, fingerprint
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.storage import load, save

Result = TypeVar("Result")
Progress = Callable[[str, float], None]  # is told a stage's title, and the fraction of it that is done

_LARGE_BYTES = 64 << 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Timing:
    stage: str
    seconds: float
    cached: bool
    peak_megabytes: int | None  # the most memory that the process had held by the stage's end


class Stages:
    """Runs stages, and keeps a record of them."""

    def __init__(self, progress: Progress | None = None, workers: Workers = ONE_THREAD) -> None:
        self.workers, self.together = workers, workers.together
        self.progress = progress or (lambda title, done: None)
        self.folder = stage_folder()
        self._writable_folder = writable_or_temporary(self.folder)
        self.timings: list[Timing] = []
        self._results: dict[str, Any] = {}

    def run(self, title: str, function: Callable[..., Result], *inputs: Any, **immaterial: Any) -> Result:
        """`function(*inputs, **immaterial)`. The keyword arguments, such as workers, must not affect its result."""
        key = fingerprint([code_fingerprint(function.__module__), function.__qualname__, inputs])
        name, kind = f"{function.__name__}-{key}", get_type_hints(function)["return"]
        if key not in self._results:
            started, entry = self._begin(title), self._writable_folder / name
            existed = entry.exists()
            if not (cached := self._recall(key, kind, name)):
                if existed:  # it is damaged, perhaps so badly that `save` would not know it for its own
                    shutil.rmtree(entry, ignore_errors=True)
                self._results[key] = self._kept(function(*inputs, **immaterial), kind, entry)
            page_out(*(array for array in arrays_in(inputs) if array.nbytes > _LARGE_BYTES))
            self._end(title, started, cached)
        return self._results[key]

    def share(self, title: str, function: Callable[..., Result], *inputs: Any, **immaterial: Any) -> Result:
        """`run`, for a function that shares its work among the workers."""
        return self.run(title, function, *inputs, workers=self.workers, **immaterial)

    def forget(self) -> None:
        """Free the memory of the results so far. They are still on disk."""
        self._results.clear()

    @contextmanager
    def timed(self, title: str) -> Iterator[None]:
        """Record work that is not cached."""
        started = self._begin(title)
        yield
        self._end(title, started, cached=False)

    def _begin(self, title: str) -> float:
        self.progress(title, 0)
        return time.perf_counter()

    def _end(self, title: str, started: float, cached: bool) -> None:
        self.progress(title, 1)
        self.timings.append(Timing(title, time.perf_counter() - started, cached, _peak_megabytes()))

    def _recall(self, key: str, kind: Any, name: str) -> bool:
        """Load a stored result, if there is a sound one. A read-only cache serves too."""
        for folder in dict.fromkeys([self.folder, self._writable_folder]):
            with suppress(FstmtError, OSError):
                self._results[key] = load(kind, folder / name)
                os.utime(folder / name)
            if key in self._results:
                return True
        return False

    def _kept(self, result: Any, kind: Any, entry: Path) -> Any:
        """The result, stored. A large one is mapped from its files, so that it takes memory only while it is in use."""
        try:
            save(result, entry, durable=False, private=True)  # stages hold the user's text
            return load(kind, entry) if any(array.nbytes > _LARGE_BYTES for array in arrays_in(result)) else result
        except (FstmtError, OSError) as error:
            log.warning("%s; training goes on, but a rerun will have to repeat this stage", error)
            return result


def _peak_megabytes() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) // 10**6
