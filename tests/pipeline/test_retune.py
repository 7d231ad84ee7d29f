"""Tuning a stored model again. All the sentences here are model-written."""

import shutil

import pytest

import fstmt
from fstmt.components.speech.preprocess import SpeechInput
from fstmt.pipeline.data.datasets import DataSettings
from fstmt.pipeline.data.parallel_text import ParallelText
from fstmt.pipeline.data.reading import GivenData, read_data

ANIMALS = {"cat": "gato", "dog": "perro", "horse": "caballo", "bird": "pájaro"}
VERBS = {"sleeps": "duerme", "runs": "corre", "eats": "come", "sings": "canta"}


@pytest.fixture
def model(demo_model, tmp_path):
    return shutil.copytree(demo_model, tmp_path / "model")


@pytest.fixture
def dev(tmp_path):
    """Lattices from a recogniser that is always wrong about the animal, and their references."""
    lattices, references = [], []
    for right, wrong in zip(ANIMALS, [*list(ANIMALS)[1:], "cat"], strict=True):
        for verb in VERBS:
            lattices.append(f"((('the',0,1),),(('{wrong}',-0.1,1),('{right}',-1.5,1),),(('{verb}',0,1),),)\n")
            references.append(f"El {ANIMALS[right]} {VERBS[verb]}.\n")
    (tmp_path / "dev.plf").write_text("".join(lattices))
    (tmp_path / "dev.es").write_text("".join(references), "utf-8")
    return tmp_path / "dev.plf", tmp_path / "dev.es"


def test_tuning_on_lattices_changes_the_stored_model(cli, model, dev):
    def right():
        lines = cli("translate", model, dev[0]).stdout.splitlines()
        return sum(map(str.__eq__, lines, dev[1].read_text("utf-8").splitlines()))

    for path in dev:  # sixteen sentences would hardly outweigh the pull of the starting weights
        path.write_bytes(path.read_bytes() * 10)
    before, weights = right(), fstmt.load(model).weights
    assert cli("tune", model, "--source", dev[0], "--target", dev[1]).stdout == ""
    assert right() > 2 * before
    assert fstmt.load(model).weights["input-posterior"] < weights["input-posterior"]


def test_a_refusal_leaves_the_model_as_it_was(cli, model, dev):
    manifest = (model / "fstmt.json").read_bytes()
    dev[1].write_text("El gato duerme.\n")
    message = cli("tune", model, "--source", dev[0], "--target", dev[1], fails=True).stderr
    assert "dev.plf has 16 lines" in message
    assert (model / "fstmt.json").read_bytes() == manifest


def test_settings_last_except_the_tuners_own(demo_system):
    changes = {"tune.iterations": 0, "speech.beam": 2, "search.beam": 3, "weights.input-words": 0.25}
    model = fstmt.retune(demo_system, ["The cat sleeps."], ["El gato duerme."], changes).model
    assert (model.select(SpeechInput)[0].settings.beam, model.recipe["speech"]["beam"], model.search.beam) == (2, 2, 3)
    assert model.weights == pytest.approx(demo_system.weights | {"input-words": 0.25})
    assert model.recipe["tune"] == demo_system.model.recipe["tune"]


@pytest.mark.parametrize(
    ("key", "message"),
    [("classes", "fixed in training"), ("tune.iteration", "tune.iterations"), ("weights.x", "no feature x")],
)
def test_a_setting_that_could_have_no_effect_is_refused(demo_system, key, message):
    with pytest.raises(fstmt.FstmtError, match=message):
        fstmt.retune(demo_system, ["The cat sleeps."], ["El gato duerme."], {key: 3})


def test_a_dev_source_is_lattices_by_its_suffix(dev):
    data = read_data(
        GivenData(ParallelText(["the cat"], [["el gato"]]), ParallelText(dev[0], [dev[1]])), DataSettings()
    )
    assert data.dev.source[0].best()[0].words == ["the", "dog", "sleeps"]


def test_the_training_texts_suffix_names_a_language(tmp_path):
    for name in ("train.cn", "dev.cn"):
        (tmp_path / name).write_text("猫 睡觉\n", "utf-8")
    english = [["the cat sleeps"]]
    given = GivenData(ParallelText(tmp_path / "train.cn", english), ParallelText(tmp_path / "dev.cn", english))
    data = read_data(given, DataSettings())
    assert data.dev.source == [["猫 睡觉"]]


def test_text_and_lattices_together_are_refused(demo_system):
    with pytest.raises(fstmt.FstmtError, match="tune on one kind"):
        fstmt.retune(demo_system, ["The cat sleeps.", [("the dog runs", 0.0)]], ["El gato duerme.", "El perro corre."])


def test_the_word_bonus_offsets_what_text_cannot_tune(demo_system):
    """Every source word here is one tuple, so the weight of tuples changes nothing but the cost of a word."""
    dev, dearer = [["The cat sleeps."]], demo_system.with_weights({"tuples": demo_system.weights["tuples"] + 0.25})
    before, after = (
        system.components["speech"].calibrate(system.model, dev[0])["input-words"] for system in (demo_system, dearer)
    )
    assert after - before == pytest.approx(-0.25, abs=1e-4)
