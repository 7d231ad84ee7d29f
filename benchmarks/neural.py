"""The neural recipes beside `default` and `g2p`, and their speed beside a Transformer's in CTranslate2.

The whole topic trains for about an hour. `python -m benchmarks.neural MODEL` only times a model of multi30k en-de.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks.characters import LANGUAGES, trial, word_error_rate
from benchmarks.measure import DATA, Row
from benchmarks.real_data import fill_catalogues, score_dev, score_entries
from benchmarks.speed import compare, comparison_rows, fstmt_engine, transformer_engines
from benchmarks.tasks import EN_DE, EN_FR, EUROPARL, FISHER, TANAKA, Task, trained, translated


def rows() -> Iterator[Row]:
    model, run = trained(EN_DE, "neural", afresh=True)
    yield Row(EN_DE.name, "training and tuning, CPU s", run.seconds)
    yield from speed_rows(model)
    for task in (EN_DE, EN_FR, TANAKA, EUROPARL, FISHER):
        neural = model if task is EN_DE else trained(task, "neural").model
        yield Row(task.name, "BLEU", _score(task, neural), "default", _score(task, trained(task).model))
    yield from pronunciation_rows()
    yield from small_corpus_rows()


def _score(task: Task, model: Path) -> float:
    return task.bleu(translated(model, task.source_file("test")).output)


def pronunciation_rows() -> Iterator[Row]:
    def error_row(task: str, files: str) -> Row:
        train, test = (DATA / "g2p" / files.format(split) for split in ("train", "test"))
        ours, plain = (word_error_rate(trial(recipe, train, test).answers, test) for recipe in ("neural-g2p", "g2p"))
        return Row(task, "WER", ours, "g2p", plain)

    languages = [error_row(f"SIGMORPHON {key}", f"sigmorphon2020/{key}.{{}}.tsv") for key in LANGUAGES]
    yield from languages
    yield Row(
        "SIGMORPHON, mean",
        "WER",
        mean(row.ours for row in languages),
        "g2p",
        mean(row.theirs or 0 for row in languages),
    )
    yield error_row("CMUdict", "cmudict/{}.tsv")


def small_corpus_rows() -> Iterator[Row]:
    for language in ("aym", "bzd"):
        yield Row(
            f"AmericasNLP es-{language}", "chrF", score_dev(language, recipe="neural"), "default", score_dev(language)
        )
    for language in ("de", "pl", "zh_CN"):
        ours, plain = (score_entries(fill_catalogues(language, recipe=recipe)) for recipe in ("neural", "default"))
        yield Row(f"l10n en-{language}", "chrF", ours, "default", plain)


def speed_rows(model: Path) -> Iterator[Row]:
    results = compare(EN_DE, {"fstmt": fstmt_engine(model), **transformer_engines()}, rounds=3)
    ours = results.pop("fstmt")
    for peer, theirs in results.items():
        yield from comparison_rows(EN_DE.name, ours, peer, theirs)


if __name__ == "__main__":
    for row in speed_rows(Path(sys.argv[1])):
        ratio = row.ours / (row.theirs or 1)
        print(f"{row.measure}: {row.ours:,.1f}; {row.peer}: {row.theirs:,.1f}; ratio {ratio:.2f}")
