import pytest
from toy_data import toy_corpus, train_toy

import fstmt
from fstmt.core.vocab import Vocab
from fstmt.ngram.compile import compile_model
from fstmt.ngram.estimate import NgramSettings, estimate
from fstmt.ngram.score import score_sentences


def test_a_translations_features_are_those_of_its_every_second_and_third_word(tmp_path):
    train_toy(settings={"components.skip-ngrams": {}, "tune.iterations": 0}, threads=1).save(tmp_path / "model")
    system, text = fstmt.load(tmp_path / "model"), [line.split() for line in toy_corpus(400)[1]]
    vocab, results = Vocab.by_frequency(text), system.nbest(["a1 n2 and new a3 and n4", "n1", ""], 10)
    assert len(results[0]) > 5
    for step in (2, 3):
        dealt = vocab.encode([words[start::step] for words in text for start in range(step)])
        fst = compile_model(estimate(dealt, len(vocab), NgramSettings(order=2)))
        for result in (result for each in results for result in each):
            words = result.text.split()
            cost = score_sentences(fst, vocab.encode([words[start::step] for start in range(step)]), fst.start, False)
            alone = score_sentences(fst, vocab.encode([[word] for word in words]), 0, False)
            assert result.features[f"skip-{step - 1}"] == pytest.approx(alone.sum() - cost.sum(), abs=1e-3)
