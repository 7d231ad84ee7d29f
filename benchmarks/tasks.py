"""The translation tasks, and the models trained for them. Each model is trained once, whichever topics use it."""

import os
from functools import cache
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import sacrebleu

from benchmarks.measure import DATA, Run, fstmt
from fstmt.core.lines import read_lines

_SCRATCH = TemporaryDirectory(prefix="fstmt-benchmark-")
SCRATCH = Path(_SCRATCH.name)
RAW = DATA / "multi30k/raw"
_NUMBERS = count()


class Task(NamedTuple):
    name: str
    corpus: str
    source: str
    target: str
    pairs: int | None = None  # how many of the corpus's first lines to train on

    def source_file(self, split: str) -> Path:
        return DATA / self.corpus / f"{split}.{self.source}"

    def references(self, split: str) -> list[Path]:
        return sorted((DATA / self.corpus).glob(f"{split}.{self.target}*"))

    def training_file(self, language: str) -> Path:
        whole = next((DATA / self.corpus).glob(f"train.{language}*"))
        if self.pairs is None:
            return whole
        head = SCRATCH / f"{self.corpus}-{self.pairs}.{language}"
        head.write_text("".join(line + "\n" for line in islice(read_lines(whole), self.pairs)), "utf-8")
        return head

    def bleu(self, output: str, split: str = "test") -> float:
        return bleu(output, self.references(split))


EN_FR = Task("multi30k en-fr", "multi30k", "en", "fr")
EN_DE = Task("multi30k en-de", "multi30k", "en", "de")
TANAKA = Task("tanaka en-ja", "tanaka", "en", "ja")
FISHER = Task("fisher es-en", "fisher", "es", "en")
EUROPARL = Task("europarl-100k en-fr", "europarl", "en", "fr", 100_000)


class Trained(NamedTuple):
    model: Path
    run: Run


def bleu(output: str, references: list[Path], tokenize: str = "none") -> float:
    texts = [list(read_lines(path)) for path in references]
    return sacrebleu.corpus_bleu(output.split("\n")[:-1], texts, tokenize=tokenize, force=True).score


def forget_stages() -> None:
    """Make the next training do all its work."""
    os.environ["FSTMT_STAGES"] = str(SCRATCH / f"stages-{next(_NUMBERS)}")


@cache
def trained(task: Task, recipe: str = "default", *settings: str, threads: int = 1, afresh: bool = False) -> Trained:
    """Training is timed fairly only if it starts `afresh`; otherwise it reuses the stages of earlier models."""
    if afresh:
        forget_stages()
    model = SCRATCH / f"model-{next(_NUMBERS)}"
    data = "--source", task.training_file(task.source), "--target", task.training_file(task.target), "--tokenized"
    dev = "--dev-source", task.source_file("dev"), *(f"--dev-target={path}" for path in task.references("dev"))
    changes = (f"--set={setting}" for setting in settings)
    return Trained(model, fstmt("train", recipe, "-o", model, *data, *dev, *changes, "--threads", threads))


@cache
def trained_on_raw_text() -> Path:
    """The default recipe on multi30k en-fr as it was typed."""
    model = SCRATCH / "raw-en-fr"
    corpus = "--source", RAW / "train.en.gz", "--target", RAW / "train.fr.gz"
    dev_set = "--dev-source", RAW / "dev.en.gz", "--dev-target", RAW / "dev.fr.gz"
    fstmt("train", "default", "-o", model, *corpus, *dev_set, "--threads", 1)
    return model


def read_raw(name: str) -> list[str]:
    return list(read_lines(RAW / f"{name}.gz"))


def raw_bleu(translations: list[str], references: list[str]) -> float:
    return sacrebleu.corpus_bleu(translations, [references]).score


def translated(model: Path, source: Path, *options: object, threads: int = 1) -> Run:
    return fstmt("translate", model, source, "--threads", threads, *options)


def speed(task: Task, model: Path, *options: object, threads: int = 1, words: int = 300_000) -> float:
    """Source words per CPU second through the command, less its start-up; with more threads, per second of the clock.

    The test set alone is over too soon to time, so the input is the dev and test sets, repeated up to `words`.
    """
    text = b"".join(task.source_file(split).read_bytes() for split in ("dev", "test"))
    text *= max(1, words // len(text.split()))
    long, short = SCRATCH / "long.txt", SCRATCH / "short.txt"
    long.write_bytes(text)
    short.write_bytes(text[: text.index(b"\n")])

    def seconds(source: Path) -> float:
        runs = [translated(model, source, *options, threads=threads) for _ in range(2)]
        return min(run.seconds if threads == 1 else run.wall_seconds for run in runs)

    return len(text.split()) / (seconds(long) - seconds(short))
