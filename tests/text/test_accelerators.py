"""Keyboard accelerators in software strings. All the strings here are model-written."""

import random

import pytest

import fstmt
from fstmt.text.accelerators import Accelerators, move_like

VERBS = {"Open": "Öffne", "Save": "Sichere", "Close": "Schließe", "Print": "Drucke", "Copy": "Kopiere", "Find": "Suche"}
NOUNS = {"file": "Datei", "page": "Seite", "name": "Name", "image": "Bild", "text": "Text", "filename": "Dateiname"}


def make_labels(appended=False):
    pairs = []
    for verb, target_verb in VERBS.items():
        for noun, target_noun in NOUNS.items():
            plain = f"{target_verb} {target_noun}"
            marked = f"{plain}(_{verb[0]})" if appended else f"{plain[0]}_{plain[1:]}"
            pairs += [(f"{verb} {noun}", plain), (f"_{verb} {noun}", marked)]
    return [*pairs, ("OK", "OK"), *[("_OK", "_OK")] * 5, ("Open tmp", "Öffne tmp")]


@pytest.fixture(scope="module")
def accelerators():
    return Accelerators.learn(*zip(*make_labels(), strict=True))


@pytest.mark.parametrize(
    ("appended", "source", "expected"),
    [
        (False, "Open pa_ge", "Ö_ffne Seite"),
        (False, "&Print image", "D&rucke Bild"),
        (False, "Open page", "Öffne Seite"),
        (False, "OK", "OK"),
        (False, "_OK", "_OK"),
        (False, "_Open my_page", "Ö_ffne my_page"),
        (True, "Open pa_ge", "Öffne Seite(_G)"),
        (True, "_Print image...", "Drucke Bild(_P)..."),
        (True, "Open page", "Öffne Seite"),
    ],
)
def test_a_label_gets_its_accelerator_back_in_the_style_of_the_corpus(appended, source, expected):
    assert fstmt.train("monotone", pairs=make_labels(appended), threads=1).translate(source) == expected


@pytest.mark.parametrize(
    "line",
    [
        "Open file_name",
        "Open LC_ALL",
        "Open _tmp",
        "The _name is not set.",
        "Open AT&T",
        "Open &amp; close",
        "Open & close",
        "Open /tmp/_file",
        "Open _file.txt",
        "Find _open()",
        "Open _file_",
        "cannot find _open here",
    ],
)
def test_a_name_is_not_an_accelerator(accelerators, line):
    assert accelerators.strip_source(line) == line
    assert accelerators.put_back("Öffne", line) == "Öffne"


def test_either_style_of_source_is_read(accelerators):
    assert accelerators.strip_source("&Find && Copy") == "Find && Copy"
    assert accelerators.strip_source("Open(&O)...") == "Open..."
    backwards = Accelerators.learn(*zip(*(pair[::-1] for pair in make_labels(appended=True)), strict=True))
    assert backwards.put_back("Open file", "Öffne Datei(_O)") == "_Open file"


def test_a_mark_never_goes_inside_a_placeholder(accelerators):
    assert accelerators.put_back("%s {name} <b>neu</b>", "_Open %s") == "%s {name} <b>_neu</b>"
    assert accelerators.put_back("%s", "_Open %s") == "%s(_O)"


def test_exactly_one_mark_is_put_back_and_nothing_else_changes(accelerators):
    rng, words = random.Random(0), [*VERBS.values(), *NOUNS.values(), "İst", "ẞ", "%d", "„x“", "neu…"]
    for _ in range(300):
        translation = " ".join(rng.choices(words, k=rng.randint(1, 4)))
        marked = accelerators.put_back(translation, "Sa_ve file")
        assert marked.count("_") == 1
        assert marked.replace("(_V)", "").replace("_", "") == translation


def test_a_corpus_of_names_has_no_accelerators():
    names = [f"{first}_{second}" for first in NOUNS for second in NOUNS]
    assert Accelerators.learn([f"Open {name}" for name in names], [f"Öffne {name}" for name in names]) is None


def test_the_key_stays_if_a_word_of_the_translation_starts_with_it(accelerators):
    assert accelerators.put_back("Öffne Name", "Open _name") == "Öffne _Name"
    assert accelerators.put_back("Öffne Name", "Open n_ame") == "Ö_ffne Name"


def test_a_repair_moves_a_mark_to_the_stored_key_but_leaves_names_whole():
    assert move_like("_Neuer Ordner", "Alter _Ordner") == "Neuer _Ordner"
    assert move_like("Ordner R&D", "_Ordner anlegen") == "Ordner R&D"
    assert move_like("Ordner MAX_SIZE", "_Ordner anlegen") == "Ordner MAX_SIZE"
