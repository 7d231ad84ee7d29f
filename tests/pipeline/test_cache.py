"""The stage cache: what a change reruns, damage, and eviction."""

import os

import numpy as np
import pytest
from toy_data import contents, toy_corpus, train_toy

from fstmt.cli.cache import clear, show
from fstmt.core.code_fingerprints import code_fingerprint
from fstmt.pipeline import cache, cache_eviction
from fstmt.pipeline.cache import StageRunner
from fstmt.pipeline.data.parallel_text import ParallelText
from fstmt.pipeline.data.reading import GivenData
from fstmt.pipeline.recipe import load_recipe
from fstmt.pipeline.training import run_experiment

DEV = toy_corpus(8, seed=1)


def rerun(changes=None, dev=DEV):
    """The stages that had to run."""
    recipe = load_recipe("default", {"text.tokenized": True, "tune.iterations": 1} | (changes or {}))
    source, target = toy_corpus(40)
    given = GivenData(ParallelText(source, [target]), ParallelText(dev[0], [dev[1]]))
    return {
        timing.stage
        for timing in run_experiment(recipe, given, None, None, StageRunner())[1].training.timings
        if not timing.cached
    }


@pytest.fixture(autouse=True)
def stages(tmp_path, monkeypatch):
    monkeypatch.setenv("FSTMT_STAGES", str(tmp_path / "stages"))
    return tmp_path / "stages"


def test_stages_mapped_from_their_files_give_the_same_model(tmp_path, monkeypatch):
    train_toy(output=tmp_path / "in-memory")
    monkeypatch.setenv("FSTMT_STAGES", str(tmp_path / "others"))
    monkeypatch.setattr("fstmt.pipeline.cache._LARGE_BYTES", 0)
    system = train_toy(output=tmp_path / "mapped")
    assert contents(tmp_path / "mapped") == contents(tmp_path / "in-memory")
    assert isinstance(system.components["word-choice"].model.weights.base, np.memmap)


def test_a_change_reruns_only_what_depends_on_it(monkeypatch):
    everything = rerun()
    assert {"Tokenising", "Aligning words", "Tuning"} < everything
    assert rerun() == rerun({"description": "another", "mbr.scale": 2, "score.lowercase": True}) == set()
    assert rerun({"tune.seed": 1}) == rerun({"search.beam": 3}) == rerun(dev=toy_corpus(8, seed=2)) == {"Tuning"}
    assert rerun({"ngrams.lm.order": 2}) == {"Estimating lm", "Tuning"}
    assert rerun({"units.max_translations": 3}) <= {"Extracting units", "Learning word forms", "Tuning"}
    monkeypatch.setattr(
        cache, "code_fingerprint", lambda module: code_fingerprint(module) + "new" * ("align" in module)
    )
    assert rerun() == {"Aligning words"}


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"{")])
def test_a_damaged_stage_is_run_again_once(stages, damage):
    rerun()
    damage(next(stages.glob("align-*/fstmt.json")))
    assert rerun() == {"Aligning words"}
    assert rerun() == set()


@pytest.fixture
def filled(tmp_path, stages, monkeypatch):
    """A made-up cache, with each entry's file by name. Its age in days follows the name."""
    monkeypatch.setattr(cache_eviction, "get_kernel_folder", lambda: tmp_path / "kernels")
    monkeypatch.setenv("FSTMT_DOWNLOADS", str(tmp_path / "downloads"))
    places = {
        ("new stage", 0): stages / f"align-{'a' * 32}/x",
        ("old stage", 5): stages / f"align-{'b' * 32}/x",
        ("not ours", 99): stages / "thesis/x",
        ("current kernels", 99): tmp_path / "kernels" / code_fingerprint("fstmt.search.decoder") / "x",
        ("recent kernels", 1): tmp_path / "kernels" / ("0" * 16) / "x",
        ("old kernels", 99): tmp_path / "kernels" / ("1" * 16) / "x",
        ("download", 99): tmp_path / "downloads" / f"{'c' * 32}-a.txt",
    }
    for (_, days), path in places.items():
        path.parent.mkdir(parents=True)
        path.write_bytes(bytes(200_000))
        os.utime(path.parent, (0, path.stat().st_mtime - days * 86400))
    return lambda: {name for (name, _), path in places.items() if not path.exists()}


def test_eviction_takes_the_least_recent_stages_and_old_kernels_of_other_versions(filled, monkeypatch):
    monkeypatch.setattr(cache_eviction, "MAX_STAGE_BYTES", 300_000)
    cache_eviction.evict_old_entries()
    assert filled() == {"old stage", "old kernels"}


def test_show_and_clear(filled, capfd):
    show()
    rows = [line.split()[:3] for line in capfd.readouterr().out.splitlines()]
    assert rows[:4] == [
        ["stages", "2", "0.4"],
        ["align", "2", "0.4"],
        ["downloads", "1", "0.2"],
        ["kernels", "3", "0.6"],
    ]
    clear()
    assert filled() == (usual := {"new stage", "old stage", "recent kernels", "old kernels"})
    clear(downloads=True, kernels=True)
    assert filled() == usual | {"download", "current kernels"}
