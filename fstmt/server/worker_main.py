"""The program of a worker process. It reads pickled messages on standard input, and ends when that does.

The first message lists the models' paths and stamps. Each later one is a batch: a model's number, texts and options.
Each is answered, with None if it failed; the server then does that work itself, and so meets the error.
"""

import gc
import pickle
import struct
import sys
from contextlib import suppress
from typing import Any

from fstmt.server.served_system import load_served
from fstmt.system.model_files import stamp_model

LENGTH = struct.Struct("<Q")


def frame(message: Any) -> bytes:
    pickled = pickle.dumps(message)
    return LENGTH.pack(len(pickled)) + pickled


def _receive() -> Any:
    (size,) = LENGTH.unpack(sys.stdin.buffer.read(LENGTH.size))
    return pickle.loads(sys.stdin.buffer.read(size))


def _send(message: Any) -> None:
    sys.stdout.buffer.write(frame(message))
    sys.stdout.buffer.flush()


def main() -> None:
    gc.set_threshold(100_000)
    wanted = _receive()
    systems = [load_served(path) for path, _ in wanted]
    if any(stamp_model(path) != stamp for path, stamp in wanted):
        return  # these are not the versions that the server has
    _send(True)
    while True:
        (number, texts, options), results = _receive(), None
        with suppress(Exception):
            results = systems[number].run(texts, options, threads=1)
        _send(results)


if __name__ == "__main__":
    with suppress(struct.error):
        main()
