"""Running shards on a Dask cluster. Nothing is read from a shared disk, and lost workers' shards are run again."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cached_property
from threading import get_ident
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

from fstmt.core.code_fingerprints import package_fingerprint
from fstmt.core.errors import FstmtError
from fstmt.core.pickling import pickle_in_parts, unpickle_parts

_CONNECT_SECONDS = 10
_ADDRESS_FORM = "an address looks like tcp://HOST:8786"

log = logging.getLogger(__name__)


@contextmanager
def connect_to_cluster(address: str) -> Iterator["Cluster"]:
    """Connect to the Dask scheduler at `address` for a `with` block, waiting until it has a worker."""
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise FstmtError("a cluster needs Dask; in a clone, run: pip install '.[cluster]'") from None
    # Shared data goes through the scheduler on purpose: from there it can reach a worker that replaces a lost one.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        if not address.strip():  # Dask would start a cluster of its own
            raise FstmtError(f"the cluster's address is blank; {_ADDRESS_FORM}")
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise FstmtError(f"no Dask scheduler answers at {address} ({error}); {_ADDRESS_FORM}") from None
        try:
            with _translate_dask_errors(address):
                if not client.nthreads():
                    log.info("Waiting for a worker to join the cluster at %s.", address)
                    client.wait_for_workers(1)
            yield Cluster(client, address)
        finally:
            client.close()


class Cluster:
    """A connection to a Dask scheduler, which deals tasks out to the workers in turn."""

    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        # For each function in use: the future of its pickle, under None, and that of each worker's copy.
        self._sent: WeakKeyDictionary[Callable[..., Any], dict[str | None, Any]] = WeakKeyDictionary()

    @property
    def threads(self) -> int:
        """The number of threads on all the workers together."""
        return sum(self._threads_by_worker().values())

    def make_submitter(self, function: Callable[[Any], Any]) -> Callable[[list[Any]], Callable[[], list[Any]]]:
        """Return `submit(items)`, which starts `function` on the items and returns a call that waits for the results.

        The function and its data are sent once, and copied to each worker explicitly. Otherwise Dask would run all the
        shards near one copy of a large model, and drop the other copies.
        """
        unwrapped = getattr(function, "func", function)
        name = getattr(unwrapped, "__name__", type(unwrapped).__name__).strip("_").lower()  # for Dask's dashboard
        if function not in self._sent:
            self._sent[function] = {None: self._submit("shared", None, PickledValue, *PickledValue.of(function).parts)}
        copies, turns = self._sent[function], self._round_robin()

        def submit(items: list[Any]) -> Callable[[], list[Any]]:
            if (worker := next(turns)) not in copies:
                copies[worker] = self._submit("copy", worker, _identity, copies[None])
            future = self._submit(
                name, worker, _run_on_worker, package_fingerprint(), copies[worker], PickledValue.of(items)
            )
            return lambda: self._await_result(future)

        return submit

    def _threads_by_worker(self) -> dict[str | None, int]:
        """Each worker's number of threads. If there are no workers, the key None stands for whichever joins."""
        with _translate_dask_errors(self.address):
            return self.client.nthreads() or {None: 1}

    def _round_robin(self) -> Iterator[str | None]:
        """Worker addresses without end, each as often as it has threads."""
        while workers := self._threads_by_worker():
            for thread in range(max(workers.values())):
                yield from (worker for worker, threads in workers.items() if thread < threads)

    def _submit(self, name: str, worker: str | None, *call: Any) -> Any:
        place = {"workers": [worker], "allow_other_workers": True} if worker else {}
        with _translate_dask_errors(self.address):
            return self.client.submit(*call, key=f"{name}-{uuid4().hex}", **place)

    def _await_result(self, future: Any) -> Any:
        """Wait for a task's results, and log here the warnings that it logged on the worker."""
        with _translate_dask_errors(self.address):
            result, messages = future.result().contents
        for logger, level, message in messages:
            logging.getLogger(logger).log(level, "%s", message)
        return result


@contextmanager
def _translate_dask_errors(address: str) -> Iterator[None]:
    """Turn Dask's errors for killed workers and lost connections into FstmtError."""
    from distributed import KilledWorker
    from distributed.client import ClosedClientError

    try:
        yield
    except KilledWorker:
        raise FstmtError(f"a shard killed several workers at {address}; they may need more memory") from None
    except (CancelledError, ClosedClientError, OSError) as error:
        raise FstmtError(f"the cluster at {address} was lost ({error})") from None


class PickledValue:
    """A pickled value that is unpickled at most once in each process. Dask moves only the pickled form."""

    def __init__(self, pickled: bytes, buffers: Any) -> None:
        self.parts = pickled, buffers

    @staticmethod
    def of(value: Any) -> "PickledValue":
        return PickledValue(*pickle_in_parts(value))

    @cached_property
    def contents(self) -> Any:
        pickled, buffers = self.parts
        # The copies replace the network's buffers, so that memory holds each array once.
        self.parts = pickled, tuple(buffer.copy() for buffer in buffers)
        return unpickle_parts(*self.parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return PickledValue, self.parts

    def __sizeof__(self) -> int:
        return len(self.parts[0]) + sum(map(len, self.parts[1]))


def _identity(parcel: PickledValue) -> PickledValue:
    return parcel


def _run_on_worker(version: str, function: PickledValue, items: PickledValue) -> PickledValue:
    """Map the function over the items. Returns the results and the warnings logged meanwhile."""
    if version != package_fingerprint():
        raise FstmtError("a worker has another version of fstmt; install the same one on every machine")
    logger, collector = logging.getLogger("fstmt"), _WarningCollector()
    logger.addHandler(collector)
    try:
        return PickledValue.of((list(map(function.contents, items.contents)), collector.messages))
    finally:
        logger.removeHandler(collector)


class _WarningCollector(logging.Handler):
    """Collects the warnings logged by the thread that created it."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.thread, self.messages = get_ident(), list[tuple[str, int, str]]()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:
            self.messages.append((record.name, record.levelno, record.getMessage()))
