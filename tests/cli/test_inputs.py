"""Awkward input, through every command that can meet it. Commands run in this process, which is far quicker."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from typer.testing import CliRunner

import fstmt
from fstmt.cli.app import app
from fstmt.core.errors import FstmtError
from fstmt.formats.separated import unescape_bars

ENGLISH = ["the dog sleeps .", "the cat eats café .", "my sister reads", "we need a table"]
SPANISH = ["el perro duerme .", "el gato come café .", "mi hermana lee", "necesitamos una mesa"]
ODD = r"<s> </s> <unk> <eps> | ||| [] ((( _ } # \ &apos;"
PLF = "((('the',0,1),),(('café',-0.1,1),('dog',-3,1),),)"

# IN is the file under test; EN, ES, MODEL, GRAMMAR and OUT are as their names say.
COMMANDS = {
    "train": ("train monotone -o OUT --source IN --target ES --threads 1", ENGLISH),
    "tune": ("tune OUT --source IN --target ES --threads 1", ENGLISH),
    "translate": ("translate MODEL IN", ENGLISH),
    "nbest": ("translate MODEL IN --nbest 3 --alignments --confidences", ENGLISH),
    "mbr": ("translate MODEL IN --mbr", ENGLISH),
    "json": ("translate MODEL IN --json", ENGLISH),
    "lattices": ("translate MODEL IN --lattices OUT", ENGLISH),
    "grammar": ("translate MODEL IN --grammar GRAMMAR", ENGLISH),
    "glossary": ("translate MODEL EN --glossary IN", ["dog\tchucho", "café\tté", "table\ttabla"]),
    "memory": ("translate MODEL EN --memory IN", [f"{ENGLISH[0]}\tduerme", f"{ENGLISH[1]}\tcome"]),
    "plf": ("translate MODEL IN --format plf", [PLF, PLF]),
    "score": ("score IN ES", SPANISH),
    "align": ("align --source IN --target ES", ENGLISH),
    "lm": ("lm train IN -o OUT", ENGLISH),
    "lattice": ("lattice nbest IN --format plf", [PLF, PLF]),
    "combine": ("combine IN ES ES", SPANISH),
    "explain": ("explain MODEL dog --source IN --target ES", ENGLISH),
    "export": ("export MODEL -o OUT --input IN --backoff failure", ENGLISH),
    "complete": ("complete MODEL IN", ["the dog sleeps\tel", "the café\tun c"]),
    "apply": ("grammar apply GRAMMAR IN", ["i don't know", "the café"]),
}
TRANSLATING = ["translate", "nbest", "mbr", "json", "lattices", "grammar"]


def as_file(lines):
    return "".join(line + "\n" for line in lines).encode()


@pytest.fixture(scope="module")
def grammar(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("grammar") / "contractions"
    cli("grammar", "compile", "contractions", "--place", "source", "-o", folder)
    return folder


@pytest.fixture
def run(demo_model, grammar, tmp_path):
    """Run a command on the given bytes. Returns what it printed, and the files that it wrote."""
    places = {"MODEL": demo_model, "GRAMMAR": grammar} | {name: tmp_path / name for name in ("EN", "ES", "OUT")}
    places["EN"].write_bytes(as_file(ENGLISH))
    places["ES"].write_bytes(as_file(SPANISH))

    def run(command, data=b"", compressed=False):
        words, out = COMMANDS.get(command, [command])[0].split(), places["OUT"]
        places["IN"] = tmp_path / ("given.tsv" if command in ("glossary", "memory") else "given.txt")
        places["IN"] = Path(f"{places['IN']}.gz") if compressed else places["IN"]
        places["IN"].write_bytes(gzip.compress(data) if compressed else data)
        shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
        if words[:2] == ["tune", "OUT"]:
            shutil.copytree(demo_model, out)
        done = CliRunner().invoke(app, [str(places.get(word, word)) for word in words], catch_exceptions=False)
        if done.exit_code:
            raise FstmtError(done.stderr)
        return done.stdout, {path.name: path.read_bytes() for path in [out, *out.rglob("*")] if path.is_file()}

    return run


def texts_of(command, printed):
    lines = printed.split("\n")[:-1]
    if command == "json":
        return [json.loads(line)["text"] for line in lines]
    if command == "nbest":
        return list(
            {line.split(" ||| ")[0]: unescape_bars(line.split(" ||| ")[1]) for line in reversed(lines)}.values()
        )[::-1]
    return lines


@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_saved_on_windows_and_compressed_gives_the_same_result(run, command):
    lines = COMMANDS[command][1]
    clean = run(command, as_file(lines))
    assert any(clean)
    assert run(command, "\r\n".join(lines).encode("utf-8-sig"), compressed=True) == clean


@pytest.mark.parametrize("command", COMMANDS)
def test_another_encoding_is_refused_with_its_line(run, command):
    lines = COMMANDS[command][1]
    with pytest.raises(FstmtError, match=r"given\.t\w+, line 2: .*--encoding"):
        run(command, as_file(lines[:1]) + "café\tté\n".encode("latin-1"))


@pytest.mark.parametrize("command", [*TRANSLATING, "complete", "apply"])
def test_only_a_line_feed_ends_a_line_and_a_blank_one_stays_blank(run, command):
    printed, _ = run(command, as_file(["the dog\rsleeps\u2028and\x85the\vcat\feats", "", "the cat"]))
    assert list(map(bool, texts_of(command, printed))) == [True, False, True]


@pytest.mark.parametrize("command", ["train", *TRANSLATING, "complete"])
def test_ways_of_typing_raw_text_give_the_same_result(run, command):
    typed = [unicodedata.normalize("NFD", line).replace(" ", "\xa0", 1).replace(" ", "  ") for line in ENGLISH]
    clean, odd = run(command, as_file(ENGLISH)), run(command, as_file(typed))
    assert (texts_of(command, odd[0]), odd[1]) == (texts_of(command, clean[0]), clean[1])


@pytest.mark.parametrize("command", ["train", "tune", "score", "align", "combine", "explain"])
def test_different_line_counts_are_both_given(run, command):
    with pytest.raises(FstmtError, match=r"\b3\b.*\b4\b|\b4\b.*\b3\b"):
        run(command, as_file(ENGLISH[:3]))


@pytest.mark.parametrize("command", [*TRANSLATING, "complete", "apply"])
def test_reserved_looking_and_unknown_words_pass_through(run, command):
    words = [*ODD.split(), "😀", "https://example.com/a?b=1", "Москва", "3,5 %"]
    assert texts_of(command, run(command, as_file(words))[0]) == words


def test_reserved_looking_words_are_ordinary_to_the_other_commands(run):
    data = as_file([ODD] * 4)
    assert run("combine IN IN IN", data)[0] == data.decode()
    assert "100.0" in run("score IN IN", data)[0]
    assert run("align --source IN --target IN", data)[0].count("0-0 1-1 2-2 3-3") == 4


@pytest.mark.parametrize("command", TRANSLATING)
def test_none_of_a_very_long_line_is_dropped(run, command):
    line = " ".join(f"the dog sees x{number}" for number in range(1250))
    (text,) = texts_of(command, run(command, as_file([line]))[0])
    assert {f"x{number}" for number in range(1250)} <= set(text.split())


@pytest.mark.parametrize("options", ["", "--mbr", "--nbest 2", "--json", "--lattices OUT"])
def test_an_empty_lattice_gives_a_blank_line(run, options):
    printed, _ = run(f"translate MODEL IN --format plf {options}", as_file([PLF, "()", PLF]))
    style = options.removeprefix("--").partition(" ")[0]
    assert list(map(bool, texts_of(style, printed))) == [True, False, True]


@pytest.mark.parametrize("command", ["translate MODEL IN", "lattice best IN", "tune OUT --source IN --target ES"])
@pytest.mark.parametrize(
    ("link", "cause"), [("S=1 E=0 W=a a=0", "cycle"), ("S=0 E=2 W=a a=nan", "(?i)nan"), ("S=0 E=9 W=a a=0", "9")]
)
def test_a_faulty_lattice_is_named(run, command, link, cause):
    head = ["VERSION=1.0", "UTTERANCE=call-7", "start=0", "end=2", "N=3 L=3", "I=0", "I=1", "I=2"]
    with pytest.raises(FstmtError, match=r"given\.txt.*call-7") as refusal:
        run(
            f"{command} --format slf", as_file([*head, "J=0 S=0 E=1 W=the a=0", "J=1 S=1 E=2 W=dog a=0", f"J=2 {link}"])
        )
    refusal.match(cause)


@pytest.mark.parametrize(
    "command",
    [
        "translate {} EN",
        "tune {} --source EN --target ES",
        "explain {} dog",
        "export {} -o OUT",
        "complete {} EN",
        "combine ES ES --model {}",
        "grammar add {} GRAMMAR",
    ],
)
def test_a_truncated_model_file_is_named(run, demo_model, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    files = [path for path in shutil.copytree(demo_model, Path("damaged")).rglob("*") if path.is_file()]
    largest = max(files, key=lambda path: path.stat().st_size)
    os.truncate(largest, largest.stat().st_size // 2)
    with pytest.raises(FstmtError, match=largest.name):
        run(command.format("damaged"))


def test_a_glossary_holds_with_unknown_words_under_mbr(demo_system):
    system = demo_system.with_glossary({"zorblat": "Zorblatt XL", "dog": "chucho"}, forbidden=["gato"]).with_mbr()
    line = "The dog sees a zorblat and the cat."
    for text in [system.translate(line), *(each.text for each in system.nbest(line, 5))]:
        assert "Zorblatt XL" in text and "chucho" in text and "gato" not in text


def test_a_translation_does_not_depend_on_its_neighbours(demo_system):
    lines = [*ENGLISH, "", ODD, "THE DOG SLEEPS", "Marta sleeps. Where is Marta?", "the doghouse", "marta’s dogs"]
    for system in demo_system, demo_system.with_mbr():
        assert system.translate(lines) == list(map(system.translate, lines))


def test_unseen_letters_get_one_warning(demo_model, caplog):
    system = fstmt.load(demo_model)
    system.translate("the dog Жук"), system.nbest("Дом", 2)
    (warning,) = caplog.messages
    assert "Ж к у" in warning


def started(*arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "fstmt", *map(str, arguments)], **pipes)


def test_ctrl_c_ends_translation_quietly(demo_model, request):
    # A shell's background job ignores SIGINT, and its children would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    with started("translate", demo_model, "--threads", 2) as process:
        process.stdin.write(b"the dog\n")
        process.stdin.flush()
        assert process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read().strip()) == (130, b"")


@pytest.mark.parametrize("command", ["lattice best --format plf", "combine -"])
def test_a_closed_pipe_ends_a_command_quietly(command):
    with started(*command.split()) as process:
        process.stdout.close()
        assert process.communicate(as_file([PLF]), 60)[1] == b""
