"""Updating a model with corrections."""

import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from toy_data import contents, lettered_corpus, write

import fstmt
from fstmt.system.updates import update_stored_model

CORRECTION = "The dog sleeps.", "El can duerme."
OTHERS = ["The black dog eats bread.", "I see the dog in the garden.", "The cat sees the dog."]


def train(pairs, recipe="default"):
    return fstmt.train(recipe, pairs=zip(*lettered_corpus(pairs), strict=True), tokenized=True, threads=1)


def test_a_corrected_term_carries_over_and_nothing_else_changes(demo_system):
    updated = demo_system.update([CORRECTION])
    assert updated.run(CORRECTION[0])[0::12] == (CORRECTION[1], ("corrections", 100, *CORRECTION, True))
    assert updated.translate(OTHERS) == [each.replace("perro", "can") for each in demo_system.translate(OTHERS)]
    assert updated.translate("The horse eats bread.") == demo_system.translate("The horse eats bread.")


def test_a_label_does_not_bring_its_capital_into_sentences(demo_system):
    assert demo_system.update({"Giraffe": "Jirafa"}).translate("I see the giraffe.").endswith(" jirafa.")


def test_a_label_does_not_change_a_known_word_in_sentences(demo_system):
    system = demo_system.update({"Dog": "Canino"})
    assert system.translate(["Dog", OTHERS[0]]) == ["Canino", demo_system.translate(OTHERS[0])]
    assert "canino" in demo_system.update({"dog": "canino"}).translate(OTHERS[0])


def test_a_corrected_article_stays_in_its_sentence(demo_system):
    system = demo_system.update({"My sister sells the old green table.": "Vende mi hermana la mesa verde y vieja."})
    assert system.translate("The cat is black.") == "El gato es negro."


def test_corrections_outrank_a_memory_whatever_the_order(demo_system):
    for system in (
        demo_system.update({"Go": "Vete"}).with_memory({"Go": "Ve"}),
        demo_system.with_memory({"Go": "Ve"}).update({"Go": "Vete"}),
    ):
        assert (system.translate("Go"), system.undo_update().translate("Go")) == ("Vete", "Ve")


def test_the_latest_correction_holds(demo_system):
    system = demo_system.update([CORRECTION, ("The dog runs.", "El can corre.")])
    assert "chucho" in system.update({"The dog eats.": "El chucho come."}).translate(OTHERS[1])
    assert system.update({CORRECTION[0]: "Duerme."}).translate(CORRECTION[0]) == "Duerme."
    assert system.with_glossary({"dog": "sabueso"}).translate(OTHERS[0]).split()[1] == "sabueso"


def test_a_new_word_is_learned(demo_system):
    system = demo_system.update({"The giraffe sleeps.": "El camelopardo duerme."})
    assert system.translate("I see the giraffe in the garden.") == demo_system.translate(OTHERS[1]).replace(
        "perro", "camelopardo"
    )


def test_a_correction_outweighs_a_close_match(demo_system):
    system = demo_system.with_memory({"The dog eats fish in the garden.": "En el jardín el perro devora pescado."})
    assert "el can devora pan" in system.update([CORRECTION]).translate("The dog eats bread in the garden.")


def test_undoing_gives_the_earlier_model_byte_for_byte(demo_model, cli, tmp_path):
    model, states = shutil.copytree(demo_model, tmp_path / "model"), []
    for pair in CORRECTION, ("A zebra has 3 hats.", "Una cebra tiene 3 gorros."):
        states.append(contents(model))
        cli("update", model, "--pairs", write(tmp_path / "pairs.tsv", ["\t".join(pair)]))
        assert fstmt.load(model).translate(pair[0]) == pair[1]
    for state in reversed(states):
        cli("update", model, "--undo")
        assert contents(model) == state
    assert "no update to undo" in cli("update", model, "--undo", fails=True).stderr
    assert "pairs.tsv" in cli("update", model, "--pairs", write(tmp_path / "pairs.tsv", ["a\t"]), fails=True).stderr
    assert contents(model) == states[0]


def test_updates_at_the_same_time_all_hold(demo_model, tmp_path):
    model, pairs = shutil.copytree(demo_model, tmp_path / "model"), {f"Line {n}": f"Fila {n}!" for n in range(4)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda pair: update_stored_model(model, [pair]), pairs.items()))
    assert fstmt.load(model).translate(list(pairs)) == list(pairs.values())


def test_an_update_survives_tuning_saving_and_pickling(tmp_path):
    system = train(400).update({"ad nc": "NEW AD"})
    fstmt.retune(system, *lettered_corpus(40, seed=1), {"tune.iterations": 1}, threads=1).save(tmp_path / "model")
    for kept in fstmt.load(tmp_path / "model"), pickle.loads(pickle.dumps(system)):
        assert kept.translate("nh and ak nc") == "NH AND NEW AK"
        assert kept.undo_update().translate("nh and ak nc") == "NH AND NC AK"


@pytest.mark.parametrize("recipe", ["phrase", "word", "hiero"])
def test_other_families_repeat_their_corrections(recipe):
    system = train(100, recipe).update({"ad nc": "NEW AD"})
    assert system.translate(["ad nc", "nd"]) == ["NEW AD", "ND"]
    assert recipe == "hiero" or system.translate("nd and nc") == "ND AND NEW"


def test_pairs_that_cannot_be_aligned_are_still_repeated(demo_system):
    pairs = {"...": "…", "dog " * 2000: "perros", "%s": "%s!"}
    assert demo_system.update(pairs).translate([each.strip() for each in pairs]) == list(pairs.values())
    with pytest.raises(fstmt.FstmtError, match="at least one pair"):
        demo_system.update({"a": " "})
