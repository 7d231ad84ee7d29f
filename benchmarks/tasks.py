"""The translation tasks, and the models trained for them. Each model is trained once, whichever topics use it."""

import os
import shutil
from functools import cache
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

import sacrebleu

from benchmarks.measure import DATA, SCRATCH, Run, fstmt, write_lines
from fstmt.core.lines import read_lines

RAW = DATA / "multi30k/raw"
_NUMBERS = count()
_WARM_UP_LINES = {"train": 2_000, "dev": 100}


class Task(NamedTuple):
    name: str
    corpus: str
    source: str
    target: str
    pairs: int | None = None  # how many of the corpus's first lines to train on
    raw: bool = False  # whether to take the corpus as it was typed, and not tokenised

    @property
    def folder(self) -> Path:
        return DATA / self.corpus / ("raw" if self.raw else "")

    def source_file(self, split: str) -> Path:
        return next(self.folder.glob(f"{split}.{self.source}*"))

    def references(self, split: str) -> list[Path]:
        return sorted(self.folder.glob(f"{split}.{self.target}*"))

    def training_file(self, language: str) -> Path:
        whole = next(self.folder.glob(f"train.{language}*"))
        if self.pairs is None:
            return whole
        head = SCRATCH / f"{self.folder.name}-{self.pairs}.{language}"
        return write_lines(head, islice(read_lines(whole), self.pairs))

    def held_out_lines(self) -> list[str]:
        """The corpus's distinct source lines that are not among the pairs to train on."""
        lines = list(read_lines(self.source_file("train")))
        known = set(lines[: self.pairs])
        return [line for line in dict.fromkeys(lines) if line not in known]

    def bleu(self, output: str, split: str = "test") -> float:
        return bleu(output, self.references(split))


EN_FR = Task("multi30k en-fr", "multi30k", "en", "fr")
RAW_EN_FR = EN_FR._replace(name="multi30k en-fr, raw", raw=True)
EN_DE = Task("multi30k en-de", "multi30k", "en", "de")
TANAKA = Task("tanaka en-ja", "tanaka", "en", "ja")
FISHER = Task("fisher es-en", "fisher", "es", "en")
EUROPARL = Task("europarl-100k en-fr", "europarl", "en", "fr", 100_000)


class Trained(NamedTuple):
    model: Path
    run: Run


class Text(NamedTuple):
    warm_up: list[str]
    lines: list[str]  # to be timed


def timing_text(task: Task) -> Text:
    """The dev and test sentences to time, less any that repeats another, a training sentence or one of the warm-up.

    The warm-up has a few dev sentences, as unknown words need kernels and tables of their own. The choice is made on
    tokenised text, so that a raw task gets the same sentences.
    """

    def read(form: Task) -> Text:
        train, dev, test = (list(read_lines(form.source_file(split))) for split in ("train", "dev", "test"))
        first = _WARM_UP_LINES["dev"]
        return Text(train[: _WARM_UP_LINES["train"]] + dev[:first], dev[first:] + test)

    text, tokenized = read(task), read(task._replace(raw=False))
    known = {*read_lines(task._replace(raw=False).source_file("train")), *tokenized.warm_up, ""}
    new = {key: line for key, line in zip(tokenized.lines, text.lines, strict=True) if key not in known}
    return text._replace(lines=list(new.values()))


def bleu(output: str, references: list[Path], tokenize: str = "none") -> float:
    texts = [list(read_lines(path)) for path in references]
    return sacrebleu.corpus_bleu(output.split("\n")[:-1], texts, tokenize=tokenize, force=True).score


def forget_stages() -> None:
    """Make the next training do all its work."""
    os.environ["FSTMT_STAGES"] = str(SCRATCH / "stages")
    shutil.rmtree(SCRATCH / "stages", ignore_errors=True)


@cache
def trained(
    task: Task, recipe: str = "default", *settings: str, threads: int = 1, afresh: bool = False, earlier: bool = False
) -> Trained:
    """Training is timed fairly only if it starts `afresh`; otherwise it reuses the stages of earlier models."""
    if afresh:
        forget_stages()
    model = SCRATCH / f"model-{next(_NUMBERS)}"
    data = "--source", task.training_file(task.source), "--target", task.training_file(task.target)
    dev = "--dev-source", task.source_file("dev"), *(f"--dev-target={path}" for path in task.references("dev"))
    options = "--threads", threads, *["--tokenized"] * (not task.raw), *(f"--set={setting}" for setting in settings)
    return Trained(model, fstmt("train", recipe, "-o", model, *data, *dev, *options, earlier=earlier))


def trained_on_raw_text() -> Path:
    return trained(RAW_EN_FR).model


def read_raw(name: str) -> list[str]:
    return list(read_lines(RAW / f"{name}.gz"))


def raw_bleu(translations: list[str], references: list[str]) -> float:
    return sacrebleu.corpus_bleu(translations, [references]).score


def translated(model: Path, source: Path, *options: object, threads: int = 1, earlier: bool = False) -> Run:
    return fstmt("translate", model, source, "--threads", threads, *options, earlier=earlier)
