"""Models stored by released versions. Each archive has one, trained on some of the demo's pairs, and its answers."""

import json
import tarfile
from pathlib import Path

import pytest

import fstmt


def list_checksums(folder):
    return {path.name.split(".")[-2] for path in folder.glob("*.npy")}


@pytest.mark.parametrize("name", ["format-1"])
def test_a_released_model_opens_whole_and_translates_as_it_did(name, tmp_path):
    with tarfile.open(Path(__file__).parent / "released" / f"{name}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    system = fstmt.load(tmp_path / "model")
    for line, (text, score) in json.loads((tmp_path / "expected.json").read_text("utf-8")).items():
        assert system.translate(line) == text
        assert system.nbest(line, 1)[0].score == pytest.approx(score, abs=0.01)
    system.save(tmp_path / "again")
    assert list_checksums(tmp_path / "again") >= list_checksums(tmp_path / "model")
    assert fstmt.retune(system, ["The dog runs."], ["El perro corre."]).weights.keys() == system.weights.keys()
