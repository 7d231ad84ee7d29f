"""Target grammars: inside the search, as people write them, and beside glossaries."""

import shutil

import pytest
from exported import run_readme

import fstmt
from fstmt import Constraints, Grammar, Options
from fstmt.system.export.folder import write_export

pynini = pytest.importorskip("pynini")
BYTE = pytest.importorskip("pynini.lib.byte").BYTE

PARAGRAPH = "The dog runs. The cat sleeps. The bird sings."


def rewrite(before, after, left="", right=""):
    return pynini.cdrewrite(pynini.cross(before, after), left, right, BYTE.star)


def table(*rules, **options):
    return Grammar.of(pynini.string_map(rules), **{"place": "target", "phrases": True, **options})


@pytest.fixture(scope="module")
def french():
    subjects = {"A dog": "Un chien", "A cat": "Un chat", "The man": "L'homme", "The child": "L'enfant"}
    objects = {"the grass": "l'herbe", "the water": "l'eau", "a dog": "un chien", "the man's cat": "le chat de l'homme"}
    objects |= {"the tree": "l'arbre", "the school": "l'école", "the child's dog": "le chien de l'enfant"}
    verbs = {"sees": "voit", "likes": "aime", "doesn't see": "ne voit pas"}
    pairs = [
        (f"{s} {v} {o}.", f"{subjects[s]} {verbs[v]} {objects[o]}.") for s in subjects for v in verbs for o in objects
    ]
    return fstmt.train(pairs=pairs, threads=1, settings={"tune.iterations": 0})


def test_an_acceptor_holds_for_the_whole_line_and_for_memory_matches(demo_system):
    assert 0 < len((demo_system @ pynini.closure(BYTE, 0, 20)).translate(PARAGRAPH)) <= 20
    must = demo_system @ (BYTE.star + "gato" + BYTE.star)
    assert must.translate(PARAGRAPH) == demo_system.translate(PARAGRAPH)
    assert must.with_memory({"The cat sleeps.": "Duerme."}).translate("The cat sleeps.") == "El gato duerme."
    assert must.run("The dog runs. The bird sings.").text == ""


def test_rules_fire_as_they_are_printed(french):
    line = "A dog sees the grass."
    assert french.translate(line) == "Un chien voit l'herbe."
    rules = table(("l'herbe", "le gazon"), ("Un chien", "Médor"))
    assert (french @ rules).translate([line, "A cat sees a dog."]) == ["Médor voit le gazon.", "Un chat voit un chien."]
    for spelling in "l'herbe", "l' herbe":
        assert (french @ rewrite(spelling, "l'eau")).translate(line) == "Un chien voit l'eau."
    assert (french @ rewrite("Un chien", "Médor")).translate(line) == "Médor voit l'herbe."
    assert (french @ (BYTE.star + "l'herbe." + BYTE.star)).translate(line) == "Un chien voit l'herbe."
    source = french.with_grammar(table(("The lad's pet", "A dog"), place="source"))
    assert source.translate("The lad's pet sees a dog.") == "Un chien voit un chien."


def test_rules_for_printed_text_leave_links_and_tags_on_their_words(french):
    lines = ["A <b>dog</b> sees the <i>grass</i>.", 'The man likes "a dog".', "A cat sees the water."]
    idle, options = french @ rewrite("l'arbre", "le chêne"), Options(alignments=True)
    assert [(each.text, each.links) for each in idle.run(lines, options)] == [
        (each.text, each.links) for each in french.run(lines, options)
    ]
    assert (french @ rewrite("l'herbe", "le gazon")).translate(lines[0]).startswith("Un <b>chien</b> voit ")
    for after in "pelouse", "lx", "un pré très vert":  # a word may be written across the end of a token
        assert (french @ rewrite("l'herbe", after)).translate("A dog sees the grass.") == f"Un chien voit {after}."


def test_a_rule_that_can_never_match_is_reported(french, caplog):
    (french @ table(("l'herbe", "le gazon"), ("la licorne", "le cheval"), name="mine")).translate("A dog sees a dog.")
    assert "grammar mine: 1 rule can never match" in caplog.text
    assert "“la licorne”" in caplog.text


@pytest.mark.parametrize("kind", ["table", "rewrite", "letters"])
def test_a_rule_cannot_undo_a_term_or_a_placeholder(demo_system, kind):
    rules = {"table": table(("can", "chucho"), ("%s", "X")), "rewrite": rewrite("can", "chucho")}
    system = demo_system.with_glossary({"dog": "can"}) @ rules.get(kind, rewrite(pynini.union("n", "s"), "N"))
    for each in system, system.with_exact_search():
        text = each.translate("The dog runs in the %s park.")
        assert " can " in text
        assert "%s" in text


def test_a_rule_still_sees_a_term_as_its_context(demo_system):
    system = demo_system.with_glossary({"dog": "can"})
    for rule in rewrite("el", "este", right=" can"), table(("el can", "este can")):
        assert (system @ rule).translate("The dog runs.") == "Este can corre."


def test_a_rule_cannot_write_a_forbidden_term_or_break_a_constraint(demo_system):
    system = demo_system @ table(("perro", "chucho feo"))
    assert system.translate("The dog runs.") == "El chucho feo corre."
    banned = system.with_glossary(forbidden=["feo"])
    assert all("feo" not in each.text and each.text for each in banned.nbest("The dog runs.", 3))
    assert "feo" not in banned.translate("The dog runs.")
    assert 0 < len(system.translate("The dog runs.", constraints=Constraints(max_chars=15))) <= 15


def test_links_and_explanations_go_through_grammars_in_the_search(demo_system):
    system = demo_system @ table(("perro negro", "chucho", "0.5"), name="slang") @ pynini.closure(BYTE, 0, 17)
    short = Constraints(require="corre", max_words=3)
    result = system.run(
        "The black dog runs in the park.", Options(alignments=True, confidences=True, constraints=short)
    )
    assert result.text.startswith("El chucho corre")
    assert {(0, 0), (3, 2)} <= set(result.links)
    assert {i for i, j in result.links if j == 1} in ({1}, {2}, {1, 2})
    explained = system.explain("The black dog runs.", want="El perro negro corre.")
    assert explained.final == "El chucho corre."
    assert {share.feature: share.cost for share in explained.shares}["slang"] == pytest.approx(0.5)
    assert explained.verdict.kind == "unreachable"


@pytest.mark.skipif(not shutil.which("fstcompose"), reason="needs OpenFst's tools")
@pytest.mark.parametrize("constraints", [Constraints(), Constraints(require="hoy", max_words=4)])
def test_openfst_gives_what_exact_search_gives_with_every_kind_of_rule(demo_system, tmp_path, constraints):
    system = demo_system.with_grammar(table(("doggo", "black dog"), place="source"))
    system = system | pynini.cross("purrs", "ronronea")
    system = system @ table(("perro", "can"), ("corre", "va corriendo")) @ rewrite("el can", "nuestro can")
    system = system.with_glossary({"cat": "minino"}, forbidden=["negro", "negros", "negra", "nuestro can blanco"])
    lines = ["The doggo runs.", "The cat purrs.", "The white dog sleeps."]
    write_export(system.machines(lines, constraints=constraints), tmp_path)
    exact = system.with_exact_search().translate(lines, constraints=constraints)
    assert constraints or exact[:2] == ["Nuestro can va corriendo.", "El minino ronronea."]
    for number, (line, text) in enumerate(zip(lines, exact, strict=True), 1):
        assert system.model.text.restore(run_readme(tmp_path, number=number)[0], line) == text
