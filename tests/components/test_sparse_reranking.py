import random

import pytest
import sacrebleu
from toy_data import toy_corpus, write

import fstmt
from fstmt.cascade.results import Result
from fstmt.components.sparse_reranking import learn_reranker


def make_lists(count, seed, is_learnable):
    """The model prefers `auto` to `car`. The references prefer `car` after a word in `a`, or else at random."""
    rng, lists, references = random.Random(seed), [], []
    for _ in range(count):
        words = " ".join(rng.choices(["aa", "ab", "ba", "bb"], k=5))
        lists.append([Result(f"{words} auto ran", 0.0), Result(f"{words} car ran", -rng.random())])
        references.append(lists[-1][words[-2] == "a" if is_learnable else rng.random() < 0.2].text)
    return lists, references


def test_it_learns_a_preference_that_holds_on_new_lists():
    lists, references = make_lists(300, 0, True)
    reranker, before, after = learn_reranker(lists, [references])
    assert before == pytest.approx(sacrebleu.corpus_bleu([each[0].text for each in lists], [references]).score)
    assert after == pytest.approx(100)
    for results, reference in zip(*make_lists(50, 1, True), strict=True):
        assert min(results, key=lambda each: reranker.score([None], [each.text])[0] - each.score).text == reference


@pytest.mark.parametrize("count", [1, 300])
def test_it_learns_nothing_from_noise(count):
    lists, references = make_lists(count, 0, False)
    reranker, before, after = learn_reranker(lists, [references])
    assert before == after
    assert not reranker.costs.any()


def test_the_command_adds_a_reranker_and_drops_one_that_gains_nothing(cli, tmp_path):
    source, target = toy_corpus(400)
    target = [line.replace("AND", "PLUS") if number % 5 < 2 else line for number, line in enumerate(target)]
    model, options = tmp_path / "model", {"tokenized": True, "settings": {"tune.iterations": 0}, "threads": 1}
    weights = fstmt.train("default", model, source=source, target=target, **options).weights
    (source, target), test = toy_corpus(250, seed=1), [f"n{index} and a2 n3" for index in range(10)]
    plain, arguments = fstmt.load(model).translate(test), ("tune", model, "--rerank", "--threads", 1)
    arguments += "--source", write(tmp_path / "source", source), "--target", tmp_path / "target"
    assert "AND" in " ".join(plain)
    write(tmp_path / "target", [line.replace("AND", "PLUS") for line in target])
    assert "the reranker took BLEU" in cli(*arguments).stderr
    assert fstmt.load(model).translate(test) == [line.replace("AND", "PLUS") for line in plain]
    assert fstmt.load(model).weights == weights | {"reranker": 1}
    assert fstmt.load(model).run(test[0], fstmt.Options(quality=True)).quality > 90
    write(tmp_path / "target", ["other"] * len(source))
    assert "no reranker" in cli(*arguments).stderr
    assert fstmt.load(model).translate(test) == plain
