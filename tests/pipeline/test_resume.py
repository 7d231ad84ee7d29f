"""Training that is interrupted, runs out of disk, or shares its cache and its output with another run."""

import errno
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest
from toy_data import contents, toy_corpus, write

import fstmt
from fstmt import FstmtError
from fstmt.pipeline.cache import StageRunner
from fstmt.pipeline.data.parallel_text import ParallelText
from fstmt.pipeline.data.reading import GivenData
from fstmt.pipeline.recipe import load_recipe
from fstmt.pipeline.reports.report import read_report
from fstmt.pipeline.training import run_experiment

TRAIN, DEV = toy_corpus(40), toy_corpus(8, seed=1)


def train(output, progress=None):
    recipe = load_recipe("default", {"text.tokenized": True, "tune.iterations": 1})
    given = GivenData(ParallelText(TRAIN[0], [TRAIN[1]]), ParallelText(DEV[0], [DEV[1]]))
    return run_experiment(recipe, given, output, None, StageRunner(progress))[1].training.timings


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """The model's files, and the titles of its stages."""
    folder = tmp_path_factory.mktemp("undisturbed") / "model"
    titles = [timing.stage for timing in train(folder)]
    return contents(folder), titles


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    folder = tmp_path_factory.mktemp("older") / "model"
    fstmt.train("monotone", folder, source=["a"], target=["A"], tokenized=True)
    return folder


@pytest.fixture
def output(older, undisturbed, tmp_path, monkeypatch):
    """An older model in the place of the new one, and an empty cache."""
    monkeypatch.setenv("FSTMT_STAGES", str(tmp_path / "stages"))
    return Path(shutil.copytree(older, tmp_path / "model"))


def test_interrupted_in_each_stage_in_turn(undisturbed, older, output):
    expected, titles = undisturbed
    assert len(titles) > 10
    for title in titles:

        def interrupt(stage, done, title=title):
            if stage == title:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            train(output, interrupt)
        assert contents(output) == contents(older)
    assert [timing.stage for timing in train(output) if not timing.cached] == ["Saving"]
    assert contents(output) == expected


@pytest.mark.parametrize("fraction", [0, 0.3, 0.6, 0.9, 1])
def test_a_disk_that_fills_at_any_point(undisturbed, older, output, tmp_path, monkeypatch, fraction):
    real_open, files, room = Path.open, count(), float("inf")

    def open_file(path, mode="r", *arguments, **options):
        if mode == "wb" and next(files) >= room:
            real_open(path, mode).close()  # as on a real disk, the name is made before the writing fails
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(path, mode, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_file)
        train(tmp_path / "counted")
        shutil.rmtree(tmp_path / "stages")
        room, files = int(fraction * (next(files) - 1)), count()
        with pytest.raises(FstmtError, match="No space left"):
            train(output)
    assert contents(output) == contents(older)
    assert not list(tmp_path.rglob("*.unfinished"))
    assert train(output)[0].cached == (fraction > 0)
    assert contents(output) == undisturbed[0]


def test_two_runs_at_once_in_one_cache_and_one_output(undisturbed, output):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(train, [output, output]))
    assert contents(output) == undisturbed[0]
    assert all(timing.cached for timing in train(None))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_killed_halfway_through_writing_a_stage_then_resumed_by_two_processes(undisturbed, older, output, tmp_path):
    options = ["--source", "--target", "--dev-source", "--dev-target"]
    files = [f"{option}={write(tmp_path / option, text)}" for option, text in zip(options, TRAIN + DEV, strict=True)]
    arguments = ["train", "default", "-o", output, "--tokenized", "--set=tune.iterations=1", "--threads=1", *files]
    doomed = """
import os, signal, sys
from fstmt.cli.app import main
def kill(event, details):
    if event == "open" and "/.segment_corpus-" in str(details[0]) and str(details[0]).endswith(".json"):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill)
main()
"""
    assert subprocess.run([sys.executable, "-c", doomed, *arguments], capture_output=True).returncode == -9
    assert list(tmp_path.glob("stages/.segment_corpus-*.unfinished/*.npy"))
    assert contents(output) == contents(older)
    runs = [subprocess.Popen([sys.executable, "-m", "fstmt", *arguments], stderr=subprocess.PIPE) for _ in range(2)]
    messages = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], messages
    assert contents(output) == undisturbed[0]
    assert [timing.cached for timing in read_report(output).training.timings[:2]] == [True, True]
    assert not list(tmp_path.rglob("*.unfinished"))
