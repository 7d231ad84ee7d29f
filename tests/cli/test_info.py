"""`fstmt info`, and the wording of counts."""

import os
import shutil

import pytest
from toy_data import write

import fstmt
from fstmt import FstmtError
from fstmt.cli.info import info
from fstmt.core import storage
from fstmt.grammar.grammar import compile_grammar


def test_every_component_is_listed_with_a_size_and_its_weights(demo_model, demo_system, capfd):
    info(demo_model)
    header, table = capfd.readouterr().out.split("\n\n")
    assert "raw, words to words" in header
    rows = [line for line in table.splitlines()[1:] if not line.startswith(" ")]
    assert [row.split()[0] for row in rows] == list(demo_system.components)
    assert all(" kB " in row or " MB " in row for row in rows)
    assert " 0.0 kB " not in table
    assert f"lm={demo_system.weights['lm']:.3g}" in table.split()


def test_a_pronunciation_model_is_described_as_one(tmp_path, capfd):
    fstmt.train("g2p", tmp_path / "model", source=["a", "aa"], target=["A", "A A"])
    info(tmp_path / "model")
    out = capfd.readouterr().out
    assert "letters to phones" in out
    assert "1 source token, 1 target token\n" in out


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "there is no such folder or file"),
        (lambda model: (shutil.rmtree(model), os.mkfifo(model)), "neither a folder nor a packed file on disk"),
        (lambda model: (shutil.rmtree(model), model.touch()), "it is neither a folder nor a whole file"),
        (lambda model: (model / "fstmt.json").unlink(), "it has no fstmt.json"),
        (lambda model: (model / "fstmt.json").write_text("{"), "truncated or has been altered"),
        (lambda model: next(model.glob("*.npy")).unlink(), "this file is missing; restore it"),
        (lambda model: next(model.glob("*.npy")).write_bytes(b"x"), "truncated or has been altered"),
    ],
)
def test_a_missing_or_damaged_model_is_explained(demo_model, tmp_path, damage, message):
    damage(model := shutil.copytree(demo_model, tmp_path / "model"))
    with pytest.raises(FstmtError, match=message):
        info(model)


def test_a_compiled_grammar_is_not_taken_for_an_old_model(tmp_path):
    storage.save(compile_grammar(write(tmp_path / "rules.tsv", ["a\tb"])), tmp_path / "grammar")
    with pytest.raises(FstmtError, match="this is not a model"):
        info(tmp_path / "grammar")


def test_counts_of_one_are_singular(cli, tmp_path):
    pairs = write(tmp_path / "pairs.tsv", ["the dog\tel perro"])
    summary = cli("train", "monotone", "-o", tmp_path / "model", "--pairs", pairs, "--test-pairs", pairs).stderr
    assert "Trained on 1 pair in" in summary
    assert "test: 1 line," in summary
