import os

import pytest
import typer

from benchmarks import tasks
from benchmarks.commands import COMMANDS
from benchmarks.measure import Run, time_in_turns, write_lines
from benchmarks.speed import compare, moses_engines
from fstmt.cli.app import app


def test_every_command_is_timed():
    groups = typer.main.get_command(app).commands
    names = [f"{name} {sub}".strip() for name, group in groups.items() for sub in getattr(group, "commands", [""])]
    assert "lm score" in names
    assert [name for name in names if not any(f"{row.line} ".startswith(f"{name} ") for row in COMMANDS)] == []


@pytest.fixture
def task(tmp_path, monkeypatch):
    """A corpus whose test set repeats a training line, a line of the warm-up, and lines that are timed."""
    dev = [f"dev line number {n}" for n in range(102)]
    splits = {
        "train": ["a b c d", "e f", "a b c d", "g", "g"],
        "dev": dev,
        "test": ["e f", dev[0], dev[101], *["x y z w"] * 2],
    }
    (tmp_path / "toy/raw").mkdir(parents=True)
    for split, lines in splits.items():
        write_lines(tmp_path / f"toy/{split}.en", lines)
        write_lines(tmp_path / f"toy/{split}.fr", map(str.upper, lines))
        write_lines(tmp_path / f"toy/raw/{split}.en", (f"{line}{'!' * n}" for n, line in enumerate(lines)))
    monkeypatch.setattr(tasks, "DATA", tmp_path)
    return tasks.Task("toy", "toy", "en", "fr")


def test_only_new_sentences_are_timed_and_raw_text_gets_the_same_ones(task):
    expected = ["dev line number 100", "dev line number 101", "x y z w"]
    assert tasks.timing_text(task).lines == expected
    assert [line.rstrip("!") for line in tasks.timing_text(task._replace(raw=True)).lines] == expected
    assert task._replace(pairs=1).held_out_lines() == ["e f", "g"]


def test_jobs_take_turns_and_get_each_input_once():
    calls = []
    time_in_turns([lambda part, name=name: calls.append((name, part)) for name in "ab"], [0], [1, 2, 3], rounds=2)
    assert calls == [(name, part) for part in ([0], [1, 3], [2]) for name in "ab"]


def test_moses2_is_run_when_it_is_on_the_path_and_has_a_configuration(task, tmp_path, monkeypatch):
    mock = write_lines(
        tmp_path / "moses2", ["#!/bin/sh", '[ "$1 $2 $3 $4 $5" = "-f my.ini -threads 1 -i" ] && tr a-z A-Z <"$6"']
    )
    mock.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert moses_engines(task) == {}
    monkeypatch.setenv("FSTMT_MOSES_TOY_EN_FR", "my.ini")
    assert moses_engines(task)["moses2"](tasks.Text(["warm", "up"], ["one", "two"])).output == "ONE\nTWO\n"


def test_speed_is_the_median_of_the_rounds_and_bleu_is_of_the_whole_test_set(task):
    seconds = iter([100, 2, 12, 3])

    def engine(text):
        return Run("".join(f"{line.upper()}\n" for line in text.lines), next(seconds), 0, 0)

    result = compare(task, {"mock": engine}, rounds=3)["mock"]
    assert (result.bleu, result.speed) == pytest.approx((100, 12 / 3))
