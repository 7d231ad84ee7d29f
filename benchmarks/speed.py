"""The speed of translation, side by side. Each pass is a new process, which sees no sentence twice."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import timed_pass
from benchmarks.measure import DATA, PEER_PYTHON, SCRATCH, Row, Run, in_turns, peer_has, python, run, write_lines
from benchmarks.tasks import Task, Text, timing_text
from fstmt.core.lines import read_lines

TRANSFORMER = DATA.parent / "peers/transformer-en-de"  # of multi30k en-de
ROUNDS = 7

# One pass over a text. The output and the CPU seconds leave out loading and the warm-up.
Engine = Callable[[Text], Run]


class Result(NamedTuple):
    bleu: float
    megabytes: float  # resident, at most, while translating the test set
    speeds: list[float]  # source words per CPU second, in each round

    @property
    def speed(self) -> float:
        return median(self.speeds)


def fstmt_engine(model: Path, earlier: bool = False, **changes: dict[str, object]) -> Engine:
    return partial(_run_pass, python(earlier), "fstmt", model, changes)


def transformer_engines() -> dict[str, Engine]:
    if not peer_has("ctranslate2", "sentencepiece"):
        return {}
    beams = {"CTranslate2, greedy": 1, "CTranslate2, beam 4": 4}
    return {
        name: partial(_run_pass, [PEER_PYTHON, "-P"], "ctranslate2", TRANSFORMER, {"beam": beam})
        for name, beam in beams.items()
    }


def moses_engines(task: Task) -> dict[str, Engine]:
    variable = f"FSTMT_MOSES_{task.corpus}_{task.source}_{task.target}".upper()
    if not (shutil.which("moses2") and variable in os.environ):
        print(f"moses2 is left out; put it on the path, and name a moses.ini in {variable}", file=sys.stderr)
        return {}
    return {"moses2": partial(_run_moses, os.environ[variable])}


def _run_pass(interpreter: Sequence[object], engine: str, model: Path, options: object, text: Text) -> Run:
    files = write_lines(SCRATCH / "warm-up.txt", text.warm_up), write_lines(SCRATCH / "timed.txt", text.lines)
    done = run(*interpreter, timed_pass.__file__, engine, model, json.dumps(options), *files)
    return done._replace(**json.loads(done.output))


def _run_moses(configuration: str, text: Text) -> Run:
    """moses2 is timed from outside, so a run that stops after the warm-up is subtracted."""
    start, whole = (
        run("moses2", "-f", configuration, "-threads", 1, "-i", write_lines(SCRATCH / "timed.txt", lines))
        for lines in (text.warm_up, text.warm_up + text.lines)
    )
    return whole._replace(output=whole.output.split("\n", len(text.warm_up))[-1], seconds=whole.seconds - start.seconds)


def compare(task: Task, engines: dict[str, Engine], rounds: int = ROUNDS) -> dict[str, Result]:
    text, results = timing_text(task), {}
    words, test = len(" ".join(text.lines).split()), Text(text.warm_up[:1], list(read_lines(task.source_file("test"))))
    tests = [engine(test) for engine in engines.values()]  # first, as they may compile kernels
    timed = in_turns([partial(engine, text) for engine in engines.values()], rounds)
    for name, tested, passes in zip(engines, tests, timed, strict=True):
        results[name] = Result(task.bleu(tested.output), tested.megabytes, [words / each.seconds for each in passes])
    return results


def measure_model(task: Task, model: Path, **changes: dict[str, object]) -> Result:
    return compare(task, {"fstmt": fstmt_engine(model, False, **changes)}, rounds=3)["fstmt"]


def comparison_rows(task: str, ours: Result, peer: str, theirs: Result) -> Iterator[Row]:
    ratios = [one / other for one, other in zip(ours.speeds, theirs.speeds, strict=True)]
    yield Row(task, "BLEU", ours.bleu, peer, theirs.bleu)
    measure = f"source words/s (ratio {min(ratios):.2f} to {max(ratios):.2f} by round)"
    yield Row(task, measure, ours.speed, peer, theirs.speed)
    yield Row(task, "translating, MB resident", ours.megabytes, peer, theirs.megabytes)
