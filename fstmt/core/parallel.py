"""Running kernels on several threads. Work is cut up without regard to the thread count, so results never vary."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from threading import Semaphore, Thread
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item], threads: int | None) -> Iterator[Result]:
    """`map` on `threads` threads (None: all cores), in order, and never far ahead of its consumer."""
    threads = threads or available_threads()
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: SimpleQueue[Future[Result] | BaseException | None] = SimpleQueue()
    room = Semaphore(2 * threads)

    # Items are fetched on a thread of their own, so that a result is not held back by input that has yet to arrive.
    def submit_all() -> None:
        try:
            for item in items:
                room.acquire()
                pending.put(pool.submit(function, item))
            pending.put(None)
        except BaseException as error:
            pending.put(error)

    Thread(target=submit_all, daemon=True).start()
    try:
        while (outcome := pending.get()) is not None:
            if isinstance(outcome, BaseException):
                raise outcome
            yield outcome.result()
            room.release()
    finally:
        pool.shutdown(cancel_futures=True)
        room.release()
