"""Recognisers' lattices against their 1-best: Fisher's, and dense PocketSphinx ones into a model of written text."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import sacrebleu

from benchmarks.measure import DATA, Row, Run, fstmt
from fstmt.core.lines import read_lines

ONE_THREAD = ("--threads", 1)


def bleu(run: Run, references: list[Path], tokenize: str) -> float:
    texts = [list(read_lines(path)) for path in references]
    return sacrebleu.corpus_bleu(run.output.split("\n")[:-1], texts, tokenize=tokenize, force=True).score


def translated(model: Path, source: Path) -> Run:
    return fstmt("translate", model, source, *ONE_THREAD)


def warm(model: Path, source: Path) -> Run:
    """The quickest of three runs, of which the first may have to compile kernels."""
    return min((translated(model, source) for _ in range(3)), key=lambda run: run.seconds)


def fisher_rows(scratch: Path) -> Iterator[Row]:
    task, data, model, networks = "fisher es-en", DATA / "fisher", scratch / "fisher", scratch / "test.cn"
    dev, test = ([data / f"{split}.en.{index}" for index in range(4)] for split in ("dev", "test"))
    corpus = "--tokenized", "--source", data / "train.es", "--target", data / "train.en"
    dev_set = "--dev-source", data / "dev.es", *(f"--dev-target={path}" for path in dev)
    fstmt("train", "default", "-o", model, *corpus, *dev_set, *ONE_THREAD)
    fstmt("lattice", "convert", data / "test.plf", "--to", "cn", "-o", networks)
    yield Row(task, "BLEU, 1-best", bleu(translated(model, data / "test.es"), test, "none"))
    yield Row(task, "BLEU, lattices, tuned on text", bleu(translated(model, data / "test.plf"), test, "none"))
    fstmt("tune", model, "--source", data / "dev.plf", *(f"--target={path}" for path in dev), *ONE_THREAD)
    run = warm(model, data / "test.plf")
    yield Row(task, "BLEU, lattices, tuned on lattices", bleu(run, test, "none"), "Moses", 31.3)
    yield Row(task, "BLEU, confusion networks", bleu(translated(model, networks), test, "none"))
    yield Row(task, "lattices per CPU second", run.output.count("\n") / run.seconds, "Moses", 12.6)


def dense_rows(scratch: Path) -> Iterator[Row]:
    task, raw, data, model = "spoken multi30k en-fr", DATA / "multi30k/raw", DATA / "speech", scratch / "multi30k"
    corpus = "--source", raw / "train.en.gz", "--target", raw / "train.fr.gz"
    dev_set = "--dev-source", raw / "dev.en.gz", "--dev-target", raw / "dev.fr.gz"
    fstmt("train", "default", "-o", model, *corpus, *dev_set, *ONE_THREAD)
    # As a CTM file the 1-best is a lattice of one path, and so gets its full stop too.
    inputs = {"true text": "ref.en", "1-best as text": "1best.en", "1-best as CTM": "1best.ctm", "lattices": "lattices"}
    runs = {name: translated(model, data / file) for name, file in inputs.items()}
    for name, run in runs.items():
        yield Row(task, f"BLEU, {name}", bleu(run, [data / "ref.fr"], "13a"))
    yield Row(task, "CPU seconds for 129 dense lattices", warm(model, data / "lattices").seconds)


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        yield from fisher_rows(Path(scratch))
        yield from dense_rows(Path(scratch))
