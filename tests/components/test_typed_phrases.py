"""Phrase grammars on raw text: as it was typed, beside unknown words, and under reordering."""

import numpy as np
import pytest

import fstmt
from fstmt.cascade.source import compute_source_context, tokenise_block
from fstmt.fst.arc_context import CENTRE, WordFeatures
from fstmt.grammar.compiler_worker import _compile_variant


@pytest.fixture
def rules(tmp_path):
    def compile_rules(text):
        (tmp_path / "rules.tsv").write_text(text, "utf-8")
        return _compile_variant(tmp_path / "rules.tsv", "", "", "utf-8", False)

    return compile_rules


def test_a_rule_matches_tokens_that_touch_in_the_line(demo_system, rules):
    system = demo_system.with_grammar(rules("$2.50 each\ttwo books\n-3\tthree\n"), place="source")
    lines = ["The man buys ($2.50 each).", "The man buys -3 books.", "The man buys - 3 books."]
    plain = ["The man buys (two books).", "The man buys three books.", lines[2]]
    assert system.translate(lines) == demo_system.translate(plain)
    assert "cinco" in demo_system.with_grammar(rules("$5\tcinco\n"), place="units", hard=True).translate("I have $5.")


def test_an_unknown_word_that_a_grammar_translates_is_never_copied(demo_system, rules):
    system = demo_system | rules("Quizzy\tuno dos tres cuatro cinco\t20\n")
    result = system.run("Quizzy dogs run.", fstmt.Options())
    assert "dos tres cuatro cinco" in result.text
    assert not result.warnings


def test_context_models_see_a_forced_phrase_as_a_known_word(demo_system):
    system = demo_system.with_glossary({"black dog": "a", "Twenty-two": "b", "zork": "c"})
    model, ids = system.model, np.arange(len(system.model.source_vocab), dtype=np.int32)
    batch = system.components["glossary"].apply(tokenise_block(model, ["black dog Twenty-two zork"]), model)
    seen = compute_source_context(model, batch, WordFeatures(ids, ids))[1].words[:-1, CENTRE]
    assert [model.source_vocab.spellings[word] for word in seen] == ["dog", "two", "<unk>"]
