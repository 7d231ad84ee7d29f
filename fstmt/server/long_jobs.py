"""Work that is not batched: documents, speech, constraints and explanations. Its own threads keep the queue moving."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import TypeVar

Outcome = TypeVar("Outcome")

_MIN_THREADS = 4  # so that one document does not hold up all else on a small machine
_MAX_WARNINGS = 100


@dataclass
class _Job:
    is_abandoned: bool = False
    warnings: list[str] = field(default_factory=list)


_current_job: ContextVar[_Job | None] = ContextVar("current_job", default=None)


class LongJobs:
    """Runs functions on threads. A thread cannot be killed, so a function stops at its next `stop_if_abandoned`."""

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(max(threads, _MIN_THREADS))

    async def run(self, function: Callable[[], Outcome]) -> Outcome:
        context, job = copy_context(), _Job()
        context.run(_current_job.set, job)
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, context.run, function)
        finally:
            job.is_abandoned = True

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def stop_if_abandoned() -> None:
    """End this thread's job if its request has timed out."""
    if (job := _current_job.get()) and job.is_abandoned:
        raise CancelledError


def list_warnings() -> list[str]:
    """What this thread's job has logged."""
    return job.warnings if (job := _current_job.get()) else []


class WarningCollector(logging.Handler):
    """Keeps the library's warnings for the client whose text they quote, and so out of the server's log."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING and len(warnings := list_warnings()) < _MAX_WARNINGS:
            warnings.append(record.getMessage())
