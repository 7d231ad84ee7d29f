"""Training stages, cached by their inputs and their code, so that a rerun does only what is new."""

import logging
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from fstmt.core.code_fingerprints import code_fingerprint
from fstmt.core.errors import FstmtError
from fstmt.core.folders import stage_folder, writable_or_temporary
from fstmt.core.memory_pages import page_out
from fstmt.core.packing import arrays_in, fingerprint
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.stage_graph import Stage
from fstmt.core.storage import load, save
from fstmt.pipeline.scheduler import run_graph

Result = TypeVar("Result")
Progress = Callable[[str, float], None]  # called with a stage's title and the fraction of it that is done

_LARGE_BYTES = 64 << 20

log = logging.getLogger(__name__)


@dataclass
class Timing:
    """The time and memory that one stage took."""

    stage: str
    seconds: float
    cached: bool
    peak_megabytes: int | None  # the most memory that the process had held by the stage's end


class StageRunner:
    """Runs stages or loads their results from the cache, reports their progress, and records their timings."""

    def __init__(self, progress: Progress | None = None, workers: Workers = ONE_THREAD) -> None:
        self.workers, self.progress = workers, progress or (lambda title, done: None)
        self.folder = stage_folder()
        self._writable_folder = writable_or_temporary(self.folder)
        self.timings: list[Timing] = []
        self._results: dict[str, Any] = {}

    def run(self, stage: Stage) -> Any:
        """The result of a stage. The stages that it needs run first, side by side where they can."""
        return run_graph(stage, self._run_stage, self.workers)

    def _run_stage(self, stage: Stage, inputs: list[Any]) -> Any:
        """Call a stage's function on the results of the stages that it needs."""
        if stage.is_resumable:
            return self._call_resumable(stage, inputs)
        if stage.is_cached:
            workers = {"workers": self.workers} if stage.takes_workers else {}
            return self.call_cached(stage.title, stage.function, inputs, (), **workers)
        with self.time_stage(stage.title) if stage.title else nullcontext():
            return stage.function(*inputs)

    def _call_resumable(self, stage: Stage, inputs: list[Any]) -> Any:
        """Call a stage whose checkpoint stays in the cache if it is interrupted."""
        checkpoint = self._writable_folder / f"checkpoint-{_compute_key(stage.function, inputs)}"

        def progress(done: float) -> None:
            self.workers.together()  # with no jobs, this only raises another thread's error or interrupt
            self.progress(stage.title, done)

        result = self.call_cached(stage.title, stage.function, inputs, progress=progress, checkpoint=checkpoint)
        shutil.rmtree(checkpoint, ignore_errors=True)
        return result

    def call_cached(
        self,
        title: str,
        function: Callable[..., Result],
        inputs: Sequence[Any],
        modules: Sequence[str] = (),
        **extras: Any,
    ) -> Result:
        """`function(*inputs, **extras)`, or its stored result. The extras, such as workers, must not affect the result.

        The key covers the inputs, the function's module with its imports, and any other `modules` whose code it runs.
        """
        key = _compute_key(function, inputs, modules)
        name, kind = f"{function.__name__}-{key}", get_type_hints(function)["return"]
        if key not in self._results:
            with self.time_stage(title) as timing:
                entry = self._writable_folder / name
                existed, timing.cached = entry.exists(), self._load_result(key, kind, name)
                if not timing.cached:
                    if existed:  # it is damaged, perhaps so badly that `save` would refuse to replace it
                        shutil.rmtree(entry, ignore_errors=True)
                    self._results[key] = self._store_result(function(*inputs, **extras), kind, entry)
                page_out(*(array for array in arrays_in(tuple(inputs)) if array.nbytes > _LARGE_BYTES))
        return self._results[key]

    def release_results(self) -> None:
        """Free the memory of the results so far. They are still on disk."""
        self._results.clear()

    @contextmanager
    def time_stage(self, title: str) -> Iterator[Timing]:
        """Report a `with` block as a stage, and record its Timing, which the block may mark as cached."""
        self.progress(title, 0)
        started, timing = time.perf_counter(), Timing(title, 0.0, False, None)
        yield timing
        self.progress(title, 1)
        timing.seconds, timing.peak_megabytes = time.perf_counter() - started, _measure_peak_megabytes()
        self.timings.append(timing)

    def _load_result(self, key: str, kind: Any, name: str) -> bool:
        """Load a stored result into memory, and return whether an undamaged one was found. A read-only cache serves."""
        for folder in dict.fromkeys([self.folder, self._writable_folder]):
            with suppress(FstmtError, OSError):
                self._results[key] = load(kind, folder / name)
                os.utime(folder / name)  # eviction goes by this time
            if key in self._results:
                return True
        return False

    def _store_result(self, result: Any, kind: Any, entry: Path) -> Any:
        """Save a result and return it. A large one is mapped from its files, to take memory only while in use."""
        try:
            save(result, entry, durable=False, private=True)  # stages hold the user's text
            return load(kind, entry) if sum(array.nbytes for array in arrays_in(result)) > _LARGE_BYTES else result
        except (FstmtError, OSError) as error:
            log.warning("%s; training goes on, but a rerun will have to repeat this stage", error)
            return result


def _compute_key(function: Callable[..., Any], inputs: Sequence[Any], modules: Sequence[str] = ()) -> str:
    code = list(map(code_fingerprint, [function.__module__, *modules]))
    return fingerprint([*code, function.__qualname__, tuple(inputs)])


def _measure_peak_megabytes() -> int | None:
    """The process's peak resident memory so far, or None on Windows."""
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) // 10**6
