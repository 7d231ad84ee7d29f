"""Translating the requests that arrive together in one call, as a call costs as much as a dozen sentences."""

import asyncio
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

from fstmt.cascade.results import Options, Result
from fstmt.server.workers import Worker, WorkerPool
from fstmt.system.system import System

MAX_BATCH_WORK = 30_000  # characters times translations: a few hundred sentences
_WORTH_A_CORE = 3000  # less than this is done sooner by waiting for the batch that is running
_CROWD = 8  # so many jobs at once are a load that workers help with
_QUIET_TURNS = 2  # of the event loop: one reads a request, and the next queues it


class _Job(NamedTuple):
    system: System
    options: Options
    texts: Sequence[str]
    work: int
    answer: asyncio.Future[list[Result]]


class Batcher:
    """A queue of short texts. It never waits on a clock, so a request that comes alone is translated at once."""

    def __init__(self, workers: WorkerPool) -> None:
        self._workers, self._thread = workers, ThreadPoolExecutor(1)
        self._waiting: list[_Job] = []
        self._running: set[asyncio.Task[None]] = set()
        self._is_gathering = False

    def submit(self, system: System, texts: Sequence[str], options: Options, work: int) -> asyncio.Future[list[Result]]:
        """The future results of the texts. If it is cancelled in time, they are not translated."""
        job = _Job(system, options, texts, work, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        if not self._is_gathering:
            self._is_gathering = True
            self._gather(0, 0)
        return job.answer

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _gather(self, seen: int, quiet_turns: int) -> None:
        """Let the event loop read requests until no more come."""
        quiet_turns = quiet_turns + 1 if len(self._waiting) <= seen else 0
        if quiet_turns < _QUIET_TURNS:
            asyncio.get_running_loop().call_soon(self._gather, len(self._waiting), quiet_turns)
            return
        self._is_gathering = False
        # Clients that were all answered at once ask again at once, and the server and its worker would take turns
        # to be idle. In two halves, one is translated while the other is answered.
        is_crowd = self._workers and not self._running and len(self._waiting) >= _CROWD
        self._start_batches(len(self._waiting) // 2 if is_crowd else None)

    def _start_batches(self, most_jobs: int | None = None) -> None:
        self._waiting = [job for job in self._waiting if not job.answer.done()]
        if not self._workers and len(self._waiting) >= _CROWD:
            self._workers.grow()
        while self._waiting and (not self._running or sum(job.work for job in self._waiting) >= _WORTH_A_CORE):
            first = self._waiting[0]
            if not (worker := self._workers.take(first.system)) and self._running:
                self._workers.grow()
                return
            jobs = self._take_batch(most_jobs or len(self._waiting))
            if worker:
                worker.send_batch(first.system, _list_texts(jobs), first.options)
            self._running.add(asyncio.create_task(self._finish_batch(jobs, worker)))

    def _take_batch(self, most_jobs: int) -> list[_Job]:
        """The oldest job, and those for the same system and options that fit in with it."""
        first, taken, left, work = self._waiting[0], list[_Job](), [], 0
        for job in self._waiting:
            fits = work < MAX_BATCH_WORK and len(taken) < most_jobs
            if fits and (job.system, job.options) == (first.system, first.options):
                taken.append(job)
                work += job.work
            else:
                left.append(job)
        self._waiting = left
        return taken

    async def _finish_batch(self, jobs: list[_Job], worker: Worker | None) -> None:
        results = worker and await worker.receive()
        if worker:
            self._workers.give_back(worker)
        if results:
            outcomes = _share_out(results, jobs)
        else:
            outcomes = await asyncio.get_running_loop().run_in_executor(self._thread, _translate_here, jobs)
        self._running.discard(asyncio.current_task())
        self._start_batches()
        for job, outcome in zip(jobs, outcomes, strict=True):
            if job.answer.done():
                continue
            if isinstance(outcome, Exception):
                job.answer.set_exception(outcome)
            else:
                job.answer.set_result(outcome)


def _list_texts(jobs: list[_Job]) -> list[str]:
    return [text for job in jobs for text in job.texts]


def _share_out(results: Iterable[Result], jobs: list[_Job]) -> list[list[Result] | Exception]:
    rest = iter(results)
    return [list(islice(rest, len(job.texts))) for job in jobs]


def _translate_here(jobs: list[_Job]) -> list[list[Result] | Exception]:
    """Each job's results, or its error. One job's bad input does not fail the others."""
    try:
        return _share_out(jobs[0].system.run(_list_texts(jobs), jobs[0].options, threads=1), jobs)
    except Exception as error:
        return [error] if len(jobs) == 1 else [outcome for job in jobs for outcome in _translate_here([job])]
