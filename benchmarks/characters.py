"""Pronunciation, transliteration and historical spelling, with one recipe for each kind of target."""

import csv
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from benchmarks.measure import DATA, SCRATCH, Row, fstmt, in_turns, megabytes_on_disk, run, write_lines
from benchmarks.speed import fstmt_engine
from benchmarks.tasks import Text, forget_stages, translated
from fstmt.core.lines import read_lines

PEER, RECORDED = "Phonetisaurus", "Phonetisaurus, recorded"
MODEL = SCRATCH / "letters"  # of the latest trial
LANGUAGES = ("fre", "hun", "kor")


class Trial(NamedTuple):
    answers: dict[str, str]
    training_seconds: float


def pairs_in(path: Path) -> list[list[str]]:
    return [cells[:2] for line in read_lines(path) if len(cells := line.split("\t")) > 1 and all(cells[:2])]


def list_words(path: Path) -> list[str]:
    return list(dict.fromkeys(word for word, _ in pairs_in(path)))


def answer_words(model: Path, test: Path) -> dict[str, str]:
    words = list_words(test)
    output = translated(model, write_lines(SCRATCH / "words.txt", words)).output
    return dict(zip(words, output.split("\n")[:-1], strict=True))


def trial(recipe: str, train: Path, test: Path, *options: object) -> Trial:
    forget_stages()
    training = fstmt("train", recipe, "--pairs", train, "-o", MODEL, "--threads", 1, *options)
    return Trial(answer_words(MODEL, test), training.seconds)


def word_error_rate(answers: dict[str, str], test: Path) -> float:
    right = {word for word, answer in pairs_in(test) if answers[word] == answer}
    return 100 * (1 - len(right) / len(answers))


def rows() -> Iterator[Row]:
    folder = DATA / "g2p"
    theirs = {
        row["set"]: row for row in csv.DictReader(read_lines(folder / "phonetisaurus-results.tsv"), delimiter="\t")
    }

    def error_row(task: str, key: str, recipe: str, files: str) -> Row:
        train, test = (folder / files.format(split) for split in ("train", "test"))
        return Row(
            task, "WER", word_error_rate(trial(recipe, train, test).answers, test), RECORDED, float(theirs[key]["WER"])
        )

    # The small sets come first, so that no kernel is left to compile while CMUdict is timed.
    languages = [error_row(f"SIGMORPHON {key}", key, "g2p", f"sigmorphon2020/{key}.{{}}.tsv") for key in LANGUAGES]
    yield from languages
    peer_mean = mean(float(theirs[key]["WER"]) for key in LANGUAGES)
    yield Row("SIGMORPHON, mean", "WER", mean(row.ours for row in languages), RECORDED, peer_mean)
    yield error_row("names, en-Hebrew", "hebrew", "g2p", "wikidata-names/en-hebrew.{}.tsv.gz")
    yield error_row("names, Arabic-en", "ar-en", "characters", "google-ar-en/{}.tsv")
    yield from timed_rows(
        "CMUdict", folder / "cmudict/train.tsv", folder / "cmudict/test.tsv", float(theirs["cmudict"]["WER"])
    )
    yield from historical_rows()


def timed_rows(task: str, train: Path, test: Path, recorded: float) -> Iterator[Row]:
    """Beside PyPI's `phonetisaurus`, if that command is on the path."""
    ours, words, peer_model = trial("g2p", train, test), list_words(test), SCRATCH / "phonetisaurus.fst"
    text = Text(list_words(train)[::100], words)
    yield Row(task, "words/s, once loaded", len(words) / median(fstmt_engine(MODEL)(text).seconds for _ in range(3)))
    rate, jobs = (
        word_error_rate(ours.answers, test),
        [partial(translated, MODEL, write_lines(SCRATCH / "words.txt", words))],
    )
    if not shutil.which("phonetisaurus"):
        yield Row(task, "WER", rate, RECORDED, recorded)
        yield Row(task, "training, CPU s", ours.training_seconds)
        return
    training = run("phonetisaurus", "train", "--model", peer_model, "--casing=ignore", train)
    jobs.append(partial(run, "phonetisaurus", "predict", "--model", peer_model, "--casing=ignore", "--", *words))
    timed = in_turns(jobs, 3)
    speed, their_speed = (len(words) / median(each.seconds for each in runs) for runs in timed)
    answers = dict.fromkeys(words, "") | dict(line.partition(" ")[::2] for line in timed[1][0].output.splitlines())
    yield Row(task, "WER", rate, PEER, word_error_rate(answers, test))
    yield Row(task, "training, CPU s", ours.training_seconds, PEER, training.seconds)
    yield Row(task, "words/s, with start-up", speed, PEER, their_speed)
    yield Row(task, "model, MB on disk", megabytes_on_disk(MODEL), PEER, megabytes_on_disk(peer_model))


def historical_rows() -> Iterator[Row]:
    train, dev, test = (DATA / f"histnorm/german-ridges.{part}.tsv" for part in ("train", "dev", "test"))
    for task, options in {
        "historical German": (),
        "historical German, with a word list": ("--lm-text", DATA / "histnorm/modern-words.de.xz"),
    }.items():
        answers = trial("characters", train, test, "--dev-pairs", dev, *options).answers
        yield Row(task, "word accuracy", 100 * mean(answers[old] == new for old, new in pairs_in(test)))
