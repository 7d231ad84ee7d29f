"""The bridge, with pynini as the judge."""

import sys

import numpy as np
import pytest
from lattice_samples import random_graph
from pytest import approx

from fstmt.core.errors import FstmtError
from fstmt.core.vocab import END, Vocab
from fstmt.formats.lattice_output import write_lattices
from fstmt.formats.lattices import read_lattices
from fstmt.fst.lattice import Lattice, LatticeBatch
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs
from fstmt.fst.openfst import machine_to_pynini

pynini = pytest.importorskip("pynini")
pywrapfst = pytest.importorskip("pywrapfst")

LATTICES = list(LatticeBatch(random_graph(5, 30), Vocab(["a", "[b]", "<s>"]), {"x": 1, "y": 2}, [""] * 30))
LARGE = max(LATTICES, key=lambda lattice: len(lattice.nbest(100)))


def sentences(lattice):
    return {" ".join(hypothesis.words): hypothesis.cost for hypothesis in lattice.nbest(1000)}


def test_lattices_there_and_back():
    for lattice in LATTICES:
        fst, theirs = lattice.to_pynini(), {}
        assert fst.verify()
        for _, text, weight in fst.paths(output_token_type=fst.output_symbols()).items():
            text = text.replace("\\<s>", "<s>")
            theirs[text] = min(theirs.get(text, np.inf), float(weight))
        assert sentences(lattice) == approx(theirs, abs=1e-3)
        assert sentences(Lattice.from_pynini(fst)) == approx(theirs, abs=1e-3)


@pytest.mark.parametrize("token_type", ["byte", "utf8"])
def test_string_fsts_are_split_into_words(token_type):
    fst = pynini.accep("el niño", 2, token_type=token_type) | pynini.accep("[noise] la niña", 1, token_type=token_type)
    assert sentences(Lattice.from_pynini(fst)) == {"el niño": 2, "la niña": 1}


def test_unfit_fsts_are_refused():
    for fst, problem in ((pynini.accep("a").star, "cycle"), (pynini.Fst(), "empty")):
        with pytest.raises(FstmtError, match=problem):
            Lattice.from_pynini(fst)


@pytest.mark.parametrize("layout", ["vector", "const"])
@pytest.mark.parametrize("arc_type", ["standard", "log", "log64"])
def test_files_written_by_openfst(tmp_path, layout, arc_type):
    fst = pynini.arcmap(LARGE.to_pynini(), map_type=f"to_{arc_type}".replace("standard", "std"))
    pywrapfst.convert(fst, layout).write(tmp_path / "a.fst")
    ((lattice,),) = read_lattices(tmp_path / "a.fst")
    assert lattice.best().cost == approx(LARGE.best().cost, abs=1e-4)
    assert len(lattice.graph.label) == len(LARGE.graph.label)


@pytest.mark.parametrize("far_type", ["sttable", "stlist"])
def test_far_archives(tmp_path, far_type):
    with pynini.Far(str(tmp_path / "a.far"), "w", far_type=far_type) as archive:
        archive["one"], archive["two"] = LATTICES[0].to_pynini(), LARGE.to_pynini()
    (batch,) = read_lattices(tmp_path / "a.far")
    assert batch.names == ["one", "two"]
    assert [path.cost for path in batch.best()] == approx([LATTICES[0].best().cost, LARGE.best().cost], abs=1e-4)


def test_openfst_compiles_our_text(tmp_path):
    write_lattices([LARGE.as_batch()], tmp_path / "a.txt", "openfst")
    symbols = pywrapfst.SymbolTable.read_text(tmp_path / "a.txt.syms")
    compiler = pywrapfst.Compiler(isymbols=symbols, osymbols=symbols)
    compiler.write((tmp_path / "a.txt").read_text())
    cost = pywrapfst.shortestdistance(compiler.compile(), reverse=True)[0]
    assert float(cost) == approx(LARGE.best().cost, abs=1e-3)


def test_backoff():
    # After "a", another "a" costs 9. Backing off first would make it 1.5, which only epsilons allow.
    source, label, next_state = np.array([[0, 0, 0, 1], [END, 4, 5, 4], [0, 1, 0, 1]], np.int32)
    failures = np.array([NO_STATE, 0], np.int32), np.array([0, 0.5], np.float32)
    machine = Fst.from_arcs(MachineArcs(source, label, next_state, np.array([3, 1, 2, 9], np.float32), *failures, 0))

    def cost(text, backoff):
        fst = machine_to_pynini(machine, Vocab("ab"), backoff)
        return float(pynini.shortestdistance(pynini.accep(text, token_type=fst.input_symbols()) @ fst, reverse=True)[0])

    assert [cost(text, "exact") for text in ("a a", "a b", "b")] == [13.5, 6.5, 5]
    assert cost("a a", "epsilon") == 6
    assert cost("a <phi> b", "failure") == 6.5


def test_a_missing_pynini_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "pynini", None)
    with pytest.raises(FstmtError, match="conda-forge"):
        LARGE.to_pynini()
