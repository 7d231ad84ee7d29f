"""Components that meet each other, or meet the guards around the search."""

from dataclasses import dataclass

import pytest

import fstmt
from fstmt import FstmtError

LINE = "The house is red."


@pytest.mark.parametrize(("line", "term"), [("zork", "zork"), ("dog", "perro")])
def test_a_forbidden_term_is_not_copied_to_fill_a_blank(demo_system, line, term):
    result = demo_system.with_glossary(forbidden=[term, line]).run(line)
    assert term not in result.text and line not in result.text
    assert result.text or result.warnings


def test_a_glossary_does_not_replace_a_grammar_of_its_name(demo_system, tmp_path):
    (tmp_path / "glossary.tsv").write_text("house\tcar\n")
    with pytest.raises(FstmtError, match="two components would be called glossary"):
        demo_system.with_grammar(tmp_path / "glossary.tsv", place="source").with_glossary({"dog": "can"})


def test_completion_does_not_splice_in_a_memory_that_the_prefix_contradicts(demo_system):
    remembering = demo_system.with_memory({LINE: "Totalmente distinto aquí."})
    assert remembering.complete(LINE, "La casa ") == demo_system.complete(LINE, "La casa ")


def test_a_component_that_was_registered_too_late_is_not_saved(demo_system, tmp_path):
    @dataclass(frozen=True)
    class Late(fstmt.Rescorer):
        def score(self, sources, texts):
            return [0.0] * len(texts)

    system = demo_system.with_component(Late())
    fstmt.register("late", Late)
    with pytest.raises(FstmtError, match="register it first"):
        system.save(tmp_path / "model")


@pytest.mark.parametrize("where", [fstmt.Position.INPUT, fstmt.Position.GUESSES, fstmt.Position.CONTEXT])
def test_a_users_stage_is_never_left_out_of_an_export(demo_system, where):
    class Own(fstmt.SourceStage):
        position = where

    with pytest.raises(FstmtError, match="Own"):
        demo_system.with_component(Own()).machines()


def test_a_stage_that_returns_nothing_is_named(demo_system):
    class Forgetful(fstmt.SourceStage):
        def apply(self, batch, model):
            pass

    with pytest.raises(FstmtError, match="Forgetful"):
        demo_system.with_component(Forgetful()).translate(LINE)


def test_a_rescorer_sees_a_full_list(demo_system):
    lists = []

    class Spy(fstmt.Rescorer):
        def score(self, sources, translations):
            lists.append(translations)
            return [0.0] * len(translations)

    line = "The black dog is in the big house."
    demo_system.with_component(Spy()).translate(line)
    assert len(set(lists[0])) == 20
    assert len(set(lists[0]) & {each.text for each in demo_system.nbest(line, 20)}) >= 15
