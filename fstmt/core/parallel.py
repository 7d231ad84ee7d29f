"""Parallel maps on threads or a Dask cluster. Results come in order, and never depend on the number of workers."""

import os
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from numbers import Integral
from queue import SimpleQueue
from threading import Semaphore, Thread
from typing import TYPE_CHECKING, Any, TypeVar

from fstmt.core.compile_ahead import allow_cores
from fstmt.core.errors import FstmtError

if TYPE_CHECKING:
    from fstmt.core.dask_cluster import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")
ResultGetter = Callable[[], Result]  # waits for a result

_TASKS_PER_THREAD = 16


def available_threads() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Runs work on `threads` threads (None or 0: all cores), and optionally on a cluster.

    Calls may nest: a thread that waits for others gives up its core, so no more than `threads` are ever at work.
    """

    def __init__(self, threads: int | None = None, cluster: "Cluster | None" = None) -> None:
        if threads is not None and not (isinstance(threads, Integral) and threads >= 0):
            raise FstmtError(f"threads must be a whole number, or None for all cores, not {threads!r}")
        self.threads, self.cluster = threads or available_threads(), cluster
        self._cores = Semaphore(self.threads - 1)  # the calling thread holds the remaining one
        self._failure: BaseException | None = None
        allow_cores(self.threads)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`map`, on the cluster if there is one. The function and the items must be picklable, and stay unchanged."""
        if self.cluster is None:
            return self.map_here(function, items)
        threads, remaining = self.cluster.threads, iter(items)
        # Each Dask task has an overhead, so small items are sent in batches.
        size = len(items) // (_TASKS_PER_THREAD * threads) + 1 if isinstance(items, Sized) else 1
        batches = iter(lambda: list(islice(remaining, size)), [])
        return chain.from_iterable(self._submit_in_order(self.cluster.make_submitter(function), batches, 2 * threads))

    def map_here(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`map` on this machine's threads, in order, with a bounded number of items in flight."""
        return self._map_on_threads(function, items, 4 * self.threads)

    def together(self, *jobs: Callable[[], Any]) -> list[Any]:
        """Run independent jobs concurrently and return their results. They start in order, until one fails."""
        if self.threads == 1:
            return [job() for job in jobs]

        def run(job: Callable[[], Any]) -> Any:
            with self._share_failure():
                return job()

        return list(self._map_on_threads(run, jobs, len(jobs)))

    def _map_on_threads(
        self, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
    ) -> Iterator[Result]:
        """Map on a new thread pool, at most `ahead` items ahead of the consumer."""
        if self.threads == 1:
            yield from map(function, items)
            return

        def work(item: Item) -> Result:
            with self._cores:
                return function(item)

        pool = ThreadPoolExecutor(self.threads)
        try:
            yield from self._submit_in_order(lambda item: pool.submit(work, item).result, items, ahead)
        finally:
            with self.release_core():
                # A thread that waits for a cluster may wait for ever, unless the connection is closed first.
                pool.shutdown(wait=not (self._failure and self.cluster), cancel_futures=True)

    def _submit_in_order(
        self, submit: Callable[[Item], ResultGetter], items: Iterable[Item], ahead: int
    ) -> Iterator[Any]:
        """Submit the items and yield their results in order, with at most `ahead` of them pending."""
        pending: SimpleQueue[ResultGetter | BaseException | None] = SimpleQueue()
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
                with self._share_failure(), self.release_core():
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
    def _share_failure(self) -> Iterator[None]:
        """Record an error or interrupt in the block, so that every other thread raises it on entering this block."""
        if self._failure:
            raise self._failure
        try:
            yield
        except BaseException as error:
            self._failure = self._failure or error
            raise

    @contextmanager
    def release_core(self) -> Iterator[None]:
        """Let another thread use this one's core for the length of the block."""
        self._cores.release()
        try:
            yield
        finally:
            self._cores.acquire()


ONE_THREAD = Workers(1)


@contextmanager
def open_workers(threads: int | None, cluster: str | None = None) -> Iterator[Workers]:
    """Workers for the length of a `with` block. `cluster` is the address of a Dask scheduler."""
    if cluster is None:
        yield Workers(threads)
        return
    from fstmt.core.dask_cluster import connect_to_cluster

    with connect_to_cluster(cluster) as connection:
        yield Workers(threads, connection)
