"""Hierarchical rules: `hiero` beside an earlier commit's, and the recipes that read trees.

The trees are in the folder that FSTMT_PARSES names, which `spacy_parses.py` fills.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from benchmarks.measure import Row, Run, fstmt, run
from benchmarks.tasks import EN_DE, EN_FR, SCRATCH, Task, forget_stages, trained

EARLIER = "6bdd4dd"
PARSES = Path(os.environ.get("FSTMT_PARSES", "parses"))
# Each recipe, with any changes to its settings.
RUNS = [
    ("hiero", "hiero.gap_toll=100"),
    *((recipe,) for recipe in ("syntax-augmented", "string-to-tree", "tree-to-string", "tree-to-tree", "treelet")),
    ("tree-to-tree", "syntax.phrases=false"),
]
Command = Callable[..., Run]


@cache
def check_out_earlier() -> Path:
    archive, folder = SCRATCH / "earlier.tar", SCRATCH / "earlier"
    folder.mkdir()
    subprocess.run(["git", "archive", "-o", archive, EARLIER], cwd=Path(__file__).parents[1], check=True)
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return folder


def earlier_fstmt(*arguments: object) -> Run:
    return run("env", f"PYTHONPATH={check_out_earlier()}", sys.executable, "-P", "-m", "fstmt", *arguments)


def train(command: Command, task: Task, model: Path, recipe: str, *data: object) -> Run:
    forget_stages()
    return command("train", recipe, "-o", model, *data, "--dev-target", *task.references("dev"), "--threads", 1)


def measure(command: Command, task: Task, model: Path, source: Path, separator: str = "\n") -> tuple[float, float]:
    """The test set's BLEU, and its words per CPU second without the command's start-up."""
    short = SCRATCH / f"first{source.suffix}"
    short.write_text(source.read_text("utf-8").partition(separator)[0] + "\n", "utf-8")
    whole, start = (
        min((command("translate", model, each, "--threads", 1) for _ in range(3)), key=lambda done: done.seconds)
        for each in (source, short)
    )
    return task.bleu(whole.output), len(task.source_file("test").read_bytes().split()) / (whole.seconds - start.seconds)


def compare_hiero(task: Task) -> Iterator[Row]:
    name, peer, old = f"{task.name}, hiero", f"at {EARLIER}", SCRATCH / f"earlier-{task.target}"
    data = "--source", task.training_file(task.source), "--target", task.training_file(task.target), "--tokenized"
    theirs = train(earlier_fstmt, task, old, "hiero", *data, "--dev-source", task.source_file("dev"))
    ours, test = trained(task, "hiero", afresh=True), task.source_file("test")
    now, before = measure(fstmt, task, ours.model, test), measure(earlier_fstmt, task, old, test)
    yield Row(name, "BLEU", now[0], peer, before[0])
    yield Row(name, "source words/s", now[1], peer, before[1])
    yield Row(name, "training and tuning, s", ours.run.seconds, peer, theirs.seconds)
    yield Row(name, "training's peak memory, MB", ours.run.megabytes, peer, theirs.megabytes)


def rows() -> Iterator[Row]:
    trained(EN_DE._replace(pairs=500), "hiero")  # compiling kernels takes time and memory, once
    yield from compare_hiero(EN_FR)
    yield from compare_hiero(EN_DE)
    if not PARSES.is_dir():
        print(f"There are no trees in {PARSES}; see benchmarks/spacy_parses.py, and set FSTMT_PARSES.", file=sys.stderr)
        return
    data = "--source", PARSES / "train.en.conllu", "--target", PARSES / "train.de.conllu"
    for recipe, *changes in RUNS:
        name, model = f"{EN_DE.name}, {' '.join([recipe, *changes])}", SCRATCH / "syntax"
        options = "--tokenized", "--dev-source", PARSES / "dev.en.conllu", *(f"--set={change}" for change in changes)
        training = train(fstmt, EN_DE, model, recipe, *data, *options)
        bleu, speed = measure(fstmt, EN_DE, model, PARSES / "test.en.conllu", "\n\n")
        yield Row(name, "BLEU", bleu)
        yield Row(name, "source words/s", speed)
        yield Row(name, "training's peak memory, MB", training.megabytes)
