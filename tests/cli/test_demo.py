from fstmt.cli.demo import EXAMPLES
from fstmt.core.folders import bundled_folder
from fstmt.formats.pairs import read_pairs


def test_the_examples_are_not_in_the_corpus():
    assert not set(EXAMPLES) & set(read_pairs(bundled_folder("recipes") / "demo" / "en-es.tsv").source)


def test_the_saved_model_reorders_an_unseen_sentence(demo_system):
    assert demo_system.translate("The black dog sleeps in the garden.") == "El perro negro duerme en el jardín."


def test_nothing_is_left_behind(cli, demo_system, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("FSTMT_STAGES", str(tmp_path / "stages"))
    shown = cli("demo", "--threads", 1).stdout.splitlines()
    assert [line.split("->")[1].strip() for line in shown] == demo_system.translate(EXAMPLES)
    assert not list(tmp_path.iterdir())


def test_a_folder_of_other_things_is_refused(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    cli("demo", "-o", tmp_path, fails=True)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
