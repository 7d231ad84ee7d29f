import json
from xml.etree import ElementTree

import pytest
import sacrebleu
from toy_data import contents, toy_corpus, write

import fstmt
from fstmt.cli.sweep import parse_grid
from fstmt.pipeline.reports.report import read_report
from fstmt.pipeline.reports.run_table import format_runs, plot_runs, score_runs

NAMES = [f"reorder.method={method},ngrams.lm.order={order}" for method in ("none", "window") for order in (1, 3)]


@pytest.fixture(scope="module")
def sweep(cli, tmp_path_factory):
    folder, arguments = tmp_path_factory.mktemp("sweep"), ["train", "default", "--tokenized", "--threads", 1]
    for prefix, pairs, seed in ("", 60, 0), ("test-", 40, 2):
        for side, lines in zip(("source", "target"), toy_corpus(pairs, seed), strict=True):
            arguments += f"--{prefix}{side}", write(folder / f"{prefix}{side}", lines)
    arguments += "--set", "tune.iterations=0", "--sweep", "reorder.method=none,window", "--sweep"
    return folder, arguments, cli(*arguments, "ngrams.lm.order=1,3", "-o", folder / "runs").stdout


def test_each_run_is_the_model_that_set_gives_and_shared_stages_run_once(sweep, tmp_path, monkeypatch):
    folder, settings = sweep[0], {"tune.iterations": 0, "reorder.method": "window", "ngrams.lm.order": 3}
    monkeypatch.setenv("FSTMT_STAGES", str(tmp_path / "stages"))
    texts = {"source": folder / "source", "target": folder / "target"}
    fstmt.train("default", tmp_path / "model", **texts, tokenized=True, settings=settings, threads=1)
    assert contents(tmp_path / "model") == contents(folder / "runs" / NAMES[-1])
    stages = {each.stage: each.cached for each in read_report(folder / "runs" / NAMES[1]).training.timings}
    assert not stages["Estimating lm"]
    assert stages.get("Aligning words", True)


def test_the_table_and_the_plot_have_each_runs_own_score(cli, sweep, tmp_path):
    folder, _, printed = sweep
    models, references = [folder / "runs" / name for name in NAMES], [toy_corpus(40, 2)[1]]
    outputs = [fstmt.load(model).translate(toy_corpus(40, 2)[0]) for model in models]
    scores = [sacrebleu.corpus_bleu(output, references, tokenize="none").score for output in outputs]
    assert scores[-1] > scores[0]
    for row, name, score in zip(printed.splitlines()[1:], NAMES, scores, strict=True):
        assert row.split()[:2] == [name, f"{score:.2f}"]
    table = json.loads(cli("compare", *models, "--json", "--plot", tmp_path / "plot.svg").stdout)
    assert table["settings"]["ngrams.lm.order"] == [1, 3, 1, 3]
    assert table["scores"]["test BLEU"]["3"]["difference"] == pytest.approx(scores[3] - scores[0])
    assert (tmp_path / "plot.svg").read_bytes() == (folder / "runs" / "sweep.svg").read_bytes()
    dots = [float(dot.get("cx")) for dot in ElementTree.parse(tmp_path / "plot.svg").iterfind("{*}circle")][:4]
    scale = (dots[3] - dots[0]) / (scores[3] - scores[0])
    assert scale > 0
    assert dots == pytest.approx([dots[0] + scale * (score - scores[0]) for score in scores])


def test_settings_are_listed_above_the_table_so_that_they_do_not_widen_it(cli, sweep):
    method, order, heading, *rows = cli("compare", *(sweep[0] / "runs" / name for name in NAMES)).stdout.splitlines()
    assert method == 'reorder.method: "none" -> "none" -> "window" -> "window"'
    assert order == "ngrams.lm.order: 1 -> 3 -> 1 -> 3"
    assert (heading.split()[:3], len(rows)) == (["run", "test", "BLEU"], 4)


def test_runs_with_no_scores_give_no_empty_plot(cli, sweep, tmp_path):
    texts = "--source", sweep[0] / "source", "--target", sweep[0] / "target", "--threads", 1
    assert "no scores" in cli("train", "monotone", *texts, "--sweep", "classes=2", "-o", tmp_path / "runs").stderr
    plotted = cli("compare", tmp_path / "runs" / "classes=2", "--plot", tmp_path / "plot.svg", fails=True)
    assert "no scores to plot" in plotted.stderr
    assert not list(tmp_path.rglob("*.svg"))


def test_a_plot_keeps_names_as_text_and_replaces_only_a_plot(sweep, tmp_path):
    run = read_report(sweep[0] / "runs" / NAMES[0])
    run.tests["<b>&"] = run.tests.pop("test")
    scores = score_runs([run])
    assert len(format_runs([run], scores)) == 2
    for _ in range(2):
        plot_runs([run], scores, tmp_path / "plot.svg")
    assert "<b>& BLEU" in ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()
    with pytest.raises(fstmt.FstmtError, match="no other file"):
        plot_runs([run], scores, write(tmp_path / "mine.svg", ["<svg/>"]))
    assert (tmp_path / "mine.svg").read_text() == "<svg/>\n"


def test_a_bad_last_value_stops_the_sweep_before_it_begins(cli, sweep, tmp_path):
    assert "ngrams.lm.order" in cli(*sweep[1], "ngrams.lm.order=2,0", "-o", tmp_path / "runs", fails=True).stderr
    assert not (tmp_path / "runs").exists()


def test_values_are_read_as_set_reads_them_and_names_stay_in_the_folder():
    assert list(parse_grid(["a=[1],[1, 2]"], ()).values()) == [{"a": [1]}, {"a": [1, 2]}]
    assert parse_grid(["a = 1, true,../b"], ()) == {"a=1": {"a": 1}, "a=True": {"a": True}, "a=..%2Fb": {"a": "../b"}}


@pytest.mark.parametrize(
    "sweeps", [["a"], ["a="], ["=1"], ["a=1,,2"], ["a=1", "a=2"], ["set=1"], [f"{key}=1,2" for key in range(40)]]
)
def test_a_bad_grid_is_refused(sweeps):
    with pytest.raises(fstmt.FstmtError):
        parse_grid(sweeps, ["set"])
