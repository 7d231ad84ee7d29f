"""Translating through a third language: a chain through lattices, against a pipe of best translations."""

from collections.abc import Iterator
from functools import partial
from itertools import permutations
from statistics import mean

from benchmarks.measure import time_in_turns
from benchmarks.tasks import Task, timing_text, trained
from fstmt.core.lines import read_lines
from fstmt.system.system import System, load


def make_task(source: str, target: str) -> Task:
    return Task(f"multi30k {source}-{target}", "multi30k", source, target)


def load_system(source: str, target: str) -> System:
    return load(trained(make_task(source, target)).model)


def measure(source: str, pivot: str, target: str) -> list[float]:
    """The figures of one row."""
    task, first, second = make_task(source, target), load_system(source, pivot), load_system(pivot, target)
    lines = list(read_lines(task.source_file("test")))

    def score(*systems: System) -> float:
        texts = lines
        for system in systems:
            texts = system.translate(texts, threads=1)
        return task.bleu("".join(text + "\n" for text in texts))

    piped, with_mbr = score(first, second), score(first.with_mbr(), second.with_mbr())
    chained, text = score(first @ second), timing_text(task)
    unused = load_system(source, pivot) @ load_system(pivot, target)
    (seconds,) = time_in_turns([partial(unused.translate, threads=1)], text.warm_up[-100:], text.lines[:500], 1)
    speed = len(" ".join(text.lines[:500]).split()) / seconds
    return [piped, with_mbr, chained, chained - piped, score(load_system(source, target)), speed]


def format_row(name: str, figures: list[float]) -> str:
    return "| {} | {:.2f} | {:.2f} | {:.2f} | {:+.2f} | {:.2f} | {:,.0f} |".format(name, *figures)


def table() -> Iterator[str]:
    yield "| multi30k | pipe | pipe with `--mbr` | chain | chain less pipe | direct model | chain's words/s |"
    yield "| --- | ---: | ---: | ---: | ---: | ---: | ---: |"
    rows = []
    for languages in permutations(("en", "de", "fr")):
        rows.append(measure(*languages))
        yield format_row("-".join(languages), rows[-1])
    yield format_row("mean", list(map(mean, zip(*rows, strict=True))))
