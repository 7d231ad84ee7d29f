"""Constraints hold for the printed line, whatever else the model has and whatever is asked for."""

import json
import re
import sys

import numpy as np
import pytest

import fstmt
from fstmt import Constraints, FstmtError, Lattice, Options

LINE = "The white dog sleeps in the kitchen."
PARAGRAPH = "The black cat eats fish. A small bird sings in the garden. The dog runs."
KINDS = {
    "chars": (Constraints(max_chars=24), lambda text: len(text) <= 24),
    "words": (Constraints(max_words=4), lambda text: len(text.split()) <= 4),
    "require": (Constraints(require=["Zaragoza", "muy bien"]), lambda text: "Zaragoza" in text and "uy bien" in text),
    "forbid": (Constraints(forbid=["PERRO", "en la"]), lambda text: not re.search(r"(?i)\bperro\b|\ben la\b", text)),
    "vocabulary": (
        Constraints(vocabulary=["el", "Perro", "gato", "come", "duerme"]),
        lambda text: set(re.findall(r"\w+", text.lower())) <= {"el", "perro", "gato", "come", "duerme"},
    ),
    "regex": (Constraints(regex=r"El [^b]*\."), lambda text: re.fullmatch(r"El [^b]*\.", text)),
    "all": (
        Constraints("Zaragoza", "gato", 40, 6),
        lambda text: len(text) <= 40 and len(text.split()) <= 6 and "Zaragoza" in text and "gato" not in text.lower(),
    ),
}
each_kind = pytest.mark.parametrize(("constraints", "holds"), KINDS.values(), ids=KINDS)


@each_kind
def test_a_constraint_holds_for_whole_lines_with_tags_and_for_lattices(demo_system, constraints, holds):
    lattice = Lattice.from_hypotheses([("the white dog sleeps in the kitchen .", 0), ("the white cat sleeps .", -9)])
    for given in LINE, PARAGRAPH, lattice, "The dog sleeps in the kitchen.\tThe cat sleeps.":
        result = demo_system.run(given, Options(constraints=constraints))
        assert result.text
        assert holds(result.text), result.text


@each_kind
def test_every_alternative_and_detail_obeys_it(demo_system, constraints, holds):
    for system in demo_system, demo_system.with_mbr():
        found = system.nbest([LINE, PARAGRAPH], 5, alignments=True, confidences=True, constraints=constraints)
        for results in found:
            assert len(results) > 1
            assert all(holds(each.text) for each in results)
            assert all(len(each.confidences) == len(each.text.split()) for each in results)
            assert all(j < len(each.text.split()) for each in results for _, j in each.links)


@each_kind
def test_a_memory_match_that_breaks_it_is_not_used(demo_system, constraints, holds):
    stored = "Un perro blanco está durmiendo en la cocina del gato"
    system = demo_system.with_memory({LINE: stored, "The dog runs.": stored})
    assert system.translate(LINE) == stored
    assert all(map(holds, system.translate([LINE, PARAGRAPH], constraints=constraints)))


def test_a_memory_match_is_kept_if_it_fits_and_not_if_it_has_a_forbidden_term(demo_system):
    system = demo_system.with_memory({LINE: "Duerme el can."})
    assert system.translate(LINE, constraints=Constraints(max_chars=20, require="can")) == "Duerme el can."
    assert system.with_glossary(forbidden=["can"]).translate(LINE) == demo_system.translate(LINE)


def test_a_constraint_that_is_met_already_changes_nothing(demo_system):
    lines, loose = [LINE, PARAGRAPH, "", "  "], Constraints(["perro"], ["caballo"], 10**12, 10**9, None, ".*")
    assert demo_system.run(lines, Options(constraints=loose)) == demo_system.run(lines)


def test_a_list_that_obeys_already_is_not_changed(demo_system):
    assert demo_system.nbest(LINE, 5, constraints=Constraints(max_chars=99)) == demo_system.nbest(LINE, 5)


def test_the_rivals_of_a_line_with_a_stored_sentence_obey(demo_system):
    system, line = demo_system.with_memory({"The dog runs.": "Corre el can."}), "The dog runs. The white cat sleeps."
    constraints = Constraints(require="gato blanco")
    texts = [each.text for each in system.nbest(line, 9, constraints=constraints)]
    assert texts[0] == "Corre el can. El gato blanco duerme."
    texts += [" ".join(each.words) for each in system.lattice(line, constraints=constraints).nbest(9)]
    assert all("gato blanco" in text for text in texts)


def test_a_final_newline_does_not_count(demo_system):
    for constraints in Constraints(regex=r".*\."), Constraints(max_chars=36), Constraints(max_chars=16):
        text = demo_system.translate(LINE, constraints=constraints)
        assert demo_system.translate([f"{LINE}\n", f"{LINE}\r\n"], constraints=constraints) == [
            f"{text}\n",
            f"{text}\r\n",
        ]


@pytest.mark.parametrize("limit", [sys.maxsize, 10**400, np.uint8(255)], ids=["maxsize", "huge", "byte"])
def test_any_whole_number_is_a_limit(demo_system, limit):
    expected = demo_system.translate(LINE, constraints=Constraints(forbid="perro"))
    assert demo_system.translate(LINE, constraints=Constraints((), "perro", limit, limit)) == expected


def test_a_required_number_does_not_replace_another(demo_system):
    text = demo_system.translate("The dog eats 10000 fish.", constraints=Constraints(require="100000"))
    assert sorted(re.findall(r"\d+", text)) == ["10000", "100000"]


def test_a_required_phrase_is_found_in_a_line_of_capitals(demo_system):
    assert "STRASSE" in demo_system.translate(LINE.upper(), constraints=Constraints(require="straße"))


@pytest.mark.parametrize("phrase", ["cocina .", "a+b=c"])
def test_details_follow_the_spacing_of_a_required_phrase(demo_system, phrase):
    result = demo_system.run(LINE, Options(alignments=True, confidences=True, constraints=Constraints(phrase)))
    words = result.text.split()
    assert phrase in result.text
    assert len(result.confidences) == len(words)
    assert (6, len(words) - 1) in result.links  # the full stop


def test_explain_and_export_refuse_a_list_of_constraints(demo_system):
    for task, given in (demo_system.explain, LINE), (demo_system.machines, [LINE]):
        with pytest.raises(FstmtError, match="not a list"):
            task(given, constraints=[Constraints(max_chars=9)])


def test_what_was_left_out_is_named(demo_system):
    result = demo_system.run(LINE, Options(constraints=Constraints(forbid=["blanco", "blanca", "blancos"])))
    assert result.text == "El perro duerme en la cocina."
    assert [notice.message for notice in result.warnings] == ["to meet the constraints, it leaves out “white”"]


def test_tags_count_and_placeholders_and_terms_are_never_left_out(demo_system):
    system, line = demo_system.with_glossary({"kitchen": "cocinilla"}), "The <b>white dog</b> sleeps in %s the kitchen."
    text = system.translate(line, constraints=Constraints(max_chars=30))
    assert len(text) <= 30
    assert all(part in text for part in ("%s", "cocinilla", "<b>", "</b>"))
    assert system.run(line, Options(constraints=Constraints(max_chars=11))).is_rejected


def test_a_required_phrase_keeps_its_capitals_and_spacing_and_takes_the_place_of_another_form(demo_system):
    def require(phrase):
        return demo_system.translate(LINE, constraints=Constraints(require=phrase))

    assert require("Perro Blanco") == "El Perro Blanco duerme en la cocina."
    assert require("cocinas").replace("cocinas", "cocina").count("cocina") == 1
    for phrase in "3,5 %", "C++", "(¡ya!)", "l’herbe", "a-b/c", "42":
        assert phrase in require(phrase)


def test_a_line_that_cannot_comply_is_blank_and_named_and_the_others_are_translated(cli, demo_model, tmp_path):
    rows = [{"max_chars": 20.0}, {"require": "un pájaro muy pequeño", "max_words": 3}, {}]
    (tmp_path / "each.jsonl").write_text("\n".join(map(json.dumps, rows)) + "\n")
    done = cli("translate", demo_model, "--constraints", tmp_path / "each.jsonl", stdin=f"{LINE}\n" * 3, fails=True)
    first, second, third = done.stdout.splitlines()
    assert (0 < len(first) <= 20, second, third) == (True, "", "El perro blanco duerme en la cocina.")
    assert "line 2: the limit on words rejects every translation that the other constraints allow" in done.stderr


def test_lists_of_constraints_follow_their_lines_across_blocks(demo_system):
    limits = np.random.default_rng(0).integers(8, 45, 1200).tolist()
    texts = demo_system.translate([LINE] * 1200, 2, constraints=[Constraints(max_chars=limit) for limit in limits])
    assert all(limit - 12 < len(text) <= limit for text, limit in zip(texts, limits, strict=True))
    for count in 1, 3:
        with pytest.raises(FstmtError, match="there are constraints for 2 inputs"):
            demo_system.translate([LINE] * count, constraints=[None, None])


@pytest.mark.parametrize(
    "given",
    [{"max_chars": 0}, {"max_words": "3"}, {"require": [" "]}, {"forbid": [3]}, {"regex": "(a"}, {"regex": r"(a)\1"}],
)
def test_bad_constraints_are_refused(given):
    with pytest.raises(FstmtError):
        Constraints(**given)


def test_constraints_on_words_hold_for_a_model_of_letters():
    words = ["cat", "cot", "cab", "tab", "bat", "boat", "coat", "taco", "tot"]
    pairs = [(word, word.replace("c", sound)) for word in words for sound in "kkkkks"]
    system = fstmt.train("characters", pairs=pairs, threads=1)
    usual = system.translate("cob")
    (other,) = {"kob", "sob"} - {usual}
    for constraints in (
        Constraints(vocabulary=[other, f"{usual}s"]),
        Constraints(forbid=usual),
        Constraints(require=other),
    ):
        assert system.translate("cob", constraints=constraints) == other
    assert system.translate("cob", constraints=Constraints(forbid=usual[:2])) == usual


def test_a_search_that_would_be_too_large_fails_its_own_line_only(demo_system, monkeypatch):
    monkeypatch.setattr("fstmt.fst.size_limit.MAX_ARCS", 3000)
    short, long = demo_system.run([LINE, " ".join([PARAGRAPH] * 9)], Options(constraints=Constraints(regex=".{0,20}")))
    assert 0 < len(short.text) <= 20
    assert "more than 3,000 arcs" in long.warnings[0].message


def test_an_explanation_follows_the_constraints_and_takes_a_lattice(demo_system):
    constraints = Constraints(forbid=["blanco", "blanca", "blancos"])
    explained = demo_system.explain(LINE, "El perro blanco duerme en la cocina.", constraints=constraints)
    assert explained.translation == explained.final == "El perro duerme en la cocina."
    assert (explained.verdict.kind, len(explained.warnings)) == ("unreachable", 1)
    assert demo_system.explain(LINE, "El perro duerme.", constraints=constraints).verdict.kind == "outscored"
    lattice = Lattice.from_hypotheses([("the cat runs .", 0), ("the dog runs .", -1)])
    explained = demo_system.explain(lattice, constraints=Constraints(require="perro"))
    assert (explained.translation, explained.tokens) == ("El perro corre.", ["the", "dog", "runs", "."])
