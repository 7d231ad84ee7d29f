import random

import pytest

from fstmt import FstmtError, Lattice
from fstmt.components.glossary import Glossary
from fstmt.core.folders import bundled_folder
from fstmt.core.lines import read_lines
from fstmt.system.user_files import read_glossary

SOURCES = [line.split("\t")[0] for line in read_lines(bundled_folder("recipes") / "demo" / "en-es.tsv")]


def test_forced_terms_come_out_as_given(demo_system):
    terms = {"black dog": "R & D (beta)", "dog": "iCan", "garden": "AT&T Park"}
    for source, text in zip(SOURCES, demo_system.with_glossary(terms).translate(SOURCES), strict=True):
        words = f" {source.lower().strip('.?!')} "
        assert (" black dog " in words) == ("R & D (beta)" in text)
        assert (" dog " in words.replace("black dog", "")) <= ("iCan" in text)
        assert (" garden " in words) <= ("AT&T Park" in text)


def test_no_path_of_a_lattice_escapes_a_term(demo_system):
    lattice = Lattice.from_hypotheses([("the black dog runs", -0.1), ("the white cat runs", -9)]).confusion_network()
    found = [each.text for each in demo_system.with_glossary({"black dog": "Rex"}).nbest(lattice, 30)]
    assert "Rex" in found[0]
    assert not any("perro negro" in text for text in found)


def test_capitals_in_a_term_must_be_in_the_text(demo_system):
    system = demo_system.with_glossary({"CAT": "TAC", "dog": "can"})
    assert system.translate("The cat sleeps.") == "El gato duerme."
    assert "TAC" in system.translate("The CAT sleeps.")
    assert "can" in system.translate("The Dog sleeps.")


def test_forbidden_terms_never_appear(demo_system):
    def tokens(text):
        return " " + " ".join(demo_system.model.text.target_tokens(text)).lower() + " "

    rng, plain = random.Random(0), [tokens(text).split() for text in demo_system.translate(SOURCES)]
    terms = [" ".join(words[(at := rng.randrange(len(words) - 1)) : at + rng.randint(1, 3)]) for words in plain[::9]]
    texts = demo_system.with_glossary(forbidden=[*terms, "zorg"]).translate([*SOURCES, "The Zorg sleeps."])
    assert all(texts)
    assert not [(term, text) for text in map(tokens, texts) for term in [*terms, "zorg"] if f" {term} " in text]


def test_later_corrections_win(demo_system):
    system = demo_system.with_glossary({"dog": "can"}).with_glossary({"dog": "chucho"})
    system = system.with_memory({"The cat sleeps.": "Duerme."}).with_memory({"The cat sleeps.": "duerme, el gato"})
    assert system.translate(["The dog runs.", "The cat sleeps."]) == ["El chucho corre.", "duerme, el gato"]


@pytest.mark.parametrize("prefix", ["", "El perro ne", "El chucho negro ", "El chucho negro duer"])
def test_completion_keeps_the_prefix(demo_system, prefix):
    text = demo_system.complete("The black dog sleeps in the garden.", prefix)
    assert text.startswith(prefix)
    assert text.endswith(" negro duerme en el jardín.")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tsv", "# Pets\nblack dog\tRex, Jr.\n\tchucho\n"),
        ("a.csv", '\ufeffsource,target,status\r\nblack dog,"Rex, Jr.",\r\ndog,chucho,Forbidden\r\n'),
        ("a.csv", "Pets;\nEnglish;Spanish\n\nblack dog;Rex, Jr.\n;chucho"),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_glossary(tmp_path / name) == Glossary({"black dog": ["Rex, Jr."]}, ["chucho"])


def test_a_row_without_a_translation_is_named(tmp_path):
    (tmp_path / "a.tsv").write_text("dog\tcan\ncat\n")
    with pytest.raises(FstmtError, match="line 2"):
        read_glossary(tmp_path / "a.tsv")


def test_the_command(cli, demo_model, tmp_path):
    (tmp_path / "a.tsv").write_text("dog\tcan\n")
    done = cli("translate", demo_model, "--glossary", tmp_path / "a.tsv", stdin="The dog runs.\n\n")
    assert done.stdout == "El can corre.\n\n"
