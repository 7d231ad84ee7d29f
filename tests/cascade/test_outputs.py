import json

import pytest

from fstmt import Lattice
from fstmt.text.token_positions import locate_tokens

LINES = ["The black dog sleeps in the garden.", "", "Marta reads a green book, Zorg!"]


def test_lists_are_distinct_ordered_and_add_up(demo_system):
    found = demo_system.nbest(line := "The black dog sleeps in the garden and my sister wants to buy a new car.", 500)
    assert len({each.text for each in found}) == 500
    assert found[0].text == demo_system.translate(line)
    assert all(one.score >= other.score - 1e-3 for one, other in zip(found, found[1:], strict=False))  # noqa: RUF007
    weights = demo_system.weights
    assert found[9].score == pytest.approx(sum(weights[name] * value for name, value in found[9].features.items()))


def test_a_narrow_search_still_gives_all_that_the_model_has(demo_system):
    narrow, wide = demo_system.with_search(0.01, 1), demo_system.with_search(1000, 10_000)
    everything = {" ".join(each.words) for each in wide.lattice("the black dog").nbest(10_000)}
    assert len(narrow.nbest("the black dog", 10_000)) == len(everything) > 1


def test_links_and_confidences_fit_the_printed_words(demo_system):
    (found,) = demo_system.nbest(LINES[0], 1, alignments=True, confidences=True)
    pairs = {(LINES[0].split()[i], found.text.split()[j]) for i, j in found.links}
    assert {("black", "negro"), ("dog", "perro"), ("garden.", "jardín.")} <= pairs
    assert ("black", "jardín.") not in pairs
    assert len(found.confidences) == len(found.text.split())
    assert all(0 < confidence <= 1 for confidence in found.confidences)


def test_tokens_are_found_in_text_that_was_typed_otherwise():
    assert locate_tokens(["l'", "été", "!", "new york"], "L’e\u0301te\u0301! New York") == [range(1)] * 3 + [
        range(1, 3)
    ]


@pytest.mark.parametrize("nbest", [None, 20])
def test_mbr_takes_text_and_lattices(demo_system, nbest):
    heard = Lattice.from_hypotheses([("the black dog sleeps", -0.1), ("the black dog sweeps", -3.0)])
    sure, blank, spoken = demo_system.with_mbr(nbest).translate([*LINES[:2], heard])
    assert (sure, blank, spoken.lower()) == ("El perro negro duerme en el jardín.", "", "el perro negro duerme.")


def test_written_lattices_read_back_and_combine(cli, demo_model, demo_system, tmp_path):
    text, best = "\n".join(LINES), demo_system.translate(LINES)
    printed = cli("translate", demo_model, "--json", "--lattices", tmp_path / "a", stdin=text).stdout
    assert [(row["id"], row["text"]) for row in map(json.loads, printed.splitlines())] == list(enumerate(best))
    assert "not an empty" in cli("translate", demo_model, "--lattices", tmp_path / "a", stdin=text, fails=True).stderr
    (tmp_path / "b.txt").write_text("\n".join(best))
    assert cli("combine", tmp_path / "a", tmp_path / "b.txt", "--model", demo_model).stdout.splitlines()[:2] == best[:2]


def test_lattice_input_keeps_its_ids(cli, demo_model):
    lists = "u7 ||| the black dog ||| ||| -1\nu7 ||| the black cat ||| ||| -30\n"
    line = cli("translate", demo_model, "--format", "nbest", "--ids", "--alignments", stdin=lists).stdout
    name, text, _, source = line.rstrip("\n").lower().split("\t")
    assert (name, text, source) == ("u7", "el perro negro.", "the black dog .")
