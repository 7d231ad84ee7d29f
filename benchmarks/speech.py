"""Recognisers' lattices against their 1-best: Fisher's, and dense PocketSphinx ones into a model of written text."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import DATA, Row, Run, fstmt
from benchmarks.tasks import FISHER, SCRATCH, bleu, trained, trained_on_raw_text, translated


def warm(model: Path, source: Path) -> Run:
    """The quickest of three runs, of which the first may have to compile kernels."""
    return min((translated(model, source) for _ in range(3)), key=lambda run: run.seconds)


def fisher_rows() -> Iterator[Row]:
    task, data, model, networks = FISHER.name, DATA / "fisher", SCRATCH / "fisher", SCRATCH / "test.cn"
    shutil.copytree(trained(FISHER).model, model)
    fstmt("lattice", "convert", data / "test.plf", "--to", "cn", "-o", networks)
    yield Row(task, "BLEU, 1-best", FISHER.bleu(translated(model, data / "test.es").output))
    yield Row(task, "BLEU, lattices, tuned on text", FISHER.bleu(translated(model, data / "test.plf").output))
    fstmt("tune", model, "--source", data / "dev.plf", *(f"--target={path}" for path in FISHER.references("dev")))
    run = warm(model, data / "test.plf")
    yield Row(task, "BLEU, lattices, tuned on lattices", FISHER.bleu(run.output), "Moses", 31.3)
    yield Row(task, "BLEU, confusion networks", FISHER.bleu(translated(model, networks).output))
    yield Row(task, "lattices per CPU second, with start-up", run.output.count("\n") / run.seconds, "Moses", 12.6)


def dense_rows() -> Iterator[Row]:
    task, data, model = "spoken multi30k en-fr", DATA / "speech", trained_on_raw_text()
    # As a CTM file the 1-best is a lattice of one path, and so gets its full stop too.
    inputs = {"true text": "ref.en", "1-best as text": "1best.en", "1-best as CTM": "1best.ctm", "lattices": "lattices"}
    for name, file in inputs.items():
        yield Row(task, f"BLEU, {name}", bleu(translated(model, data / file).output, [data / "ref.fr"], "13a"))
    yield Row(task, "CPU seconds for 129 dense lattices", warm(model, data / "lattices").seconds)


def rows() -> Iterator[Row]:
    yield from fisher_rows()
    yield from dense_rows()
