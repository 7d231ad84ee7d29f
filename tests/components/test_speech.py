"""Lattices into models of written text. All the sentences here are model-written."""

import random
from dataclasses import replace

import numpy as np
import pytest

import fstmt
from fstmt.cascade.source import tokenise_block
from fstmt.components.speech.preprocess import SpeechInput, SpeechSettings
from fstmt.components.speech.spelling import SpokenWordSpeller
from fstmt.components.speech.training import train_speech_input
from fstmt.core.vocab import Vocab
from fstmt.formats.lattices import read_lattices
from fstmt.fst.lattice import Lattice, LatticeBatch
from fstmt.ngram.score import score_sentences
from fstmt.pipeline.retuning import change_settings
from fstmt.text.processor import TextProcessor, TextSettings

ANIMALS = {"cat": "gato", "dog": "perro", "horse": "caballo"}
VERBS = {"sleeps": "duerme", "runs": "corre", "eats": "come"}
SOURCE = [f"The {animal} {verb}." for animal in ANIMALS for verb in VERBS]
TARGET = [f"El {animal} {verb}." for animal in ANIMALS.values() for verb in VERBS.values()]


def heard(model, lattices):
    return model.select(SpeechInput)[0].apply(tokenise_block(model, lattices), model).lattices


def changed(system, **speech):
    return change_settings(system.model, {"speech": speech})[0]


def paths(model, hypotheses):
    found = heard(model, Lattice.from_hypotheses(hypotheses).as_batch()).nbest(1000)[0]
    return {" ".join(path.words): path.features for path in found}


def slf(tmp_path, *links):
    lines = [f"J={index} S={start} E={end} W={word} {scores}" for index, (start, end, word, scores) in enumerate(links)]
    (tmp_path / "a.slf").write_text("\n".join(["VERSION=1.0", *lines, ""]))
    return next(read_lattices(tmp_path / "a.slf"))


@pytest.mark.parametrize(
    ("corpus", "word", "tokens"),
    [
        ("don 't", "Don't", "don 't"),
        ("do n't", "don't", "do n't"),
        ("don ' t", "don’t", "don ' t"),
        ("don &apos;t", "don't", "don &apos;t"),
        ("don't don 't", "don't", "don't"),
        ("l' eau", "l'eau", "l' eau"),
        ("&apos;s", "rover's", "rover &apos;s"),
        ("well @-@ known", "well-known", "well @-@ known"),
        ("well known", "well-known", "well known"),
        ("well", "well-known", "well-known"),
        ("Paris", "paris", "Paris"),
        ("sie Sie", "Sie", "Sie"),
        ("dog ,", "Dog,", "dog ,"),
        ("dog", '"dog!"', "dog"),
        ("mr. mr .", "Mr.", "mr."),
        ("b .", "b.", "b"),
        ("3 5 .", "3.5", "3.5"),
        ("dog", "um", ""),
        ("um", "um", "um"),
    ],
)
def test_a_tokenised_corpus_tells_how_to_spell(corpus, word, tokens):
    text = TextProcessor(TextSettings(tokenized=True))
    assert SpokenWordSpeller(text, Vocab(corpus.split()), SpeechSettings().fillers).spell(word) == tokens.split()


@pytest.mark.parametrize("spoken", ["the cat sleeps", "THE CAT SLEEPS", "The cat sleeps.", "uh the Cat um sleeps"])
def test_speech_is_translated_as_its_written_form_is(demo_system, spoken):
    assert demo_system.translate([(spoken, 0.0)]) == demo_system.translate("The cat sleeps.") == "El gato duerme."


def test_capitals_go_only_from_lattices_that_are_all_capitals(demo_system):
    batch = LatticeBatch.from_sentences([["THE", "NATO"], ["the", "NATO"]])
    assert [path.words for path in heard(demo_system.model, batch).best()] == [
        ["the", "nato", "."],
        ["the", "NATO", "."],
    ]


def test_only_paths_that_end_in_a_word_get_a_full_stop(demo_system):
    hypotheses = [("the cat", -1), ("the dog?", -2), ("", 0)]
    assert set(paths(demo_system.model, hypotheses)) == {"the cat .", "the dog ?", ""}
    assert set(paths(changed(demo_system, full_stop=False), hypotheses)) == {"the cat", "the dog ?", ""}


def test_silence_gives_a_blank_line(cli, demo_model):
    lattices = "()\n((('cat',0,1),),)\n((('<sil>',0,1),),)\n((('um',0,1),),)\n"
    lines = cli("translate", demo_model, "--format", "plf", stdin=lattices).stdout.splitlines()
    assert list(map(bool, lines)) == [False, True, False, False]


@pytest.mark.parametrize("seed", range(5))
def test_paths_within_the_beam_keep_their_scores(demo_system, seed):
    chance = random.Random(seed)
    words = ["the", "cat", "dog", "zyx"]
    costs = {" ".join(chance.choices(words, k=chance.randint(1, 4))): chance.uniform(0, 9) for _ in range(12)}
    found = paths(changed(demo_system, beam=3, arcs_per_word=100), [(text, -cost) for text, cost in costs.items()])
    assert set(found) == {f"{text} ." for text, cost in costs.items() if cost <= min(costs.values()) + 3}
    for text, features in found.items():
        assert features["input-posterior"] == pytest.approx(costs[text[:-2]], abs=1e-4)
        assert (features["input-words"], features["input-unknown"]) == (text.count(" "), text.count("zyx"))


def test_acoustic_and_language_scores_stay_apart(demo_system, tmp_path):
    batch = slf(tmp_path, (0, 1, "cat", "a=-7 l=-2"))
    features = heard(demo_system.model, batch).best()[0].features
    assert [features[f"input-{name}"] for name in ("acoustic", "lm", "posterior", "source-lm")] == [7, 2, 0, 0]


def test_the_source_lm_stands_in_for_the_recognisers(demo_system, tmp_path):
    links = (0, 1, "the", "a=-1"), (1, 2, "cat", "a=-9"), (1, 2, "the", "a=-1"), (2, 3, "sleeps", "a=-1")
    batch, model = slf(tmp_path, *links), demo_system.model
    assert batch.best()[0].words == ["the", "the", "sleeps"]
    best = heard(model, batch).best()[0]
    assert best.words == ["the", "cat", "sleeps", "."]
    lm = model.select(SpeechInput)[0].lm
    expected = score_sentences(lm, model.source_vocab.encode([best.words[:-1]]), lm.start, add_end=True)[0]
    assert best.features["input-source-lm"] == pytest.approx(
        model.select(SpeechInput)[0].settings.source_lm_scale * expected, 1e-4
    )
    assert heard(changed(demo_system, source_lm="never"), batch).best()[0].words[1] == "the"


def test_the_model_decides_close_calls_and_the_recogniser_clear_ones(demo_system):
    assert demo_system.translate([("the kat sleeps", -0.6), ("the cat sleeps", -0.8)]) == "El gato duerme."
    assert "Zorblax" in demo_system.translate([("the Zorblax sleeps", 0), ("the cat sleeps", -9)])


def test_silence_wins_only_if_the_recogniser_likes_it_best(demo_system):
    assert demo_system.translate([("the horse sings and the bird eats", -1.0), ("", -1.1)])
    assert not demo_system.translate([("the horse sings and the bird eats", -1.1), ("", -1.0)])


def test_each_hypothesis_of_a_list_is_reordered_as_it_would_be_alone(demo_system):
    def score(hypotheses):
        return {each.text: each.score for each in system.with_search(50, 2000).nbest(hypotheses, 50)}

    system = demo_system.with_weights({"choice": 0})  # it sees the neighbours on the best path
    first, second = ("I have a red bicycle", -1.0), ("I have a red car", -1.2)
    alone = system.nbest([second], 1)[0]
    assert "roj" in alone.text.split()[-1]
    assert score([first, second])[alone.text] == pytest.approx(alone.score, abs=0.5)


def test_the_budget_bounds_a_dense_lattice(demo_system, tmp_path):
    chance = random.Random(0)
    batch = slf(tmp_path, *((at, at + 1, f"w{n}", f"l={-chance.random()}") for at in range(9) for n in range(200)))
    assert 9 < len(heard(changed(demo_system, arcs_per_word=3, full_stop=False), batch).graph.label) <= 3 * (9 + 1)


@pytest.mark.parametrize(
    ("lines", "full_stop"), [(["a .", "b .", "c ?"], "."), (["a 。"], "。"), (["a .", "b", "c"], ""), (["!"], "!")]
)
def test_the_full_stop_is_learned(lines, full_stop):
    sentences = list(map(str.split, lines))
    vocab = Vocab.by_frequency(sentences)
    assert train_speech_input(vocab.encode(sentences), vocab, SpeechSettings()).full_stop == full_stop


def test_the_confusion_network_recipe(tmp_path):
    fstmt.train("confusion-network", tmp_path / "model", source=SOURCE, target=TARGET, threads=1)
    system = fstmt.load(tmp_path / "model")
    assert "." not in system.model.source_vocab
    assert system.translate(["THE DOG RUNS", "The dog, runs!"]) == ["El perro corre."] * 2
    # No hypothesis has both of the likeliest words.
    guesses = [("the cat runs", 0.36), ("the dog sleeps", 0.33), ("the cat eats", 0.16), ("the horse sleeps", 0.15)]
    lattice = Lattice.from_hypotheses([(text, np.log(probability)) for text, probability in guesses])
    assert heard(system.model, lattice.as_batch()).best()[0].words == ["the", "cat", "sleeps"]
    ties = [Lattice.from_hypotheses([(word, -1.0) for word in words]) for words in (["dog", "cat"], ["cat", "dog"])]
    assert system.translate(ties) == list(map(system.translate, ties)) == system.translate(ties[::-1])[::-1]
    plain = replace(system.model.select(SpeechInput)[0], settings=SpeechSettings())
    assert heard(system.model.with_component(plain), lattice.as_batch()).best()[0].words == ["the", "cat", "runs"]
