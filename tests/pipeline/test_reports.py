"""A run's report, and comparing two of them."""

import json
import shutil
from html.parser import HTMLParser

import pytest
import sacrebleu
from toy_data import toy_corpus, write

import fstmt
from fstmt import FstmtError
from fstmt.pipeline.reports.comparison import compare_scores
from fstmt.pipeline.reports.report import ReportFiles, read_report

MARKUP = "<script>alert(1)</script>"
TEST = toy_corpus(60, seed=2)
SOURCE, REFERENCE = [f"n1 {MARKUP}", *TEST[0]], [f"N1 {MARKUP}", *TEST[1]]


@pytest.fixture(scope="module")
def runs(cli, tmp_path_factory):
    """The folder of a good run by the command and a poor one from Python, and what the command printed."""
    folder = tmp_path_factory.mktemp("runs")
    source, target = toy_corpus(300)
    texts = {"s": [*source, ""], "t": [*target, "A"], "test.s": SOURCE, "test.t": REFERENCE}
    for name, lines in (texts | dict(zip(["dev.s", "dev.t"], toy_corpus(20, seed=1), strict=True))).items():
        write(folder / name, lines)
    lines = ["extends = 'default'", f"description = '{MARKUP}'", "text.tokenized = true", "tune.iterations = 1"]
    sets = {"train": "", "dev": "dev.", f"tests.'{MARKUP}'": "test."}
    lines += [f"data.{key} = {{ source = '{prefix}s', target = '{prefix}t' }}" for key, prefix in sets.items()]
    printed = cli("train", write(folder / "my.toml", lines), "-o", folder / "good", "--threads", 1).stderr
    fstmt.train(folder / "my.toml", settings={"data.train.first": 9, "classes": 5}, report=folder / "poor.json")
    return folder, printed


def test_the_report_agrees_with_the_saved_model_and_sacrebleu(runs):
    folder, printed = runs
    report = json.loads((folder / "good.report.json").read_text("utf-8"))
    test, training = report["tests"][MARKUP], report["training"]
    assert test["translations"] == fstmt.load(folder / "good").translate(SOURCE)
    bleu = sacrebleu.BLEU(tokenize="none")
    score, signature = bleu.corpus_score(test["translations"], [REFERENCE]).score, str(bleu.get_signature())
    assert test["scores"]["bleu"] == {"name": "BLEU", "score": pytest.approx(score), "signature": signature}
    assert test["coverage"] == {"tokens": len(" ".join(SOURCE).split()), "unknown": 1, "commonest": {MARKUP: 1}}
    assert (training["pairs"], training["dropped"]) == (300, {"a blank side": 1})
    assert all(timing["peak_megabytes"] > 10 for timing in training["timings"])
    for fact in (f"{score:.2f}", signature, "a blank side", "Aligning words", f"{training['dev_scores'][0]:.2f}"):
        assert fact in printed
        assert fact in (folder / "good.report.html").read_text("utf-8")


def test_the_page_keeps_users_text_as_text_and_fetches_nothing(runs):
    parser, names, texts = HTMLParser(), set(), []
    parser.handle_starttag, parser.handle_data = lambda tag, pairs: names.update([tag], dict(pairs)), texts.append
    parser.feed((runs[0] / "good.report.html").read_text("utf-8"))
    assert not names & {"script", "src", "href"}
    assert "".join(texts).count(MARKUP) >= 6


@pytest.mark.parametrize("name", ["m.report.json", "m.report.html"])
def test_another_file_in_the_reports_place_is_left_alone(tmp_path, name):
    write(tmp_path / name, ["mine"])
    with pytest.raises(FstmtError, match="not an fstmt report"):
        fstmt.train("monotone", tmp_path / "m", source=["a"], target=["A"], report=tmp_path / "m.report")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine\n"]


def test_a_report_may_replace_a_report_but_not_enter_the_model(runs):
    model = runs[0] / "good"
    ReportFiles.beside_model(model).check_destination(model)
    with pytest.raises(FstmtError, match="inside the model"):
        ReportFiles.from_path(model).check_destination(model)


def test_compare_agrees_with_score(cli, runs):
    folder, _ = runs
    compared = json.loads(cli("compare", folder / "poor.html", folder / "good", "--json").stdout)
    assert compared["settings"] == {"classes": [5, 100], "pairs kept": [9, 300]}
    texts = [read_report(folder / run).tests[MARKUP].translations for run in ("good", "poor")]
    good, poor = write(folder / "good.txt", texts[0]), write(folder / "poor.txt", texts[1])
    scored = cli("score", good, folder / "test.t", "--baseline", poor, "-m", "bleu", "--tokenized", "--json").stdout
    bleu, row = json.loads(scored)["bleu"], compared["scores"][0]
    assert [row["first"], row["second"], row["p_value"]] == pytest.approx([bleu["baseline"], bleu["score"], 1 / 1001])
    assert row["interval"] == bleu["interval"]
    assert "+0.00 (95%: +0.00 to +0.00)  p = 1.000" in cli("compare", folder / "good", folder / "good").stdout


def test_compare_refuses_other_references_a_changed_model_and_a_damaged_report(runs, tmp_path):
    first, second = read_report(runs[0] / "good"), read_report(runs[0] / "poor")
    second.tests[MARKUP].references[0][0] = "other"
    with pytest.raises(FstmtError, match="no test set with the same references"):
        compare_scores(first, second, 100)
    fstmt.load(runs[0] / "good").with_weights({"lm": 0.5}).save(tmp_path / "good")
    shutil.copy(runs[0] / "good.report.json", tmp_path)
    with pytest.raises(FstmtError, match="has changed since"):
        read_report(tmp_path / "good")
    (path := tmp_path / "good.report.json").write_bytes(path.read_bytes()[:500])
    with pytest.raises(FstmtError, match="damaged"):
        read_report(path)
