"""Hierarchical rules: `hiero` beside an earlier commit's, and the recipes that read trees.

The trees are in the folder that FSTMT_PARSES names, which `spacy_parses.py` fills.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import EARLIER, SCRATCH, Row, fstmt
from benchmarks.speed import compare, comparison_rows, fstmt_engine
from benchmarks.tasks import EN_DE, EN_FR, Task, forget_stages, translated
from benchmarks.translation import train_both, training_rows

PARSES = Path(os.environ.get("FSTMT_PARSES", "parses"))
# Each recipe, with any changes to its settings.
RUNS = [
    ("hiero", "hiero.gap_toll=100"),
    *((recipe,) for recipe in ("syntax-augmented", "string-to-tree", "tree-to-string", "tree-to-tree", "treelet")),
    ("tree-to-tree", "syntax.phrases=false"),
]


def measure_trees(task: Task, model: Path, source: Path) -> tuple[float, float]:
    """The test set's BLEU, and its words per CPU second without the command's start-up."""
    short = SCRATCH / f"first{source.suffix}"
    short.write_text(source.read_text("utf-8").partition("\n\n")[0] + "\n", "utf-8")
    whole, start = (
        min((translated(model, each) for _ in range(3)), key=lambda done: done.seconds) for each in (source, short)
    )
    return task.bleu(whole.output), len(task.source_file("test").read_bytes().split()) / (whole.seconds - start.seconds)


def compare_hiero(task: Task) -> Iterator[Row]:
    name, (now, before) = f"{task.name}, hiero", train_both(task, "hiero", rounds=1)
    engines = {"fstmt": fstmt_engine(now.model), EARLIER: fstmt_engine(before.model, earlier=True)}
    ours, theirs = compare(task, engines, rounds=3).values()
    yield from comparison_rows(name, ours, EARLIER, theirs)
    yield from training_rows(name, now, before)


def rows() -> Iterator[Row]:
    train_both(EN_DE._replace(pairs=500), "hiero", rounds=1)  # compiling kernels takes time and memory, once
    yield from compare_hiero(EN_FR)
    yield from compare_hiero(EN_DE)
    if not PARSES.is_dir():
        print(f"There are no trees in {PARSES}; see benchmarks/spacy_parses.py, and set FSTMT_PARSES.", file=sys.stderr)
        return
    data = "--source", PARSES / "train.en.conllu", "--target", PARSES / "train.de.conllu"
    references = "--dev-target", *EN_DE.references("dev")
    for recipe, *changes in RUNS:
        name, model = f"{EN_DE.name}, {' '.join([recipe, *changes])}", SCRATCH / "syntax"
        options = "--tokenized", "--dev-source", PARSES / "dev.en.conllu", *(f"--set={change}" for change in changes)
        forget_stages()
        training = fstmt("train", recipe, "-o", model, *data, *options, *references, "--threads", 1)
        bleu, speed = measure_trees(EN_DE, model, PARSES / "test.en.conllu")
        yield Row(name, "BLEU", bleu)
        yield Row(name, "source words/s", speed)
        yield Row(name, "training's peak memory, MB", training.megabytes)
