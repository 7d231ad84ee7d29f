"""Sharing work among threads or a cluster. Work is cut up without regard to either, so results never vary."""

import os
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from numbers import Integral
from queue import SimpleQueue
from threading import Semaphore, Thread
from typing import TYPE_CHECKING, Any, TypeVar

from fstmt.core.errors import FstmtError

if TYPE_CHECKING:
    from fstmt.core.cluster import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")
Awaited = Callable[[], Result]  # waits for a result

_TASKS_PER_THREAD = 16


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """So many threads (None: all cores), and perhaps a cluster.

    Calls may nest: a thread that waits for others lends them its core, so `threads` are at work and no more.
    """

    def __init__(self, threads: int | None = None, cluster: "Cluster | None" = None) -> None:
        if threads is not None and not (isinstance(threads, Integral) and threads >= 0):
            raise FstmtError(f"threads must be a whole number, or None for all cores, not {threads!r}")
        self.threads, self.cluster = threads or available_threads(), cluster
        self._cores = Semaphore(self.threads - 1)  # the caller has the other
        self._failure: BaseException | None = None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`map`, on the cluster if there is one. The function and the items must be picklable, and stay unchanged."""
        if self.cluster is None:
            return self.map_here(function, items)
        threads, remaining = self.cluster.threads, iter(items)
        # A task has a price, so many small shards travel together.
        size = len(items) // (_TASKS_PER_THREAD * threads) + 1 if isinstance(items, Sized) else 1
        batches = iter(lambda: list(islice(remaining, size)), [])
        return chain.from_iterable(self._in_order(self.cluster.submitter(function), batches, 2 * threads))

    def map_here(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`map` on this machine's threads, never far ahead of its consumer."""
        return self._on_threads(function, items, 4 * self.threads)

    def together(self, *jobs: Callable[[], Any]) -> list[Any]:
        """The results of jobs that do not need each other. They begin in the order given, until one fails."""
        if self.threads == 1:
            return [job() for job in jobs]

        def run(job: Callable[[], Any]) -> Any:
            with self._watched():
                return job()

        return list(self._on_threads(run, jobs, len(jobs)))

    def _on_threads(self, function: Callable[[Item], Result], items: Iterable[Item], ahead: int) -> Iterator[Result]:
        if self.threads == 1:
            yield from map(function, items)
            return

        def work(item: Item) -> Result:
            with self._cores:
                return function(item)

        pool = ThreadPoolExecutor(self.threads)
        try:
            yield from self._in_order(lambda item: pool.submit(work, item).result, items, ahead)
        finally:
            with self.idle():
                # A thread that waits for a cluster may wait for ever, unless the connection is closed first.
                pool.shutdown(wait=not (self._failure and self.cluster), cancel_futures=True)

    def _in_order(self, submit: Callable[[Item], Awaited], items: Iterable[Item], ahead: int) -> Iterator[Any]:
        pending: SimpleQueue[Awaited | BaseException | None] = SimpleQueue()
        room, finished = Semaphore(max(ahead, 1)), False

        # Items are fetched on a thread of their own, so that no result is held back by input that has yet to arrive.
        def submit_all() -> None:
            try:
                for item in items:
                    room.acquire()
                    if finished:
                        return
                    pending.put(submit(item))
                pending.put(None)
            except BaseException as error:
                pending.put(error)

        Thread(target=submit_all, daemon=True).start()
        try:
            while True:
                with self._watched(), self.idle():
                    if (outcome := pending.get()) is None:
                        return
                    if isinstance(outcome, BaseException):
                        raise outcome
                    result = outcome()
                room.release()
                yield result
        finally:
            finished = True
            room.release()

    @contextmanager
    def _watched(self) -> Iterator[None]:
        """After one thread has failed, or been interrupted, the others fail alike at their next step."""
        if self._failure:
            raise self._failure
        try:
            yield
        except BaseException as error:
            self._failure = self._failure or error
            raise

    @contextmanager
    def idle(self) -> Iterator[None]:
        """Lend this thread's core to others while it waits."""
        self._cores.release()
        try:
            yield
        finally:
            self._cores.acquire()


ONE_THREAD = Workers(1)


@contextmanager
def working(threads: int | None, cluster: str | None = None) -> Iterator[Workers]:
    """Workers for the length of a `with` block. `cluster` is the address of a Dask scheduler."""
    if cluster is None:
        yield Workers(threads)
        return
    from fstmt.core.cluster import connected

    with connected(cluster) as connection:
        yield Workers(threads, connection)
