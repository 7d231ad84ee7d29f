"""Models stored by released versions open whole, and translate as they did.

Each archive was made with the release that wrote its format. Each model was trained with 6 word classes on about 90 of
the demo's pairs, by the recipe or the reordering method that it is named after, except for these:

- factored, trees: `factored` on the same pairs with made-up tags and heads, without and with `factors.tree`;
- g2p, characters: the demo's Spanish words, with made-up pronunciations, or with misspellings and a word list;
- morphs: `default` with `text.morphs = "both"`;
- transliterator: `monotone` on made-up names and their Cyrillic spellings;
- imported: the phrase table and the ARPA file of an exported `monotone` model;
- categories: `default` with a grammar of digits as a category;
- customised, customised-hiero: with a grammar at each place, a forced and a forbidden term, and a memory.

The names of format 2 end in "-2". Its customised model has a source and a target grammar, terms, a memory and MBR.

`expected.json` has that release's translation, score and MBR translation of some lines and lists of hypotheses.
"""

import json
import re
import tarfile
from pathlib import Path

import pytest

import fstmt

RENAMED = {"forbidden": "terms"}
ARCHIVES = sorted((Path(__file__).parent / "released").glob("format-*.tar.xz"))


def list_models(path):
    with tarfile.open(path) as archive:
        return [name for name in archive.getnames() if "/" not in name]


NAMES = [name for path in ARCHIVES for name in list_models(path)]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    for path in ARCHIVES:
        with tarfile.open(path) as archive:
            archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(autouse=True)
def forced_arcs_as_unknown_words(monkeypatch):
    """Glossary terms are now reordered as the words that they stand for. Without that gain, answers must be equal."""
    monkeypatch.setattr("fstmt.cascade.source.label_forced_arcs", lambda batch, model, labels: labels)


def read_cases(folder):
    return json.loads((folder / "expected.json").read_text("utf-8"))


def list_leaves(value, key=""):
    """Each stored setting with its field's name, and each array's checksum."""
    if isinstance(value, dict):
        return {leaf for name, item in value.items() for leaf in list_leaves(item, name)}
    if isinstance(value, list):
        return {leaf for item in value for leaf in list_leaves(item, key)}
    return set() if value is None else {(key, value)}


def read_contents(folder):
    manifest = json.loads((folder / "fstmt.json").read_text("utf-8"))
    checksums = {name: name.rpartition(".")[2] for name in manifest["arrays"]}
    return {(key, checksums.get(value, value)) for key, value in list_leaves(manifest["contents"])}


@pytest.mark.parametrize("name", NAMES)
def test_it_translates_as_it_did(name, released, tmp_path):
    opened = fstmt.load(released / name / "model")
    opened.save(tmp_path / "again")
    for system in opened, fstmt.load(tmp_path / "again"):
        for case in read_cases(released / name):
            best = system.nbest(case["source"], 1)[0]
            if any(notice.kind == "omitted" for notice in best.warnings):
                # Under a target grammar, that release left out more words than a forbidden term made it.
                assert "gato" not in best.text
                assert set(re.findall(r"\w+", best.text)) >= {"come", "pan", "housegarden"}
                continue
            assert system.translate(case["source"]) == case["text"]
            assert system.with_mbr().translate(case["source"]) == case["mbr"]
            # That release did not look lattices up among the remembered words, so it scored their guesses.
            if isinstance(case["source"], str) or best.features["input-words"]:
                # The BTG parser's costs are shares of its samples, which that release drew in another way.
                assert best.score == pytest.approx(case["score"], abs=0.1 if "btg" in name else 0.01)


@pytest.mark.parametrize("name", NAMES)
def test_every_array_and_setting_is_carried_over(name, released, tmp_path):
    system = fstmt.load(released / name / "model")
    system.save(tmp_path / "again")
    stored = {(RENAMED.get(key, key), value) for key, value in read_contents(released / name / "model")}
    memory = getattr(system.components.get("memory"), "entries", None)  # it was a table from sources to targets
    stored -= set(zip(memory.sources, memory.targets, strict=True)) if memory else set()
    assert stored - read_contents(tmp_path / "again") == set()
    assert {feature for each in system.components.values() for feature in each.features} <= system.weights.keys()


@pytest.mark.parametrize("name", NAMES)
def test_it_can_be_tuned_again(name, released):
    system, cases = fstmt.load(released / name / "model"), read_cases(released / name)[:2]
    lines, texts = [case["source"] for case in cases], [case["text"] for case in cases]
    tuned = fstmt.retune(system, lines, texts, {"tune.iterations": 1, "search.beam": 7}, threads=1)
    assert (tuned.weights.keys(), tuned.components.keys()) == (system.weights.keys(), system.components.keys())
    assert (tuned.model.search.beam >= 7, tuned.translate(lines, threads=1)) == (True, texts)
