"""The sentences here are model-written."""

import gzip
import json
import subprocess
import sys

import pytest
import sacrebleu

OUTPUT = "The dog sleeps in the house.\nA man is eating two apple.\n\nWe <s> go now, friends!\n"
FIRST = "The old dog sleeps in the house.\nA man eats two apples.\nYes.\nWe <s> go now, friends!\n"
SECOND = "A dog is asleep at home.\nA man is eating two apples.\n\nLet us go.\n"


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def files(write):
    return write("output", OUTPUT), write("first", FIRST), write("second", SECOND)


def results(cli, *arguments, **options):
    return json.loads(cli("score", *arguments, "--json", **options).stdout)


def test_a_blank_reference_is_what_sacrebleu_calls_none(cli, files):
    references = [[line or None for line in text.splitlines()] for text in (FIRST, SECOND)]
    metrics = sacrebleu.BLEU(), sacrebleu.CHRF(), sacrebleu.TER()
    for result, metric in zip(results(cli, *files).values(), metrics, strict=True):
        assert result["score"] == pytest.approx(metric.corpus_score(OUTPUT.splitlines(), references).score)
        assert result["signature"] == str(metric.get_signature())


@pytest.mark.parametrize(("ours", "theirs"), [([], []), (["--tokenized"], ["-tok", "none"])])
def test_scores_and_signatures_are_those_of_the_sacrebleu_command(cli, write, files, ours, theirs):
    write("second", SECOND.replace("\n\n", "\nIndeed.\n"))
    command = [sys.executable, "-m", "sacrebleu", *files[1:], "-i", files[0], "-w", "6", "-m", "bleu", "chrf", "ter"]
    expected = json.loads(subprocess.check_output(command + theirs, stdin=subprocess.DEVNULL))
    found = results(cli, "-", *files[1:], *ours, stdin=OUTPUT)
    assert list(found) == ["bleu", "chrf", "ter"]
    for result, wanted in zip(found.values(), expected, strict=True):
        assert (result["score"], result["signature"]) == (pytest.approx(wanted["score"]), wanted["signature"])


def test_word_metrics(cli, files):
    found = results(
        cli, *files[:2], "-m", "WER,per", "-m", "word-accuracy", "-m", "errors", "-m", "nist", "--tokenized"
    )
    assert found.pop("nist")["score"] > 0
    counts = {"wer": 5, "per": 5, "missing": 2, "extra": 1, "misordered": 0, "wrong_form": 1, "wrong_word": 1}
    expected = {"accuracy": 25} | {key: 100 * count / 18 for key, count in counts.items()}
    assert {key: result["score"] for key, result in found.items()} == pytest.approx(expected)


def test_comparison_with_a_baseline(cli, write):
    reference, worse = write("reference", FIRST * 20), write("worse", OUTPUT * 20)
    table = cli("score", reference, reference, "--baseline", worse, "-m", "bleu", "-m", "accuracy").stdout.splitlines()
    assert table[0].startswith("BLEU     100.00") and "p = 0.001" in table[0]
    assert "baseline  25.00  difference +75.00" in table[1]


def test_alignment_error_rate(cli, write):
    links, gold = write("links", "0-0 1-1 2-2\n\n"), write("gold", "1-1 2p2\n1-1\n")
    assert results(cli, links, gold, "-m", "aer", "--first-index", 1)["aer"]["score"] == pytest.approx(40)
    assert "has 1 line but" in cli("score", write("short", "0-0\n"), gold, "-m", "aer", fails=True).stderr


def test_files_as_people_save_them(cli, files, write):
    saved = "\ufeff" + FIRST.replace("old ", "old\r").replace("two ", "two\u2028").replace("\n", "\r\n").rstrip()
    assert results(cli, files[0], write("saved.gz", gzip.compress(saved.encode()))) == results(cli, *files[:2])


def test_decomposed_accents_match_composed_ones(cli, write):
    done = cli("score", write("nfd", "un cafe\u0301\n"), write("nfc", "un caf\u00e9\n"), "-m", "chrf")
    assert done.stdout.startswith("chrF 100.00") and "NFC" in done.stderr


def test_a_line_too_long_for_ter_still_gets_the_other_scores(cli, write):
    long = write("long", "a b c d e " * 1000)
    done = cli("score", long, long)
    assert [line.split()[:2] for line in done.stdout.splitlines()] == [["BLEU", "100.00"], ["chrF", "100.00"]]
    assert "TER is left out" in done.stderr
    assert "line 1" in cli("score", long, long, "-m", "ter", fails=True).stderr


def test_bad_input_names_its_cause(cli, files, write):
    empty = write("empty", "")
    for arguments, message in [
        ((write("short", "a\n"), files[1]), "has 1 line but"),
        ((write("latin", b"a\n\xe9\n\n\n"), files[1]), "line 2"),
        ((empty, empty), "no lines"),
        ((files[0], "absent"), "absent"),
        ((*files, "-m", "comet"), "choose from bleu"),
        ((*files, "-m", "aer"), "one file"),
        ((*files, "--tokenized", "--tokenize", "13a"), "contradicts"),
    ]:
        assert message in cli("score", *arguments, fails=True).stderr
