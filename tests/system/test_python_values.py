"""What Python programs hand to a system, and how they pass one around."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fstmt import FstmtError


@pytest.mark.parametrize("wrong", [None, float("nan"), 3, b"dog", b"", ["the", "dog"], [("a", None)], {}, "\ud800"])
def test_an_input_of_the_wrong_type_is_named_by_its_index(demo_system, wrong):
    with pytest.raises(FstmtError, match="index 1"):
        demo_system.translate(["The dog.", wrong])


@pytest.mark.parametrize("wrong", [None, 3, b"dog", Path("a.txt"), {"id": "The dog."}, [None], [("a", None)]])
def test_every_method_refuses_the_wrong_type(demo_system, wrong):
    for method in ("translate", "lattice", "explain"):
        with pytest.raises(FstmtError):
            getattr(demo_system, method)(wrong)
    for call in (demo_system.complete, demo_system.nbest):
        with pytest.raises(FstmtError):
            call(wrong, 2)
    with pytest.raises(FstmtError, match="n-best"):
        demo_system.nbest("The dog.", "2")
    with pytest.raises(FstmtError, match="threads"):
        demo_system.translate(["The dog."], threads="2")


def test_any_collection_of_text_is_translated(demo_system):
    lines = ["The dog is black.", ""]
    for given in (tuple(lines), iter(lines), np.array(lines), dict(enumerate(lines)).values()):
        assert demo_system.translate(given) == ["El perro es negro.", ""]


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_used_system_is_pickled_and_works_in_another_process(demo_system, protocol):
    system = demo_system.with_glossary({"dog": "can"}, forbidden=["gato"]).with_mbr()
    inputs = ["The dog is black.", "The cat sleeps.", [("the dog is black", -1.0)]]
    expected = system.translate(inputs)
    assert copy.deepcopy(system).translate(inputs) == expected
    script = "import pickle, sys; system, x, y = pickle.load(sys.stdin.buffer); assert system.translate(x) == y"
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps((system, inputs, expected), protocol), check=True)
