import math

import pytest

LINE = "The black dog sleeps."


def test_an_arpa_models_score_becomes_a_feature(demo_system, tmp_path):
    path = tmp_path / "tiny.arpa"
    path.write_text("\\data\\\nngram 1=4\n\n\\1-grams:\n-99 <s>\n-0.5 </s>\n-1 <unk>\n-0.25 perro\n\n\\end\\\n")
    (found,) = demo_system.with_rescoring(path, 0.01).nbest(LINE, 1)
    assert found.text == "El perro negro duerme."
    assert found.features["rescore"] == pytest.approx(-4.75 * math.log(10))
    assert demo_system.with_rescoring(path).translate(LINE) == found.text


def test_an_ambiguous_cyclic_acceptor_scores_by_its_best_path_or_is_ignored(demo_system, caplog):
    pynini = pytest.importorskip("pynini")
    table, fst = pynini.SymbolTable(), pynini.Fst()
    table.add_symbol("<eps>")
    fst.set_start(fst.add_state())
    fst.set_final(0, 0.5)
    for word, cost in [("<unk>", 0), ("perro", 7), ("perro", 2)]:
        fst.add_arc(0, pynini.Arc(table.add_symbol(word), table.add_symbol(word), cost, 0))
    fst.set_output_symbols(table)
    (found,) = demo_system.with_rescoring(fst, 0.01).nbest(LINE, 1, alignments=True)
    assert found.features["rescore"] == pytest.approx(-2.5)
    assert (2, 1) in found.links
    fst.delete_arcs(0)
    assert demo_system.with_rescoring(fst).translate(LINE) == demo_system.translate(LINE)
    assert "accepts neither" in caplog.text
