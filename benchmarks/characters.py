"""Pronunciation, transliteration and historical spelling, with one recipe for each kind of target."""

import csv
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.measure import DATA, Row, fstmt, scaled
from fstmt.core.lines import read_lines
from fstmt.system.system import load

PEER = "Phonetisaurus"
LANGUAGES = ("fre", "hun", "kor")


class Trial(NamedTuple):
    answers: dict[str, str]
    training_seconds: float
    words_per_second: float
    words_per_second_once_loaded: float


def pairs_in(path: Path) -> list[list[str]]:
    return [cells[:2] for line in read_lines(path) if len(cells := line.split("\t")) > 1 and all(cells[:2])]


def trial(recipe: str, train: Path, test: Path, *options: object) -> Trial:
    words = list(dict.fromkeys(word for word, _ in pairs_in(test)))
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, FSTMT_STAGES=f"{name}/stages"):
        model, listed = Path(name, "model"), Path(name, "words.txt")
        listed.write_text("".join(word + "\n" for word in words), "utf-8")
        training = fstmt("train", recipe, "--pairs", train, "-o", model, "--threads", 1, *options)
        system = load(model)
        system.translate(words[:10], threads=1)
        started = time.process_time()
        system.translate(words, threads=1)
        seconds = scaled(time.process_time() - started)
        done = fstmt("translate", model, listed, "--threads", 1)
    answers = dict(zip(words, done.output.split("\n")[:-1], strict=True))
    return Trial(answers, training.seconds, len(words) / done.seconds, len(words) / seconds)


def word_error_rate(answers: dict[str, str], test: Path) -> float:
    right = {word for word, answer in pairs_in(test) if answers[word] == answer}
    return 100 * (1 - len(right) / len(answers))


def rows() -> Iterator[Row]:
    folder = DATA / "g2p"
    theirs = {
        row["set"]: row for row in csv.DictReader(read_lines(folder / "phonetisaurus-results.tsv"), delimiter="\t")
    }

    def error_row(task: str, key: str, recipe: str, files: str) -> tuple[Row, Trial]:
        found = trial(recipe, folder / files.format("train"), folder / files.format("test"))
        rate = word_error_rate(found.answers, folder / files.format("test"))
        return Row(task, "WER", rate, PEER, float(theirs[key]["WER"])), found

    # The small sets come first, so that no kernel is left to compile while CMUdict is timed.
    languages = [error_row(f"SIGMORPHON {key}", key, "g2p", f"sigmorphon2020/{key}.{{}}.tsv")[0] for key in LANGUAGES]
    yield from languages
    peer_mean = mean(float(theirs[key]["WER"]) for key in LANGUAGES)
    yield Row("SIGMORPHON, mean", "WER", mean(row.ours for row in languages), PEER, peer_mean)
    yield error_row("names, en-Hebrew", "hebrew", "g2p", "wikidata-names/en-hebrew.{}.tsv.gz")[0]
    yield error_row("names, Arabic-en", "ar-en", "characters", "google-ar-en/{}.tsv")[0]
    row, cmu = error_row("CMUdict", "cmudict", "g2p", "cmudict/{}.tsv")
    yield row
    yield Row("CMUdict", "training, CPU s", cmu.training_seconds, PEER, float(theirs["cmudict"]["train_cpu_s"]))
    speed = float(theirs["cmudict"]["words_per_cpu_s"])
    yield Row("CMUdict", "words/s, with start-up", cmu.words_per_second, PEER, speed)
    yield Row("CMUdict", "words/s, once loaded", cmu.words_per_second_once_loaded)
    yield from historical_rows()


def historical_rows() -> Iterator[Row]:
    train, dev, test = (DATA / f"histnorm/german-ridges.{part}.tsv" for part in ("train", "dev", "test"))
    for task, options in {
        "historical German": (),
        "historical German, with a word list": ("--lm-text", DATA / "histnorm/modern-words.de.xz"),
    }.items():
        answers = trial("characters", train, test, "--dev-pairs", dev, *options).answers
        yield Row(task, "word accuracy", 100 * mean(answers[old] == new for old, new in pairs_in(test)))
