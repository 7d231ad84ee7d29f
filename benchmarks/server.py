"""`fstmt serve` under wrk on loopback, against its own health check and the command line.

A load test needs more requests than there are test sentences, so this topic alone times repeats, and its rows say so.
"""

import json
import re
import statistics
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
import requests

from benchmarks.measure import Row, fstmt, python, write_lines
from benchmarks.tasks import SCRATCH, read_raw, trained_on_raw_text

TASK = "multi30k raw en-fr"
CONNECTIONS, SECONDS, ROUNDS = 32, 5, 3
LIST_LINES = 100
MEMORY_REQUESTS, MEMORY_STEPS = 200_000, 10

# Sends the lines of a file in turn. With a second argument, each request's first text gets a word that is new.
_SCRIPT = """
local bodies, requests, sent = {}, {}, 0
local headers = {["Content-Type"] = "application/json"}
function init(args)
  salt = args[2]
  for body in io.lines(args[1]) do
    bodies[#bodies + 1] = body
    requests[#bodies] = wrk.format("POST", "/translate", headers, body)
  end
end
function request()
  sent = sent + 1
  if not salt then return requests[sent % #requests + 1] end
  local word = (salt .. sent):gsub("%d", function(digit) return string.char(97 + digit) end)
  return wrk.format("POST", "/translate", headers, (bodies[sent % #bodies + 1]:gsub(" ", " " .. word .. " ", 1)))
end
"""


class Server(NamedTuple):
    url: str
    pid: int

    @property
    def megabytes(self) -> float:
        """The resident memory of the server and its workers. Pages that they share count for each."""
        server = psutil.Process(self.pid)
        return sum(process.memory_info().rss for process in (server, *server.children())) / 1e6


class Load(NamedTuple):
    """What wrk counted."""

    requests: int
    rate: float
    errors: int


def rows() -> Iterator[Row]:
    return measure(trained_on_raw_text(), read_raw("dev.en")[:1000] + read_raw("test.en"))


def measure(model: Path, lines: list[str]) -> Iterator[Row]:
    singles = _write_bodies("singles", lines)
    lists = _write_bodies("lists", [lines[at : at + LIST_LINES] for at in range(0, len(lines), LIST_LINES)])
    words_in_list = len(" ".join(lines).split()) / len(lines) * LIST_LINES
    with serve(model) as server:
        _load(server, lists)  # so that it starts its workers
        yield Row(TASK, "% of sentences as the command line gives them", _measure_agreement(server, model, lines))
        # They take turns, so that a busy moment slows all alike.
        health, single, listed, command = zip(
            *(
                (_load(server), _load(server, singles), _load(server, lists), _time_command(model, lines))
                for _ in range(ROUNDS)
            ),
            strict=True,
        )
        yield Row(TASK, "repeated sentences a second, one in a request", _median(single), "/health", _median(health))
        words = _median(listed) * words_in_list
        name = f"words a second, in repeated lists of {LIST_LINES}"
        yield Row(TASK, name, words, "command line", statistics.median(command))
        yield Row(TASK, "errors", sum(load.errors for load in (*health, *single, *listed)))
    with serve(model) as server:
        yield from _measure_memory(server, singles)


@contextmanager
def serve(model: Path, *options: str) -> Iterator[Server]:
    command = [*python(), "-m", "fstmt", "serve", str(model), "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+/", line)))
            yield Server(url, process.pid)
        finally:
            process.terminate()


def _write_bodies(name: str, texts: Sequence[str | list[str]]) -> Path:
    path = SCRATCH / f"{name}.jsonl"
    bodies = (json.dumps({"q": q, "source": "en", "target": "fr"}, separators=(",", ":")) for q in texts)
    path.write_text("\n".join(bodies))
    return path


def _load(server: Server, bodies: Path | None = None, *salt: str, seconds: int = SECONDS) -> Load:
    """Send these bodies to /translate, or with none ask for /health."""
    (script := SCRATCH / "bodies.lua").write_text(_SCRIPT)
    target = ["-s", str(script), server.url, "--", str(bodies), *salt] if bodies else [f"{server.url}health"]
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}", *target]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    failures = " ".join(re.findall(r"(?:Socket errors|3xx responses):(.*)", report))
    count, rate = re.findall(r"(?s)(\d+) requests in.*Requests/sec:\s*([\d.]+)", report)[0]
    return Load(int(count), float(rate), sum(map(int, re.findall(r"\d+", failures))))


def _median(loads: Sequence[Load]) -> float:
    return statistics.median(load.rate for load in loads)


def _time_command(model: Path, lines: list[str], copies: int = 20) -> float:
    """Words a second by the clock, on all cores as the server is, less the command's start-up."""
    long, short = (write_lines(SCRATCH / name, text) for name, text in (("long", lines * copies), ("short", lines[:1])))
    seconds = fstmt("translate", model, long).wall_seconds - fstmt("translate", model, short).wall_seconds
    return copies * len(" ".join(lines).split()) / seconds


def _measure_agreement(server: Server, model: Path, lines: list[str]) -> float:
    def translate(line: str) -> str:
        fields = {"q": line, "source": "en", "target": "fr"}
        return requests.post(f"{server.url}translate", json=fields, timeout=60).json()["translatedText"]

    printed = fstmt("translate", model, write_lines(SCRATCH / "all", lines)).output.split("\n")[:-1]
    with ThreadPoolExecutor(CONNECTIONS) as clients:
        return 100 * statistics.mean(map(str.__eq__, clients.map(translate, lines), printed))


def _measure_memory(server: Server, bodies: Path) -> Iterator[Row]:
    """Every request has a word that no earlier one had, so that a cache without a bound would show."""
    done = errors = 0
    for step in range(1, MEMORY_STEPS + 1):
        while done < MEMORY_REQUESTS * step // MEMORY_STEPS:
            load = _load(server, bodies, f"{done}z", seconds=1)
            done, errors = done + load.requests, errors + load.errors
        if step in (1, MEMORY_STEPS // 2, MEMORY_STEPS):
            yield Row(TASK, f"resident MB after {done:,} requests with new words", server.megabytes)
    yield Row(TASK, "errors in those", errors)
