"""Translating text, beside the earlier release and whichever peers are installed."""

from collections.abc import Iterator
from functools import partial
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from benchmarks.measure import EARLIER, Row, in_turns, megabytes_on_disk
from benchmarks.speed import ROUNDS, compare, comparison_rows, fstmt_engine, moses_engines, transformer_engines
from benchmarks.tasks import (
    EN_DE,
    EN_FR,
    EUROPARL,
    FISHER,
    RAW_EN_FR,
    TANAKA,
    Task,
    Trained,
    timing_text,
    trained,
    translated,
)


class Moses(NamedTuple):
    """Its best BLEU, and how many times as fast the earlier release was when the two ran side by side."""

    name: str
    bleu: float
    translating: float | None = None
    training: float | None = None


MOSES = {
    EN_FR: [Moses("strong Moses", 60.4, 89.2, 29.6), Moses("plain Moses", 59.0, 19.5)],
    EN_DE: [Moses("strong Moses", 37.3, 14.4, 23.9), Moses("plain Moses", 35.9, 3.55)],
    TANAKA: [Moses("plain Moses", 31.8)],
    EUROPARL: [Moses("strong Moses", 36.6, 261, 24.2), Moses("plain Moses", 34.6)],
}
NARROW = "--beam 3 --expansions 6"


def rows() -> Iterator[Row]:
    for task, systems in MOSES.items():
        yield from task_rows(task, systems, trainings=2 if task is EUROPARL else 3)
    yield raw_text_row(RAW_EN_FR, EN_FR)
    yield Row(FISHER.name, "BLEU", _score(FISHER), "plain Moses", 30.6)
    yield Row(f"{EN_FR.name}, monotone", "BLEU", _score(EN_FR, "monotone"), "plain Moses", 56.3)
    scores = [_score(EN_FR, "default", f"tune.seed={seed}") for seed in range(3)]
    yield Row(EN_FR.name, "BLEU, spread over three tuning seeds", max(scores) - min(scores))


def _score(task: Task, *recipe: str) -> float:
    return task.bleu(translated(trained(task, *recipe).model, task.source_file("test")).output)


def train_both(task: Task, recipe: str, rounds: int) -> list[Trained]:
    """Today's model and the earlier release's. The quickest round counts, as the first may compile kernels."""
    jobs = [partial(trained.__wrapped__, task, recipe, afresh=True, earlier=earlier) for earlier in (False, True)]
    return [min(each, key=attrgetter("run.seconds")) for each in in_turns(jobs, rounds)]


def training_rows(task: str, now: Trained, before: Trained) -> Iterator[Row]:
    yield Row(task, "training and tuning, CPU s", now.run.seconds, EARLIER, before.run.seconds)
    yield Row(task, "training, MB resident", now.run.megabytes, EARLIER, before.run.megabytes)
    yield Row(task, "model, MB on disk", megabytes_on_disk(now.model), EARLIER, megabytes_on_disk(before.model))


def task_rows(task: Task, systems: list[Moses], trainings: int, rounds: int = ROUNDS) -> Iterator[Row]:
    now, before = train_both(task, "default", trainings)
    engines = {
        "fstmt": fstmt_engine(now.model),
        EARLIER: fstmt_engine(before.model, earlier=True),
        NARROW: fstmt_engine(now.model, with_search={"beam": 3, "expansions": 6}),
        **moses_engines(task),
        **(transformer_engines() if task.target == EN_DE.target else {}),
    }
    results = compare(task, engines, rounds)
    ours, narrow = results.pop("fstmt"), results.pop(NARROW)
    yield from training_rows(task.name, now, before)
    for peer, theirs in results.items():
        yield from comparison_rows(task.name, ours, peer, theirs)
    yield from comparison_rows(f"{task.name}, {NARROW}", narrow, "default search", ours)
    for moses in systems:
        yield Row(task.name, "BLEU", ours.bleu, moses.name, moses.bleu)
        for work, gain, recorded in (
            ("translating", ours.speed / results[EARLIER].speed, moses.translating),
            ("training", before.run.seconds / now.run.seconds, moses.training),
        ):
            if recorded:
                yield Row(task.name, f"{work}, times as fast as {moses.name} (implied, not run)", gain * recorded)


def raw_text_row(raw: Task, tokenized: Task, rounds: int = ROUNDS) -> Row:
    """The same sentences in both forms, each through a model of that form."""
    texts = {task: timing_text(task) for task in (raw, tokenized)}
    jobs = [partial(fstmt_engine(trained(task).model), text) for task, text in texts.items()]
    ours, theirs = (len(texts[raw].lines) / median(each.seconds for each in runs) for runs in in_turns(jobs, rounds))
    return Row(raw.name, "sentences/s, with protection", ours, "tokenised", theirs)
