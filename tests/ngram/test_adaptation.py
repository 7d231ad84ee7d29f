import itertools
import logging
import re

import numpy as np
import pytest

import fstmt
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END, Vocab
from fstmt.ngram.arpa import write_arpa
from fstmt.ngram.compile import compile_model
from fstmt.ngram.estimate import NgramSettings, estimate
from fstmt.ngram.mix import MixturePart, fit_mixture_weights, mix_models, restrict_vocabulary
from fstmt.ngram.score import score_words


def random_text(words, seed, lines=40):
    random = np.random.default_rng(seed)
    return [list(random.choice(list(words), random.integers(1, 6))) for _ in range(lines)]


def model_of(text, order):
    vocab = Vocab.by_frequency(text)
    return estimate(vocab.encode(text), len(vocab), NgramSettings(order)), vocab


def distribution(fst, history, size):
    """The probabilities of END and every higher id."""
    rows = Ragged.from_rows([[*history, word] for word in range(END, size)])
    return np.exp(-score_words(fst, rows, fst.start, add_end=False)[len(history) :: len(history) + 1].astype(float))


@pytest.mark.parametrize("seed", range(3))
def test_a_mixture_of_other_orders_and_words_sums_to_one(seed):
    vocab = Vocab("abcdefg")
    models = model_of(random_text("abcd", seed), 3), model_of(random_text("gfedc", seed), 2)
    whole = mix_models([MixturePart(model, own.ids_in(vocab)) for model, own in models], [0.3, 0.7], len(vocab))
    fst, smaller = compile_model(whole), compile_model(restrict_vocabulary(whole, len(vocab) - 2))
    for history in itertools.product(vocab.lookup("abcde?"), repeat=2):
        found = distribution(fst, history, len(vocab))
        assert found.sum() == pytest.approx(1, abs=1e-5)
        assert distribution(smaller, history, len(vocab) - 2) == pytest.approx(found[:-2])


def test_listed_ngrams_get_the_interpolated_probability():
    texts, vocab = [random_text("abcd", 1), random_text("abcd", 2)], Vocab("abcd")
    models = [model_of(text, 3) for text in texts]
    fst = compile_model(
        mix_models([MixturePart(model, own.ids_in(vocab)) for model, own in models], [0.3, 0.7], len(vocab))
    )

    def probabilities(fst, vocab):
        return np.exp(-score_words(fst, vocab.encode(texts[0] + texts[1]), fst.start, add_end=True))

    first, second = (probabilities(compile_model(model), own) for model, own in models)
    assert probabilities(fst, vocab) == pytest.approx(0.3 * first + 0.7 * second, rel=1e-5)


def test_fitted_weights_match_a_grid_search():
    rows, grid = np.random.default_rng(0).random((2, 200)) ** [[3], [2]], np.linspace(0, 1, 1001)
    best = max(grid, key=lambda weight: np.log(weight * rows[0] + (1 - weight) * rows[1]).sum())
    assert fit_mixture_weights(rows) == pytest.approx([best, 1 - best], abs=0.002)


def test_lm_mix(cli, tmp_path):
    first, second, dev, out = (tmp_path / name for name in ("a.arpa", "b.arpa.gz", "dev", "mix.arpa"))
    write_arpa(first, *model_of(random_text("abc", 0), 3))
    write_arpa(second, *model_of(random_text("cde", 0), 2))
    dev.write_text("\n".join(map(" ".join, random_text("abc", 1, 30) + random_text("cdez", 1, 10))))
    rows = [line.split("\t") for line in cli("lm", "mix", first, second, "--dev", dev, "-o", out).stdout.splitlines()]
    weights, perplexities = ([float(row[column]) for row in rows[1:]] for column in (1, 2))
    assert weights[0] > weights[1] > 0.1 and perplexities[2] < min(perplexities[:2])
    assert float(cli("lm", "score", out, dev).stdout.splitlines()[1].split()[-1]) == pytest.approx(
        perplexities[2], 1e-4
    )
    assert "one of the inputs" in cli("lm", "mix", first, second, "--dev", dev, "-o", first, fails=True).stderr
    assert "each of the 2" in cli("lm", "mix", first, second, "--weight", 1, "-o", out, fails=True).stderr


@pytest.fixture
def train(tmp_path):
    """The other domain is larger, and translates "bank" differently."""
    (tmp_path / "other.en").write_text("the bank\n" * 60 + "the otter\n" * 5)
    (tmp_path / "other.fr").write_text("la rive\n" * 60 + "la loutre\n" * 5)
    write_arpa(tmp_path / "rivers.arpa", *model_of([["la", "rive"], ["une", "rive"]] * 30, 2))

    def run(ngrams, **more):
        lines = ['[domains.other]\nsource = "other.en"\ntarget = "other.fr"\n[ngrams]', ngrams]
        (tmp_path / "recipe.toml").write_text("\n".join(lines))
        pairs = {"source": ["the bank", "a loan"] * 20, "target": ["la banque", "un prêt"] * 20}
        settings = {"tune.iterations": 0, "source_context": False} | more.pop("settings", {})
        return fstmt.train(tmp_path / "recipe.toml", **pairs, tokenized=True, settings=settings, threads=1, **more)

    return run


@pytest.mark.parametrize("over", ["words", "tuples"])
def test_a_mixture_favours_the_main_domain_and_keeps_the_others_words(train, over):
    settings = {"weights.lm": 1.0}
    assert train(f'lm = {{ over = "{over}" }}', settings=settings).translate("the bank") == "la rive"
    adapted = train(f'lm = {{ over = "{over}", domains = ["main", "other"] }}', settings=settings)
    assert adapted.translate(["the bank", "the otter"]) == ["la banque", "la loutre"]


def test_mixture_weights_follow_the_dev_set(train, caplog):
    with caplog.at_level(logging.INFO, "fstmt"):
        dev = {"dev_source": ["the bank"], "dev_target": ["la rive"]}
        system = train('lm = { domains = ["main"], arpa = "rivers.arpa" }', **dev)
    assert float(re.search(r"rivers.arpa ([\d.]{5})", caplog.text)[1]) > 0.9
    assert system.translate("the bank") == "la rive"


def test_domains_and_files_as_separate_features(train):
    system = train('own = { domains = ["main"] }\nrivers = { arpa = "rivers.arpa" }')
    assert system.with_weights({"own": 1, "rivers": 0}).translate("the bank") == "la banque"
    assert system.with_weights({"own": 0, "rivers": 1}).translate("the bank") == "la rive"


@pytest.mark.parametrize(
    ("ngrams", "message"),
    [
        ('lm = { domains = ["news"] }', "no domain news; there are main, other"),
        ('lm = { arpa = "absent.arpa" }', "no such file"),
        ('lm = { arpa = "rivers.arpa", over = "tuples" }', "over plain words"),
        ('lm = { over = "tuples", domains = ["text"] }\n[domains.text]\ntarget = "other.fr"', "has no tuples"),
        ('[domains.odd]\nsource = "other.en"\ntarget = "rivers.arpa"', "must match"),
    ],
)
def test_mistakes_are_named(train, ngrams, message):
    with pytest.raises(fstmt.FstmtError, match=message):
        train(ngrams)
