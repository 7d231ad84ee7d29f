"""What the routes share: the models, the threads that translate, and the files that wait to be fetched."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated

from fastapi import Depends, Request

from fstmt.cascade.results import Options, Result
from fstmt.core.parallel import available_threads
from fstmt.server.batching import MAX_BATCH_WORK, Batcher
from fstmt.server.downloads import Downloads
from fstmt.server.errors import refuse_as_too_large
from fstmt.server.long_jobs import LongJobs
from fstmt.server.models import Models
from fstmt.server.settings import MAX_LINES, MAX_WORK, Settings
from fstmt.server.workers import WorkerPool
from fstmt.system.system import System

_WATCH_SECONDS = 0.5


class Service:
    """The state of one server."""

    def __init__(self, models: Models, settings: Settings) -> None:
        threads = settings.threads or available_threads()
        self.models, self.settings = models, settings
        self._workers = WorkerPool(models, threads if threads > 1 else 0)
        self.long_jobs, self.downloads, self._batcher = LongJobs(threads), Downloads(), Batcher(self._workers)

    def run(self, system: System, texts: Sequence[str], options: Options) -> Awaitable[list[Result]]:
        """The texts' results. Short texts share a call with other requests'."""
        work = measure_work(texts, options.nbest)
        if work <= MAX_BATCH_WORK:
            return self._batcher.submit(system, texts, options, work)
        return self.long_jobs.run(partial(system.run, texts, options, threads=1))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Watch the models for the length of the block, and then let the threads finish."""
        watcher = asyncio.create_task(self._watch_models())
        self._workers.grow()
        yield
        watcher.cancel()
        self._workers.close()
        self._batcher.close()
        self.long_jobs.close()

    async def _watch_models(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            for model in self.models.all:
                await asyncio.to_thread(model.refresh)
            self._workers.retire_outdated()


def measure_work(texts: Sequence[str], nbest: int) -> int:
    """The texts' characters times their translations. Too much of that, or too many lines, is refused."""
    joined = "\n".join(texts)
    if joined.count("\n") >= MAX_LINES + joined.endswith("\n"):
        raise refuse_as_too_large("lines", MAX_LINES)
    if len(joined) * nbest > MAX_WORK:
        raise refuse_as_too_large("characters times translations of each text", MAX_WORK)
    return len(joined) * nbest


async def _get_service(request: Request) -> Service:
    return request.app.state.service


TheService = Annotated[Service, Depends(_get_service)]
