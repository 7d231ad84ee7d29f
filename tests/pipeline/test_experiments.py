"""Recipes that hold their data: local files, downloads from a loopback server, cleaning and test sets."""

import gzip
import hashlib
import logging
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from toy_data import contents, toy_corpus, write

import fstmt
from fstmt import FstmtError
from fstmt.pipeline.data.cleaning import CleanSettings
from fstmt.pipeline.data.datasets import DataSettings
from fstmt.pipeline.data.downloads import fetch_file
from fstmt.pipeline.data.parallel_text import ParallelText
from fstmt.pipeline.data.reading import GivenData, read_data
from fstmt.pipeline.recipe import load_recipe
from fstmt.pipeline.reports.report import read_report

QUICK = ['extends = "monotone"', "text.tokenized = true", "tune.iterations = 0"]
SOURCE, TARGET = toy_corpus(60)


def sha(content):
    return hashlib.sha256(content).hexdigest()


def declared(recipe, source=None, targets=()):
    return read_data(GivenData(ParallelText(source, targets)), load_recipe(recipe).data)


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.asked.append((self.path, self.headers["Authorization"]))
            body = served.files.get(self.path.partition("?")[0])
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", str(len(body or b"") + served.missing_bytes))
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("FSTMT_DOWNLOADS", str(tmp_path / "downloads"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.files, served.asked, served.missing_bytes = {}, [], 0
        served.url = f"http://ann:secret@127.0.0.1:{served.server_port}"
        Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield served
        served.shutdown()


def test_downloads_a_local_folder_and_options_give_one_model_that_tells_no_place(cli, server, tmp_path, caplog):
    files = {"s.gz": gzip.compress("\n".join(SOURCE).encode()), "t t": "\n".join(TARGET).encode()}
    server.files = {f"/corpus/{name.replace(' ', '%20')}": content for name, content in files.items()}
    data = [f"data.folder = '{server.url}/corpus?key=secret'", "data.train = { source = 's.gz', target = 't t' }"]
    checksums = [f"data.checksums.'{name}' = '{sha(content)}'" for name, content in files.items()]
    recipe = write(tmp_path / "my.toml", QUICK + data + checksums)
    with caplog.at_level(logging.INFO):
        fstmt.train(recipe, tmp_path / "downloaded", report=tmp_path / "report")
    assert [login for _, login in server.asked] == [f"Basic {b64encode(b'ann:secret').decode()}"] * 2
    assert declared(recipe).pairs.source == SOURCE
    assert len(server.asked) == 2

    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    cli("train", recipe, "-o", tmp_path / "local", "--data", tmp_path, "--threads", 1)
    fstmt.train(recipe, tmp_path / "given", source=SOURCE, target=TARGET)
    assert contents(tmp_path / "downloaded") == contents(tmp_path / "local") == contents(tmp_path / "given")
    written = [*contents(tmp_path / "local").values(), *(path.read_bytes() for path in tmp_path.glob("report.*"))]
    for private in ("secret", "127.0.0.1", str(tmp_path)):
        assert not any(private.encode() in content for content in written)
    assert "Downloading" in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    ("served", "missing_bytes", "message"),
    [(None, 0, "answered 404"), (b"other", 0, "does not have the recipe's SHA-256"), (b"te", 2, "no complete answer")],
)
def test_a_failed_download_is_explained_and_not_kept(server, tmp_path, served, missing_bytes, message):
    url = f"{server.url}/a.txt?token=secret"
    data = DataSettings(checksums={url: sha(b"text")})
    server.files, server.missing_bytes = {"/a.txt": served}, missing_bytes
    with pytest.raises(FstmtError, match=message) as failure:
        fetch_file(url, data)
    assert "secret" not in str(failure.value)
    assert not any((tmp_path / "downloads").iterdir())
    server.files, server.missing_bytes = {"/a.txt": b"text"}, 0
    fetch_file(url, data).write_text("damaged in the cache")
    assert fetch_file(url, data).read_text() == "text"


def test_a_url_needs_a_checksum_and_a_local_file_must_match_its_own(server, tmp_path):
    with pytest.raises(FstmtError, match="needs its SHA-256"):
        fetch_file(f"{server.url}/a", DataSettings())
    assert not server.asked
    write(tmp_path / "a.tsv", ["a\tb"])
    recipe = write(tmp_path / "my.toml", ["data.train.pairs = 'a.tsv'", f"data.checksums.'a.tsv' = '{sha(b'')}'"])
    with pytest.raises(FstmtError, match=r"a\.tsv: its SHA-256 is"):
        declared(recipe)


def test_the_manifest_holds_no_path_to_a_grammar(tmp_path):
    recipe = write(tmp_path / "my.toml", ["grammars.mine.file = 'rules/mine.tsv'"])
    assert load_recipe(recipe).as_table()["grammars"]["mine"]["file"] == "mine.tsv"


def test_parts_are_joined_and_given_data_overrides_them_with_their_links(tmp_path):
    write(tmp_path / "s", "abc"), write(tmp_path / "t", "ABC"), write(tmp_path / "u", "XYZ")
    (tmp_path / "more.tsv").write_text("dé\tD\n", "latin-1")
    parts = "[{ source = 's', target = ['t', 'u'], first = 2 }, { pairs = 'more.tsv', encoding = 'latin-1' }]"
    recipe = write(tmp_path / "my.toml", ["[data]", f"train = {parts}", "links = 'l'", "lm_text = 'u'"])
    data = declared(recipe)
    assert (data.pairs.source, data.pairs.target, data.links) == ([*"abab", "dé"], [*"ABXYD"], tmp_path / "l")
    data = declared(recipe, ["q"], [["Q"]])
    assert (data.pairs.source, data.links, data.lm_text) == (["q"], None, [*"XYZ"])


def test_a_lattice_experiment_with_cleaning(tmp_path):
    write(tmp_path / "s", [*SOURCE, SOURCE[0], "same"])
    write(tmp_path / "t", [f"{line}!" for line in [*TARGET, TARGET[0]]] + ["Same"])
    word = SOURCE[0].split()[-1]
    write(tmp_path / "lattices", [f"((('{word}',-0.1,1),('noise',-9.0,1),),)", "((('zebra',0,1),),)", "()"])
    write(tmp_path / "references", [f"{word.upper()}.", "Lion", "unread"])
    test = "{ source = 'lattices', format = 'plf', target = 'references', first = 2 }"
    data = ["data.train = { source = 's', target = 't' }", f"data.tests.speech = {test}", "score.metrics = 'ser'"]
    clean = [f"clean.{key} = true" for key in CleanSettings.__dataclass_fields__]
    fstmt.train(write(tmp_path / "my.toml", QUICK + data + clean), report=tmp_path / "report")
    report = read_report(tmp_path / "report")
    copies = sum(source.upper() == target for source, target in zip(SOURCE, TARGET, strict=True))
    assert report.training.pairs == 60 - copies
    reasons = {"the same text as an earlier pair": 1, "a target that copies the source": copies + 1}
    assert report.training.dropped == reasons
    speech = report.tests["speech"]
    assert (speech.translations, speech.references) == ([word, "zebra"], [[word, "lion"]])
    assert (speech.scores["ser"].score, speech.coverage.percent) == (50, 50)


def test_unpunctuating_keeps_marks_and_splits_at_apostrophes():
    assert CleanSettings(True, True).normalise_targets(["Oh,\rbut-I DON’T… ¿किताब?"]) == ["oh but i don 't किताब"]


def test_a_faulty_test_set_is_refused_before_any_work(tmp_path):
    write(tmp_path / "s", "ab"), write(tmp_path / "t", "A")
    recipe = write(tmp_path / "my.toml", [*QUICK, "data.tests.a = { source = 's', target = 't' }"])
    with pytest.raises(FstmtError, match=r"has 2 lines but .* has 1"):
        fstmt.train(recipe, tmp_path / "m", source=SOURCE, target=TARGET, report=tmp_path / "report")
    assert not (tmp_path / "m").exists()


def test_a_model_trained_without_tuning_can_be_tuned(tmp_path):
    source, target = ["x"] * 5 + ["y"] * 2, ["A", "A", "A", "B", "B", "B", "B"]
    system = fstmt.train(write(tmp_path / "my.toml", QUICK), source=source, target=target)
    wanted = "B" if system.translate("x") == "A" else "A"
    dev = ["x"] * 100, [wanted] * 100
    assert fstmt.retune(system, *dev, {"tune.metric": "wer"}).translate("x") == wanted
    assert fstmt.retune(system, *dev, {"tune.metric": "wer", "tune.iterations": 0}).translate("x") != wanted


def test_an_empty_data_folder_is_that_of_the_recipe(tmp_path):
    assert load_recipe(write(tmp_path / "my.toml", ["data.folder = ''"])).data.folder == str(tmp_path)


def test_only_real_settings_are_suggested():
    with pytest.raises(FstmtError, match=r"no setting famly; the nearest is (?!family)"):
        load_recipe("default", {"famly": "rules"})
