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

from fstmt.core.errors import FstmtError
from fstmt.core.pickling import pickle_in_parts, unpickle_parts
from fstmt.core.sources import package_fingerprint

_CONNECT_SECONDS = 10
_ADDRESS_FORM = "an address looks like tcp://HOST:8786"

log = logging.getLogger(__name__)


@contextmanager
def connected(address: str) -> Iterator["Cluster"]:
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise FstmtError("a cluster needs Dask; install fstmt with its extra, as fstmt[cluster]") from None
    # Shared data goes through the scheduler on purpose: from there it can reach a worker that replaces a lost one.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        if not address.strip():  # Dask would start a cluster of its own
            raise FstmtError(f"the cluster's address is blank; {_ADDRESS_FORM}")
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise FstmtError(f"no Dask scheduler answers at {address} ({error}); {_ADDRESS_FORM}") from None
        try:
            with _explained(address):
                if not client.nthreads():
                    log.info("Waiting for a worker to join the cluster at %s.", address)
                    client.wait_for_workers(1)
            yield Cluster(client, address)
        finally:
            client.close()


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        # For each function in use: its parcel, under None, and each worker's copy.
        self._sent: WeakKeyDictionary[Callable[..., Any], dict[str | None, Any]] = WeakKeyDictionary()

    @property
    def threads(self) -> int:
        return sum(self._workers().values())

    def submitter(self, function: Callable[[Any], Any]) -> Callable[[list[Any]], Callable[[], list[Any]]]:
        """What starts `function` on some items. A function, with all that it holds, is sent only once.

        Left to itself, Dask would keep all the shards near one copy of a large model, and drop the other copies.
        """
        plain = getattr(function, "func", function)
        name = getattr(plain, "__name__", type(plain).__name__).strip("_").lower()  # for Dask's dashboard
        if function not in self._sent:
            self._sent[function] = {None: self._submit("shared", None, Parcel, *Parcel.of(function).parts)}
        copies, turns = self._sent[function], self._turns()

        def submit(items: list[Any]) -> Callable[[], list[Any]]:
            if (worker := next(turns)) not in copies:
                copies[worker] = self._submit("copy", worker, _same, copies[None])
            future = self._submit(name, worker, _run, package_fingerprint(), copies[worker], Parcel.of(items))
            return lambda: self._result(future)

        return submit

    def _workers(self) -> dict[str | None, int]:
        """How many threads each has. While there are none, None stands for whichever comes."""
        with _explained(self.address):
            return self.client.nthreads() or {None: 1}

    def _turns(self) -> Iterator[str | None]:
        while workers := self._workers():
            for thread in range(max(workers.values())):
                yield from (worker for worker, threads in workers.items() if thread < threads)

    def _submit(self, name: str, worker: str | None, *call: Any) -> Any:
        place = {"workers": [worker], "allow_other_workers": True} if worker else {}
        with _explained(self.address):
            return self.client.submit(*call, key=f"{name}-{uuid4().hex}", **place)

    def _result(self, future: Any) -> Any:
        with _explained(self.address):
            result, messages = future.result().contents
        for logger, level, message in messages:
            logging.getLogger(logger).log(level, "%s", message)
        return result


@contextmanager
def _explained(address: str) -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import ClosedClientError

    try:
        yield
    except KilledWorker:
        raise FstmtError(f"a shard killed several workers at {address}; they may need more memory") from None
    except (CancelledError, ClosedClientError, OSError) as error:
        raise FstmtError(f"the cluster at {address} was lost ({error})") from None


class Parcel:
    """A pickled value, opened once in each process. Dask only ever moves the closed form."""

    def __init__(self, pickled: bytes, buffers: Any) -> None:
        self.parts = pickled, buffers

    @staticmethod
    def of(value: Any) -> "Parcel":
        return Parcel(*pickle_in_parts(value))

    @cached_property
    def contents(self) -> Any:
        pickled, buffers = self.parts
        # The copies replace the network's buffers, so that memory holds each array once.
        self.parts = pickled, tuple(buffer.copy() for buffer in buffers)
        return unpickle_parts(*self.parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, self.parts

    def __sizeof__(self) -> int:
        return len(self.parts[0]) + sum(map(len, self.parts[1]))


def _same(parcel: Parcel) -> Parcel:
    return parcel


def _run(version: str, function: Parcel, items: Parcel) -> Parcel:
    """On a worker: the results, and the warnings that the user would have seen."""
    if version != package_fingerprint():
        raise FstmtError("a worker has another version of fstmt; install the same one on every machine")
    logger, listener = logging.getLogger("fstmt"), _Listener()
    logger.addHandler(listener)
    try:
        return Parcel.of((list(map(function.contents, items.contents)), listener.messages))
    finally:
        logger.removeHandler(listener)


class _Listener(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.thread, self.messages = get_ident(), list[tuple[str, int, str]]()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:
            self.messages.append((record.name, record.levelno, record.getMessage()))
