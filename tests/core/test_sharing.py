"""Models and caches that several processes or users share, or that cannot be written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fstmt
from fstmt.cli.tune import tune
from fstmt.core import folders, storage
from fstmt.core.errors import FstmtError
from fstmt.pipeline import retuning
from fstmt.pipeline.cache import StageRunner

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")

STORED = dict[str, np.ndarray]
PRELUDE = """
import sys, numpy as np
from pathlib import Path
from fstmt.core import storage
folder, who, STORED = Path(sys.argv[1]), int(sys.argv[2]), dict[str, np.ndarray]
print(flush=True)
input()
"""
SAVE_AND_LOAD = """
for turn in range(60):
    storage.check_destination(folder)
    storage.save({str(key): np.full(key + 1, who * 100 + turn % 3) for key in range(12)}, folder, durable=False)
    for _ in range(3):
        arrays = storage.load(STORED, folder)
        assert len(arrays) == 12 and len(set(np.concatenate(list(arrays.values())))) == 1
"""
COUNT = """
done = 0
while done < 25:
    try:
        revision = storage.read_revision(folder)
        storage.save({"n": storage.load(STORED, folder)["n"] + 1}, folder, replacing=revision)
        done += 1
    except storage.ChangedError:
        pass
"""


def race(script, folder, processes=4):
    """Run the script in several processes, each with its own cache, all released at one moment."""
    runs = [
        subprocess.Popen(
            [sys.executable, "-c", PRELUDE + script, folder, str(who)],
            env=os.environ | {"FSTMT_CACHE": f"{folder}-cache{who}"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        for who in range(processes)
    ]
    for run in runs:
        run.stdout.readline()
    for run in runs:
        os.write(run.stdin.fileno(), b"\n")
    assert [run.communicate()[1].decode() for run in runs] == [""] * processes


@pytest.mark.parametrize("exists", [False, True])
def test_savers_with_different_caches_never_break_a_folder_or_a_load(tmp_path, exists):
    if exists:
        (tmp_path / "m").mkdir()
    race(SAVE_AND_LOAD, tmp_path / "m")
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
    assert len(list((tmp_path / "m").iterdir())) == 13


def test_no_update_is_lost(tmp_path):
    storage.save({"n": np.zeros(1)}, tmp_path / "m")
    race(COUNT, tmp_path / "m")
    assert storage.load(STORED, tmp_path / "m")["n"] == 100


def test_a_model_saved_during_tuning_is_kept(demo_model, demo_system, tmp_path, monkeypatch):
    model = shutil.copytree(demo_model, tmp_path / "m")
    (tmp_path / "text").write_text("The dog.\n")

    def save_another(old, *_):
        demo_system.with_weights({"lm": 7}).save(model)
        return old, None

    monkeypatch.setattr(retuning, "tune_model", save_another)
    with pytest.raises(FstmtError, match="during tuning"):
        tune(model, [str(tmp_path / "text")], [tmp_path / "text"])
    assert fstmt.load(model).weights["lm"] == 7


def test_saving_again_keeps_a_model_private(tmp_path):
    storage.save({"n": np.zeros(1)}, tmp_path / "m")
    (tmp_path / "m" / storage.MANIFEST).chmod(0o600)
    storage.save({"n": np.ones(1)}, tmp_path / "m")
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "m").iterdir()} == {0o600}


def double(numbers: np.ndarray) -> np.ndarray:
    return 2 * numbers


def test_stages_are_private_in_a_public_folder(tmp_path, monkeypatch):
    tmp_path.chmod(0o777)
    monkeypatch.setenv("FSTMT_STAGES", str(tmp_path))
    monkeypatch.setattr("fstmt.pipeline.cache.code_fingerprint", str)
    StageRunner().call_cached("Doubling", double, [np.arange(3)])
    assert sorted(path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")) == [0o600, 0o600, 0o700]


@pytest.mark.parametrize("plant", [lambda path: (path.mkdir(), path.chmod(0o777)), lambda path: path.symlink_to(".")])
def test_a_spare_cache_that_others_could_fill_is_not_used(tmp_path, monkeypatch, plant):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    folders.fallback_cache_folder().rmdir()
    plant(tmp_path / f"fstmt-{os.geteuid()}")
    assert folders.fallback_cache_folder() is None


USE_THE_CACHE = """
import sys, numpy as np
from pathlib import Path
from fstmt.core import storage, text_fields
from fstmt.core.shards import count_ids
from fstmt.pipeline.cache import StageRunner
from fstmt.pipeline.cache_eviction import evict_old_entries
assert text_fields.Fields.of(["a b"])[0].texts() == ["a", "b"]
stages = StageRunner()
storage.save(stages.call_cached("Counting", count_ids, [np.arange(3), 3]), Path(sys.argv[1]), durable=False)
evict_old_entries()
print(bool(text_fields._copy_as_lines.stats.cache_hits), stages.timings[0].cached)
"""


@pytest.fixture
def run_unprivileged(tmp_path):
    """Run Python so that permissions bind it, even if the tests run as root."""
    prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner"] if os.geteuid() == 0 else []
    if prefix and (not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode):
        pytest.skip("root cannot give up its privileges here")
    (tmp_path / "tmp").mkdir()
    variables = {"FSTMT_CACHE": str(tmp_path / "cache"), "FSTMT_STAGES": "", "TMPDIR": str(tmp_path / "tmp")}

    def run(script, argument):
        done = subprocess.run(
            [*prefix, sys.executable, "-c", script, argument],
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    yield run
    subprocess.run(["chmod", "-R", "u+w", tmp_path], check=True)


def make_read_only(folder):
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)


def test_a_ready_read_only_cache_is_used(run_unprivileged, tmp_path):
    assert run_unprivileged(USE_THE_CACHE, tmp_path / "m") == ["False", "False"]
    make_read_only(tmp_path / "cache")
    assert run_unprivileged(USE_THE_CACHE, tmp_path / "m") == ["True", "True"]
    assert list((tmp_path / "tmp").iterdir()) == []


def test_an_empty_read_only_cache_gives_way_to_a_private_one(run_unprivileged, tmp_path):
    (tmp_path / "cache").mkdir(0o555)
    in_package = set(folders.PACKAGE_FOLDER.rglob("*.nbi"))
    assert run_unprivileged(USE_THE_CACHE, tmp_path / "m") == ["False", "False"]
    assert run_unprivileged(USE_THE_CACHE, tmp_path / "m") == ["True", "False"]
    assert [(path.name, path.stat().st_mode & 0o777) for path in (tmp_path / "tmp").iterdir()] == [
        (f"fstmt-{os.geteuid()}", 0o700)
    ]
    assert set(folders.PACKAGE_FOLDER.rglob("*.nbi")) == in_package


def test_a_read_only_model_loads(run_unprivileged, demo_model, tmp_path):
    model = shutil.copytree(demo_model, tmp_path / "shelf" / "m")
    make_read_only(model.parent)
    assert "lm" in run_unprivileged("import fstmt, sys; print(*fstmt.load(sys.argv[1]).weights)", model)


def test_a_checkout_and_a_wheel_are_one_version(tmp_path):
    def version(root):
        script = "from fstmt.core.code_fingerprints import package_fingerprint; print(package_fingerprint())"
        return subprocess.check_output([sys.executable, "-c", script], cwd=root)

    wheel = shutil.copytree(folders.PACKAGE_FOLDER, tmp_path / "fstmt", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(folders.bundled_folder("grammars"), wheel / "grammars", dirs_exist_ok=True)
    module = Path(wheel, "core", "heap.py")
    module.write_bytes(module.read_bytes().replace(b"\n", b"\r\n"))
    assert version(tmp_path) == version(folders.PACKAGE_FOLDER.parent)
    module.write_bytes(module.read_bytes() + b"CHANGED = 1\n")
    assert version(tmp_path) != version(folders.PACKAGE_FOLDER.parent)


def test_a_place_that_cannot_be_written_is_refused_before_training(run_unprivileged, tmp_path):
    (tmp_path / "shelf").mkdir(0o555)
    script = "import fstmt, sys\ntry: fstmt.train('default', sys.argv[1])\nexcept fstmt.FstmtError as e: print(e)"
    assert run_unprivileged(script, tmp_path / "shelf" / "new" / "m")[-3:] == ["cannot", "be", "written"]


def test_a_mount_point_is_saved_from_inside(tmp_path, monkeypatch):
    (folder := tmp_path / "m").mkdir()
    monkeypatch.setattr(os.path, "ismount", lambda path: path == folder)
    os.utime(tmp_path, (0, 0))
    storage.save({"n": np.ones(1)}, folder)
    assert (storage.load(STORED, folder)["n"], len(list(folder.iterdir())), tmp_path.stat().st_mtime) == (1, 2, 0)
