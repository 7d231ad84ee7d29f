"""CTC posteriors go wherever lattices do."""

import json
import shutil

import numpy as np
import pytest
from posteriors import LETTERS, say

MISHEARD = say("the dug is black", doubts=[(5, "O", 1.0)])


@pytest.fixture
def speech(tmp_path):
    """The arguments that name two utterances."""
    np.savez(tmp_path / "talk.npz", first=MISHEARD, second=say("i have a red bicycle"))
    (tmp_path / "tokens.txt").write_text("\n".join(LETTERS))
    return tmp_path / "talk.npz", "--symbols", tmp_path / "tokens.txt"


def test_translating_from_a_file_and_from_a_pipe(cli, demo_model, speech):
    plain = cli("translate", demo_model, *speech, "--ids", "--mbr").stdout
    assert plain == "first\tEl perro es negro.\nsecond\tTengo una bicicleta roja.\n"
    piped = cli(
        "translate", demo_model, "--format=ctc", *speech[1:], "--json", "--nbest=2", stdin=speech[0].read_bytes()
    )
    found = list(map(json.loads, piped.stdout.splitlines()))
    assert ([each["id"] for each in found], found[0]["text"]) == ([0, 0, 1, 1], "El perro es negro.")


def test_the_lattice_commands_take_their_words_from_a_model(cli, demo_model, speech):
    assert cli("lattice", "best", *speech, "--model", demo_model).stdout.startswith("the dog is black\n")
    greedy = cli("lattice", "best", *speech)
    assert greedy.stdout.startswith("the dug is black\n")
    assert "greedily" in greedy.stderr
    assert "--symbols" in cli("lattice", "best", speech[0], fails=True).stderr


def test_tuning(cli, demo_model, speech, tmp_path):
    shutil.copytree(demo_model, tmp_path / "model")
    (tmp_path / "talk.es").write_text("El perro es negro.\nTengo una bicicleta roja.\n")
    done = cli("tune", tmp_path / "model", "--source", *speech, "--target", tmp_path / "talk.es", "--threads", 1)
    assert "greedily" not in done.stderr


def test_a_glossary_holds_and_its_terms_are_heard(demo_system):
    system = demo_system.with_glossary([("zorblat", "gato")], forbidden=["negro"])
    lattice = system.ctc_decoder(LETTERS).lattice(say("the zorblet is black", doubts=[(9, "A", 1.0)]))
    translation = system.translate(lattice)
    assert "gato" in translation
    assert "negro" not in translation.rstrip(".").split()
