"""Phrases are sought in what the reader sees, so a tag or an accelerator neither hides nor supplies one."""

import re

import pytest

import fstmt
from fstmt import Constraints

LINE = 'The white <a href="x">dog</a> sleeps.'


def test_a_tag_inside_a_phrase_does_not_hide_it(demo_system):
    assert demo_system.translate(LINE) == 'El <a href="x">perro</a> blanco duerme.'
    required = demo_system.translate(LINE, constraints=Constraints(require="Perro Blanco"))
    assert required == 'El <a href="x">Perro</a> Blanco duerme.'
    text = demo_system.translate(LINE, constraints=Constraints(forbid="perro blanco"))
    assert "duerme" in text
    assert "perro blanco" not in re.sub("<.*?>", "", text)


def test_the_text_of_a_tag_is_no_word(demo_system):
    assert demo_system.translate(LINE, constraints=Constraints(forbid="a")) == demo_system.translate(LINE)
    assert re.search(r"(?i)\ba\b", re.sub("<.*?>", "", demo_system.translate(LINE, constraints=Constraints("a"))))


@pytest.mark.parametrize("marked", ["_Datei", "Da_tei", "&Datei"])
def test_an_accelerator_does_not_hide_a_word(marked):
    verbs, mark = {"Open": "öffnen", "Save": "speichern", "Close": "schließen"}, marked.strip("Datei")
    pairs = [(f"{verb} {mark}File", f"{marked} {verbs[verb]}") for verb in verbs] * 9
    pairs += [(f"{verb} File", f"Akte {verbs[verb]}") for verb in verbs]
    system, line = fstmt.train(pairs=pairs, threads=1, settings={"tune.iterations": 0}), f"Open {mark}File"
    assert system.translate(line) == system.translate(line, constraints=Constraints("Datei")) == f"{marked} öffnen"
    assert system.translate(line, constraints=Constraints(forbid="Datei")) == f"{mark}Akte öffnen"


@pytest.mark.parametrize("code", ["{name}", "%(name)s", "https://x.org/name", "name.txt"])
def test_the_text_of_a_placeholder_is_no_word(demo_system, code):
    def translate(**constraints):
        return demo_system.translate(f"The white dog sleeps in {code} today.", constraints=Constraints(**constraints))

    assert translate(forbid="name") == translate(require=code) == translate()
    assert translate(forbid=["name", "blanco"]) == translate(forbid="blanco") != translate()
    assert translate(forbid=code) == ""
    assert f"en {code}" in translate()
    assert re.search(rf"(?<! en) {re.escape(code)}", translate(forbid=f"en {code}"))
    assert "Name" in translate(require="Name").replace(code, "")
    assert code in translate(require="Name")
