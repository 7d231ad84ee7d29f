"""Models packed into one file."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from toy_data import contents, write

import fstmt
from fstmt.core.errors import FstmtError
from fstmt.system.model_files import load_model, stamp_model, update_model

LINES = ["The dog is black.", "I have a red bicycle.", "My sister reads 3 books in Zadomir."]
SECRET = "the vault opens at dawn"


@pytest.fixture
def packed(demo_system, tmp_path):
    demo_system.pack(tmp_path / "demo.fstmt")
    return tmp_path / "demo.fstmt"


def test_a_packed_model_is_the_same_model(demo_model, packed, tmp_path):
    fstmt.load(packed).save(tmp_path / "again")
    assert contents(tmp_path / "again") == contents(demo_model)


def test_a_small_one_translates_at_nearly_the_same_costs(demo_system, packed, tmp_path):
    demo_system.pack(tmp_path / "small.fstmt", small=True)
    assert (tmp_path / "small.fstmt").stat().st_size < packed.stat().st_size / 4
    for small, whole in zip(
        fstmt.load(tmp_path / "small.fstmt").nbest(LINES, 1), demo_system.nbest(LINES, 1), strict=True
    ):
        assert small[0].text == whole[0].text
        assert small[0].score == pytest.approx(whole[0].score, abs=0.7)


@pytest.mark.parametrize("cost", [-1000, 1000])
def test_a_small_one_keeps_huge_costs(tmp_path, cost):
    system = fstmt.build(tables=[write(tmp_path / "table.tsv", [f"the\tle\t{cost}", "dog\tchien"])])
    system.pack(tmp_path / "small.fstmt", small=True)
    assert fstmt.load(tmp_path / "small.fstmt").translate("the dog") == "le chien"


def test_commands_open_and_change_the_file(cli, demo_model, tmp_path):
    cli("pack", demo_model, "-o", packed := tmp_path / "new/demo.fstmt", "--small")
    size = packed.stat().st_size
    assert cli("translate", packed, stdin=LINES[0]).stdout == "El perro es negro.\n"
    assert "word-choice" in cli("info", packed).stdout
    cli("update", packed, "--pairs", write(tmp_path / "fix.tsv", ["The dog is black.\tEl can es negro."]))
    source, target = write(tmp_path / "en", LINES), write(tmp_path / "es", ["El perro es negro."] * 3)
    cli("tune", packed, "--source", source, "--target", target, "--set", "search.expansions=9")
    system = fstmt.load(packed)
    assert (system.translate(LINES[0]), system.model.search.expansions) == ("El can es negro.", 9)
    assert packed.stat().st_size < 1.3 * size
    assert list(packed.parent.iterdir()) == [packed]


def test_the_memory_is_left_out_unless_it_is_asked_for(cli, tmp_path):
    pairs = [(SECRET, "X Y"), ("the dog", "D")]
    system = fstmt.train("default", tmp_path / "model", pairs=pairs, settings={"memory": True}, threads=1)
    system.pack(tmp_path / "bare")
    cli("pack", tmp_path / "model", "-o", tmp_path / "whole", "--memory")
    assert SECRET.encode() not in (tmp_path / "bare").read_bytes()
    assert fstmt.load(tmp_path / "whole").run(SECRET).match.origin == "corpus-memory"
    assert "corpus-memory" not in fstmt.load(tmp_path / "whole", memory=False).components
    update_model(tmp_path / "whole", lambda model: model)
    assert "corpus-memory" in fstmt.load(tmp_path / "whole").components
    with pytest.raises(FstmtError, match="is not a packed model"):
        system.pack(tmp_path / "model.memory")
    with pytest.raises(FstmtError, match="is not an fstmt model"):
        fstmt.load(tmp_path / "model.memory")


def test_only_a_packed_model_is_replaced(cli, demo_system, packed, tmp_path):
    for place in write(tmp_path / "notes.txt", ["mine"]), tmp_path:
        with pytest.raises(FstmtError, match="is not a packed model"):
            demo_system.pack(place)
    with pytest.raises(FstmtError, match="standard output"):
        demo_system.pack("-")
    assert "one of the inputs" in cli("pack", packed, "-o", packed, "--small", fails=True).stderr
    packed.chmod(0o600)
    stamp = stamp_model(packed)
    demo_system.pack(packed, small=True)
    assert packed.stat().st_mode & 0o777 == 0o600
    assert stamp_model(packed) != stamp


def test_no_change_to_the_file_is_lost(packed):
    def count(model):
        return replace(model, search=replace(model.search, expansions=model.search.expansions + 1))

    before = load_model(packed).search.expansions
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: update_model(packed, count), range(9)))
    assert load_model(packed).search.expansions == before + 9


@pytest.mark.parametrize("small", [False, True])
def test_a_damaged_file_is_named_or_unharmed(demo_system, tmp_path, small):
    demo_system.pack(path := tmp_path / "demo.fstmt", small=small)
    whole, expected, random, refusals = (
        path.read_bytes(),
        fstmt.load(path).translate(LINES),
        np.random.default_rng(0),
        0,
    )
    for turn, place in enumerate([*random.integers(len(whole), size=20), *random.integers(-3000, -1, size=20)]):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :] * (turn % 5 > 0))
        try:
            assert fstmt.load(path).translate(LINES) == expected
        except FstmtError as error:
            refusals += "demo.fstmt" in str(error)
    assert refusals > 20


def test_a_file_that_would_unpack_to_gigabytes_is_refused(demo_system, tmp_path):
    demo_system.pack(path := tmp_path / "demo.npz", small=True)
    arrays = dict(np.load(path))
    np.savez_compressed(path, **arrays)
    with pytest.raises(FstmtError, match="not an archive as fstmt writes them"):
        fstmt.load(path)
    manifest = json.loads(arrays["fstmt-model"].tobytes())
    manifest["layouts"]["contents"][1] = [10**10]
    np.savez(path, **arrays | {"fstmt-model": np.frombuffer(json.dumps(manifest).encode(), np.uint8)})
    with pytest.raises(FstmtError, match="would unpack to 10,0"):
        fstmt.load(path)


def test_saving_leaves_mapped_files_alone(demo_model, tmp_path, monkeypatch):
    """Windows refuses to replace or delete them."""
    folder, move = shutil.copytree(demo_model, tmp_path / "model"), Path.replace

    def refuse(path, **_):
        if path in files:
            raise PermissionError(path)

    system, files = fstmt.load(folder).without_component("lm"), set(folder.glob("*.npy"))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda path, to: refuse(to) or move(path, to))
        patch.setattr(Path, "unlink", refuse)
        system.save(folder)
    assert "lm" not in fstmt.load(folder).components
    system.save(folder)
    assert set(folder.glob("*.npy")) < files


def test_a_change_is_refused_before_any_work_where_the_file_cannot_be_written(packed, monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode: False)
    with pytest.raises(FstmtError, match="cannot be written"):
        update_model(packed, lambda model: pytest.fail("the work began"))
