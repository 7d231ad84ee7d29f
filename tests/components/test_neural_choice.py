"""The network: what it learns, how it reads lattices, how its training resumes, and what it needs installed."""

import shlex
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product
from pathlib import Path
from threading import Event

import numpy as np
import pytest
from toy_data import NEURAL, NOUNS, agreement_corpus, train_neural, write

import fstmt
from fstmt.cascade.batch import CHOICE_COSTS
from fstmt.cascade.source import tokenise_block
from fstmt.components.neural_choice import NeuralChoice
from fstmt.components.word_choice import WordChoice
from fstmt.core.parallel import Workers
from fstmt.core.ragged import Ragged
from fstmt.core.stage_graph import Stage
from fstmt.core.vocab import START, Vocab
from fstmt.formats.lattices import read_lattices
from fstmt.fst.arc_context import WordFeatures, compute_context
from fstmt.fst.graph import Graph
from fstmt.models.neural.descriptions import describe_word, encode_bags
from fstmt.models.neural.examples import Examples, split_sentences
from fstmt.models.neural.runtime import NetworkRunner, OutcomeTable
from fstmt.models.neural.settings import require_trainer
from fstmt.pipeline.cache import StageRunner
from fstmt.system.inputs import make_blocks

torch = pytest.importorskip("torch")

from fstmt.models.neural.export import export_network  # noqa: E402
from fstmt.models.neural.network import ChoiceNetwork  # noqa: E402
from fstmt.models.neural.training import Trainer  # noqa: E402

LINE, TRANSLATION = "she n1 n2 n3 self", "X N1 N2 N3 HER"


def train(pairs, recipe="neural", **changes):
    settings = NEURAL | {f"neural.{key}": value for key, value in changes.items()} | {"neural.enabled": True}
    return fstmt.train(recipe, pairs=pairs, tokenized=True, settings=settings, threads=1)


def count_right(system):
    sources, targets = zip(*agreement_corpus(100, seed=1), strict=True)
    return sum(map(str.__eq__, system.translate(list(sources)), targets))


def test_it_learns_an_agreement_that_the_linear_model_cannot_see():
    system = train_neural()
    neural = system.components["neural-choice"]
    linear = system.without_component(neural.name).with_component(WordChoice(neural.model, neural.word_features))
    assert count_right(system) == 100
    assert count_right(linear) < 75


@pytest.mark.parametrize(("recipe", "has_bfloat16"), [("phrase", True), ("hiero", False)])
def test_it_trains_in_other_families_and_in_either_precision(recipe, has_bfloat16, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": has_bfloat16})
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", not has_bfloat16)  # it would need such a processor
    assert count_right(train(agreement_corpus(800), recipe)) == 100


def test_it_reads_letters_and_the_network_that_was_tuned_is_kept(monkeypatch):
    monkeypatch.setattr("fstmt.pipeline.families.letters.MIN_DEV_WORDS", 10)
    made, make = [], Trainer.__init__
    monkeypatch.setattr(Trainer, "__init__", lambda *arguments: made.append(make(*arguments)))
    middles = np.random.default_rng(0).permutation(list(map("".join, product("bdfgklm", repeat=3)))).tolist()
    pairs = [(f"c{middle}{last}", " ".join(f"{first}{middle}a")) for middle in middles for first, last in ("se", "ko")]
    settings = NEURAL | {"tune.iterations": 1, "neural.epochs": 20}
    system = fstmt.train("neural-g2p", pairs=pairs[:600], settings=settings, threads=1)
    assert (len(made), "neural-choice" in system.components) == (1, True)
    assert system.translate([word for word, _ in pairs[600:]]) == [sounds for _, sounds in pairs[600:]]


@pytest.mark.parametrize("layers", [1, 2])
def test_the_runtime_agrees_with_pytorch(layers):
    torch.manual_seed(0)
    random, vocab = np.random.default_rng(0), Vocab(f"word{number}" for number in range(20))
    features = Vocab(feature for word in vocab.words for feature in describe_word(word))
    network = ChoiceNetwork(np.ones(len(features)), np.ones(5), 8, layers, 0.5).eval()
    vectors, prior = (random.normal(size=shape).astype(np.float32) for shape in [(9, 4), (len(vocab), 16)])
    table = OutcomeTable(random.integers(9, size=prior.shape, dtype=np.int32), vectors, prior)
    sentences = Ragged.from_rows([random.integers(4, len(vocab), length).tolist() for length in (1, 7, 3, 150)])
    graph, ids = Graph.from_sentences(sentences), np.arange(len(vocab), dtype=np.int32)
    context = compute_context(graph, np.zeros(len(graph.label), np.float32), WordFeatures(ids, ids))
    runner = NetworkRunner(export_network(network, features, Vocab()))
    found = runner.compute_costs(graph, context, vocab.spellings, graph.label.astype(np.int64), table)
    bags = encode_bags(list(map(describe_word, vocab.spellings)), features)
    with torch.no_grad():
        states = torch.cat([network.encode(bags, np.array([words]))[0] for words in sentences.to_lists()])
        tables = map(torch.from_numpy, (vectors, table.rows[graph.label], prior[graph.label]))
        assert found == pytest.approx(network.choice(states, *tables).numpy(), abs=1e-4)


def score_arcs(block):
    model = train_neural().model
    batch = model.select(NeuralChoice)[0].apply(tokenise_block(model, block), model)
    return dict(zip(batch.get_words(), batch.attributes[CHOICE_COSTS].table.tolist(), strict=True))


@pytest.mark.parametrize("best", ["he", "she n9"])
def test_an_arc_of_a_lattice_is_scored_as_in_the_best_path_through_it(best, tmp_path):
    he, she = (0.0, -3.0) if best == "he" else (-3.0, 0.0)
    rest = "".join(f"(('{word}', 0, 1),)," for word in ["n1", "n2", "n3", "self"])
    (tmp_path / "in.plf").write_text(f"((('he', {he}, 2), ('she', {she}, 1)), (('n9', 0, 1),), {rest})\n")
    (block,) = make_blocks(read_lattices(tmp_path / "in.plf"))
    assert len(block.graph.label) == 7  # the two paths share their last four words
    assert score_arcs(block)["self"] == pytest.approx(score_arcs([f"{best} n1 n2 n3 self"])["self"], abs=1e-5)


def test_a_line_does_not_depend_on_its_neighbours_or_on_threads():
    system, lines = train_neural(), [source for source, _ in agreement_corpus(1200, seed=2)]
    assert score_arcs([LINE])["self"] == pytest.approx(score_arcs([*lines[:50], LINE])["self"], abs=1e-5)
    assert system.translate(lines, threads=2) == system.translate(lines, threads=1)


def test_it_takes_unknown_words_terms_constraints_and_any_length():
    system = train_neural()
    assert system.translate(["", "she n1 Zürich n3 self"]) == ["", "X N1 Zürich N3 HER"]
    assert system.translate([""]) == [""]
    assert system.with_glossary({"n2 n3": "TERM"}).translate(LINE) == "X N1 TERM HER"
    assert system.with_glossary(forbidden=["HER"]).translate(LINE) == TRANSLATION.replace("HER", "HIM")
    assert system.translate("n1 n2 n3 " * 1000 + "n2") == "N1 N2 N3 " * 1000 + "N2"


def test_interrupted_training_resumes_and_gives_the_same_network(monkeypatch, tmp_path, caplog):
    def get_network(folder):
        monkeypatch.setenv("FSTMT_STAGES", str(tmp_path / folder))
        return train(agreement_corpus(400), epochs=4).components["neural-choice"].network

    epochs, evaluate = [], Trainer.evaluate

    def fail_once(*arguments):
        epochs.append(None)
        if len(epochs) == 3:
            raise OSError("power cut")
        return evaluate(*arguments)

    whole = get_network("whole")
    monkeypatch.setattr(Trainer, "evaluate", fail_once)
    with pytest.raises(OSError, match="power cut"):
        get_network("cut")
    with caplog.at_level("INFO", "fstmt"):
        resumed = get_network("cut")
    assert "resumes after epoch 2." in caplog.text
    assert len(epochs) == 5
    assert np.array_equal(resumed.source_embeddings, whole.source_embeddings)
    assert np.array_equal(resumed.head, whole.head)
    assert not list(tmp_path.glob("cut/checkpoint*"))


def test_training_is_not_disturbed_by_another_or_by_the_callers_use_of_pytorch(monkeypatch, tmp_path):
    def get_embeddings(seed):
        system = train(agreement_corpus(400), epochs=4, seed=seed)
        return system.components["neural-choice"].network.source_embeddings

    monkeypatch.setenv("FSTMT_STAGES", str(tmp_path / "alone"))
    state = torch.get_rng_state()
    with torch.inference_mode():
        alone = get_embeddings(0)
    assert torch.equal(torch.get_rng_state(), state)
    monkeypatch.setenv("FSTMT_STAGES", str(tmp_path / "together"))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(get_embeddings, [0, 1])
    assert np.array_equal(first, alone) and not np.array_equal(first, second)


def test_a_cached_network_serves_for_other_settings_that_do_not_affect_it(monkeypatch):
    train(agreement_corpus(400), epochs=4)
    monkeypatch.setattr(Trainer, "learn", lambda *_: pytest.fail("the network was trained again"))
    assert train(agreement_corpus(400), epochs=4, min_words=9, widening=3).components["neural-choice"].widening == 3


def test_a_long_stage_stops_when_another_thread_is_interrupted():
    started, steps = Event(), []

    def run_long(progress, checkpoint) -> int:
        started.set()
        for step in range(1000):
            steps.append(progress(step / 1000))
            time.sleep(0.005)
        return 0

    def interrupt():
        started.wait(60)
        raise KeyboardInterrupt

    run_long.__module__ = "fstmt.core.errors"  # a cached stage must be fstmt's own code
    with pytest.raises(KeyboardInterrupt):
        StageRunner(workers=Workers(2)).run(Stage.quick(max, Stage.resumable("Long", run_long), Stage.quick(interrupt)))
    assert len(steps) < 500


def test_training_stops_when_the_held_out_loss_rises(monkeypatch):
    losses = iter([2.0, 1.0, 1.1, 1.2, 1.3, 0.5])
    monkeypatch.setattr(Trainer, "evaluate", lambda *_: next(losses))
    train(agreement_corpus(40), epochs=50)
    assert list(losses) == [0.5]


def test_a_small_corpus_or_a_useless_network_leaves_the_linear_model():
    one_choice = [(source, source.upper()) for source, _ in agreement_corpus(40)]
    for system in train(agreement_corpus(40), min_words=1000), train(one_choice, epochs=1):
        assert "word-choice" in system.components and "neural-choice" not in system.components


def test_the_helping_tasks_have_the_right_answers(monkeypatch, tmp_path):
    monkeypatch.setenv("FSTMT_STAGES", str(tmp_path / "stages"))
    corpora = []
    monkeypatch.setattr("fstmt.models.neural.training.Examples", lambda each: corpora.append(each) or Examples(each))
    random = np.random.default_rng(0)
    sources = [random.permutation(NOUNS[:6])[: random.integers(1, 6)].tolist() for _ in range(200)]
    sources = list(map(list, dict.fromkeys(map(tuple, sources))))
    orders = [random.permutation(len(words)) for words in sources]
    targets = [[words[place].upper() for place in order] for words, order in zip(sources, orders, strict=True)]
    write(tmp_path / "links", [" ".join(f"{i}-{j}" for j, i in enumerate(order)) for order in orders])
    text = {"source": list(map(" ".join, sources)), "target": list(map(" ".join, targets)), "links": tmp_path / "links"}
    fstmt.train("neural", **text, tokenized=True, settings=NEURAL | {"neural.epochs": 1}, threads=1)
    (corpus,), examples = corpora, Examples(corpora[0])
    for sentences in examples.group_sentences(examples.kept, 50, np.random.default_rng(0)):
        batch = examples.make_batch(sentences, leave_out=False)
        words = np.array([[word.upper() for word in sources[each]] for each in sentences])
        assert words.ravel()[batch.affiliation].tolist() == [word for each in sentences for word in targets[each]]
        for row, following, each in zip(words, batch.next_word.reshape(words.shape), sentences, strict=True):
            assert sorted(zip(row, row[following], strict=True)) == sorted(pairwise(targets[each] + targets[each][-1:]))
        padded = [[START] * 3 + ids for ids in corpus.text.target.take(sentences).to_lists()]
        windows = np.array([ids[start : start + 4] for ids in padded for start in range(len(ids) - 3)])
        assert np.array_equal(np.unique(windows)[batch.windows], windows)


def test_copies_of_a_sentence_are_held_out_together():
    source = Ragged.from_rows([[4 + number % 100] for number in range(300)])
    kept, held_out = split_sentences(source)
    assert (len(kept), len(held_out)) == (285, 15)
    assert not set(source.values[kept]) & set(source.values[held_out])


def test_translating_needs_no_pytorch_and_default_imports_no_runtime(tmp_path, demo_model):
    train_neural().save(tmp_path / "model")
    script = f"""
import os, sys, fstmt, fstmt.pipeline.training
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
fstmt.load({str(demo_model)!r}).translate("The dog runs.")
assert not {{"torch", "onnx", "onnxruntime"}} & sys.modules.keys()
assert fstmt.load({str(tmp_path / "model")!r}).translate({LINE!r}) == {TRANSLATION!r}
assert not {{"torch", "onnx"}} & sys.modules.keys()
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_missing_package_is_named_with_its_extra(monkeypatch, tmp_path):
    train_neural().save(tmp_path / "model")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(fstmt.FstmtError, match=r"fstmt\[neural\]; .* install 'torch>=[\d.]+'$"):
        train(agreement_corpus(40))
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(fstmt.FstmtError, match=r"fstmt\[neural-runtime\]") as error:
        fstmt.load(tmp_path / "model")
    assert shlex.split(str(error.value))[-5:] == [sys.executable, "-m", "pip", "install", "onnxruntime"]


@pytest.mark.parametrize("version", ["1.13.1", "2.9.1+cpu"])
def test_an_old_pytorch_is_refused_before_training(version, monkeypatch):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    monkeypatch.setattr("importlib.metadata.version", lambda _: version)
    with pytest.raises(fstmt.FstmtError) as error:
        require_trainer()
    assert shlex.split(str(error.value))[-1] in project["optional-dependencies"]["neural"]


def test_a_family_without_word_choice_refuses_it():
    with pytest.raises(fstmt.FstmtError, match="the word model has no word choice"):
        train(agreement_corpus(40), "word")
    with pytest.raises(fstmt.FstmtError, match="needs source_context"):
        fstmt.train("neural", pairs=agreement_corpus(40), settings={"source_context": False})
