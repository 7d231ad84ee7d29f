"""A model that someone has edited, and given new checksums, is refused or translates."""

import json
import os
import shutil
import sys
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pytest

import fstmt
from benchmarks.edited_models import SAFE, try_edits
from benchmarks.small_models import _LINES, _parse, make_models
from fstmt.cascade.registry import _BUILT_IN
from fstmt.core import storage
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.invariants import check_stored
from fstmt.core.trie import Trie
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs

forks = pytest.mark.skipif(sys.platform != "linux", reason="the edits are tried in forked processes")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {folder.name: folder for folder in make_models(tmp_path_factory.mktemp("models"))}


@pytest.fixture
def model(models, tmp_path):
    return shutil.copytree(models["word"], tmp_path / "model")


def test_honest_models_with_every_component_are_accepted(models):
    pytest.importorskip("torch"), pytest.importorskip("pynini")
    systems = [fstmt.load(folder) for name, folder in models.items() if name != "compiled-grammar"]
    assert {each.get_tag() for system in systems for each in system.components.values()} == _BUILT_IN.keys()
    assert fstmt.load(models["transliterator"]).components["unknown-words"].transliterator


def test_a_model_made_with_odd_values_is_accepted(tmp_path):
    (table := tmp_path / "table.tsv").write_text("the\tle\ndog\tchien\n")
    (lm := tmp_path / "lm.arpa").write_text(
        "\\data\\\nngram 1=4\n\n\\1-grams:\n-99 <s>\n-1 </s>\n-99999 le\n-1 chien\n\n\\end\\\n"
    )
    fstmt.build(tables=[table], lms=lm).with_weights({"lm": True}).with_protection(0).save(tmp_path / "model")
    assert fstmt.load(tmp_path / "model").translate("dog") == "chien"


@forks
def test_an_edited_model_is_refused_or_translates(models):
    outcomes = list(try_edits(list(models.values()), range(300)))
    assert [each for each in outcomes if each.kind not in SAFE] == []
    counts = Counter(each.kind for each in outcomes)
    assert min(counts["translated"], counts["refused on loading"]) > 75


@forks
def test_the_same_edits_do_harm_without_the_checks(models, monkeypatch):
    monkeypatch.setattr("benchmarks.edited_models._CPU_SECONDS", 0.5)
    outcomes = try_edits([models["word"]], range(1000), is_checked=False)
    assert any(each.kind == "crash" for each in outcomes)


def test_the_error_names_the_model_and_the_part(model, cli):
    system = fstmt.load(model)
    system.components["lm"].scorer.labels[5] = -7
    system.save(model)
    error = cli("translate", model, stdin="the dog\n", fails=True).stderr
    assert f"{model}: components.lm.scorer.labels has -7" in " ".join(error.split())


def test_an_array_must_be_a_file_in_the_folder(model):
    manifest = json.loads((model / storage.MANIFEST).read_text())
    name = manifest["arrays"][0]
    (model / f"{name}.npy").rename(model.parent / f"{name}.npy")
    if hasattr(os, "mkfifo"):
        os.mkfifo(model / f"{name}.npy")
        with pytest.raises(InputError, match="has been altered"):
            fstmt.load(model)
    manifest = json.loads(json.dumps(manifest).replace(name, f"../{name}"))
    (model / storage.MANIFEST).write_text(json.dumps(manifest | {"checksum": storage._manifest_checksum(manifest)}))
    with pytest.raises(InputError, match=r"fstmt\.json: this file is truncated or has been altered"):
        fstmt.load(model)


def reaches_the_end(following, start, end):
    for _ in following:
        start = start if start == end else following[start]
    return start == end


def test_a_machine_is_refused_just_if_its_failure_arcs_go_round(tmp_path):
    random, verdicts, states = np.random.default_rng(0), set(), np.arange(5, dtype=np.int32)
    for _ in range(200):
        failures, costs = random.integers(NO_STATE, 5, 5, np.int32), np.zeros(5, np.float32)
        fst = Fst.from_arcs(MachineArcs(states, states + 4, states, costs, failures, costs, 0))
        verdicts.add(ends := all(reaches_the_end(failures, state, NO_STATE) for state in states))
        if ends:
            check_stored(fst, tmp_path)
        else:
            with pytest.raises(InputError, match="failure arc"):
                check_stored(fst, tmp_path)
    assert verdicts == {True, False}


def test_a_trie_with_a_cycle_or_no_vacant_slot_is_refused(tmp_path):
    assert Trie(np.array([4 << 32, 0 << 32, 1 << 32, -1])).sum_paths(np.ones(4, int)).tolist() == [1, 2, 3, 0, 0]
    with pytest.raises(FstmtError, match="cycle"):
        Trie(np.array([2 << 32, 0 << 32, 1 << 32, -1])).sum_paths(np.ones(4, int))
    with pytest.raises(InputError, match="vacant"):
        check_stored(Trie(np.arange(4)), tmp_path)


def test_a_word_must_have_the_unit_that_it_is_said_to(model):
    system = fstmt.load(model)
    system.model.units.translatable[:] = True
    system.save(model)
    with pytest.raises(InputError, match=r"components\.phrase-table\.units\.phrases lack a word"):
        fstmt.load(model)


@pytest.mark.parametrize("change", ["external data", "loop", "function", "domain"])
def test_a_network_may_only_do_arithmetic(models, tmp_path, change):
    onnx, _ = pytest.importorskip("onnx"), pytest.importorskip("torch")
    model = fstmt.load(models["neural"]).model
    (choice,) = (each for each in model.components if each.name == "neural-choice")
    head = onnx.load_from_string(choice.network.head.tobytes())
    if change == "external data":
        (tmp_path / "weights").write_bytes(head.graph.initializer[0].raw_data)
        onnx.external_data_helper.set_external_data(head.graph.initializer[0], "weights")
    elif change == "loop":
        head.graph.node[0].op_type = "Loop"
    elif change == "function":
        head.functions.add(name="Relu")
    else:
        head.graph.node[0].domain = "com.microsoft"
    changed = replace(choice, network=choice.network._replace(head=np.frombuffer(head.SerializeToString(), np.uint8)))
    storage.save(
        replace(model, components=tuple(changed if c is choice else c for c in model.components)), tmp_path / "m"
    )
    with pytest.raises(InputError, match=r"network\.head is an ONNX graph with more than plain arithmetic"):
        fstmt.load(tmp_path / "m")


def test_the_fields_of_a_users_component_are_its_own_affair(model, monkeypatch):
    @dataclass(frozen=True)
    class Loose(fstmt.SourceStage):
        limit: int
        table: np.ndarray

    monkeypatch.setattr("fstmt.cascade.registry._registered", {"loose": Loose})
    fstmt.load(model).with_component(Loose(float("inf"), np.full((2, 2), np.nan))).save(model)
    assert fstmt.load(model).components["loose"].limit == float("inf")


@pytest.mark.parametrize(("beam", "factor"), [(np.inf, 1), (0.001, 1e5)])
def test_rules_are_expanded_under_any_beam_and_weights(models, beam, factor):
    model = fstmt.load(models["tree-to-tree"]).model
    rules = replace(model.parser.rules, settings=replace(model.parser.rules.settings, beam=beam))
    components = tuple(replace(each, rules=rules) if each is model.parser else each for each in model.components)
    weights = {name: factor * weight for name, weight in model.weights.items()}
    system = fstmt.System(replace(model, components=components, weights=weights))
    assert all(system.translate([_parse(line) for line in _LINES]))
