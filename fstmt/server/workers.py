"""Worker processes for batches.

Reading a request and translating a sentence take about as long, and both mostly hold the GIL, so only processes let
them overlap. Workers are a gain in speed and no more: while none is ready, the server translates on its own thread.
"""

import asyncio
import os
import pickle
import sys
from collections.abc import Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from typing import Any

from fstmt.cascade.results import Options
from fstmt.server.models import Models, Version
from fstmt.server.worker_main import LENGTH, frame
from fstmt.system.system import System


class Worker:
    """A process that has loaded these versions, and translates one batch at a time."""

    def __init__(self, process: asyncio.subprocess.Process, versions: Sequence[Version]) -> None:
        assert process.stdin and process.stdout
        self._process, self._input, self._output = process, process.stdin, process.stdout
        self.systems = [version.system for version in versions]

    @property
    def is_alive(self) -> bool:
        return not (self._input.is_closing() or self._output.at_eof())

    def send(self, message: Any) -> None:
        if self.is_alive:
            self._input.write(frame(message))

    async def receive(self) -> Any:
        """The answer to the last message, or None if the process has ended."""
        read = self._output.readexactly
        try:
            return pickle.loads(await read(*LENGTH.unpack(await read(LENGTH.size))))
        except (asyncio.IncompleteReadError, OSError):
            self.stop()
            return None

    def send_batch(self, system: System, texts: list[str], options: Options) -> None:
        self.send((self.systems.index(system), texts, options))

    def stop(self) -> None:
        self._input.close()
        with suppress(ProcessLookupError):
            self._process.kill()


class WorkerPool:
    """Up to `most` workers, which are started one at a time as they are wanted, and replaced when a model changes."""

    def __init__(self, models: Models, most: int) -> None:
        self._models, self._most = models, most
        self._all: list[Worker] = []
        self._idle: list[Worker] = []
        self._starting: asyncio.Task[None] | None = None
        self._unloadable: list[System] = []

    def __bool__(self) -> bool:
        """Whether any worker is ready, be it idle or not."""
        return bool(self._all)

    def take(self, system: System) -> Worker | None:
        """An idle worker that has this system, to be given back after its batch."""
        self.retire_outdated()
        return self._idle.pop() if self._idle and system in self._idle[-1].systems else None

    def give_back(self, worker: Worker) -> None:
        if worker.is_alive and worker.systems == self._list_current():
            self._idle.append(worker)
        else:
            self._all.remove(worker)
            worker.stop()

    def retire_outdated(self) -> None:
        """Stop the idle workers that lack the models' latest versions, and forget those that have died."""
        idle, self._idle = self._idle, []
        for worker in idle:
            self.give_back(worker)

    def grow(self) -> None:
        """Start one more worker in the background, if there is room for it."""
        is_starting = self._starting and not self._starting.done()
        if len(self._all) < self._most and not is_starting and self._list_current() != self._unloadable:
            self._starting = asyncio.create_task(self._start([model.version for model in self._models.all]))

    def close(self) -> None:
        if self._starting:
            self._starting.cancel()
        for worker in self._all:
            worker.stop()

    def _list_current(self) -> list[System]:
        return [model.version.system for model in self._models.all]

    async def _start(self, versions: list[Version]) -> None:
        self._unloadable = [version.system for version in versions]  # until the worker shows otherwise
        command = sys.executable, "-P", "-m", "fstmt.server.worker_main"
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        # In a session of its own, it does not get the terminal's Ctrl-C. Its errors could quote a text.
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment, start_new_session=True
        )
        worker, is_ready = Worker(process, versions), False
        try:
            worker.send([(model.path, each.stamp) for model, each in zip(self._models.all, versions, strict=True)])
            is_ready = await worker.receive()
        finally:
            if is_ready:
                self._unloadable = []
                self._all.append(worker)
                self.give_back(worker)
            else:
                worker.stop()
