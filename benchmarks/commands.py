"""Every command and its Python call, on a small and a large input. No setting was chosen on these inputs."""

import logging
import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import psutil
import requests

import fstmt as api
from benchmarks.measure import cpu_seconds, fstmt
from benchmarks.samples import SHARED, size_of, write_samples
from benchmarks.server import LIST_LINES, serve
from benchmarks.tasks import SCRATCH, forget_stages
from fstmt.align.aligner import align
from fstmt.align.settings import AlignSettings
from fstmt.core.lines import read_lines, split_tokens
from fstmt.core.parallel import Workers
from fstmt.core.vocab import Vocab
from fstmt.formats.lattices import read_lattices
from fstmt.fst.lattice import Lattice
from fstmt.ngram.arpa import read_arpa
from fstmt.ngram.compile import compile_model
from fstmt.ngram.estimate import NgramSettings, estimate
from fstmt.ngram.score import Perplexity, perplexity
from fstmt.pipeline.families.importing import import_moses

# `tune`, `update` and `grammar add` change a model, so they get a copy.
OUTPUTS, COPY = "out*", "out-model"


class Command(NamedTuple):
    """A command line, to be run in a folder of samples. Its size is that of the first sample that it names.

    `@file` stands for the file's first line.
    """

    line: str
    call: Callable[[], object] | None = None
    before: str = ""  # a command that it depends on


_load = cache(api.load)


def system(name: str) -> api.System:
    """A warm process has its models open."""
    return _load(Path(name).resolve())


def lines(path: str) -> list[str]:
    return list(read_lines(path))


def words_in(path: str) -> list[list[str]]:
    return list(map(split_tokens, read_lines(path)))


def lattices(path: str) -> Iterator[Lattice]:
    return (lattice for batch in read_lattices(path) for lattice in batch)


def best(path: str) -> Command:
    return Command(f"lattice best {path}", lambda: [batch.best() for batch in read_lattices(path)])


def translating(model: str, path: str, read: Callable = lines) -> Command:
    return Command(f"translate {model} {path}", lambda: system(model).translate(read(path), 1))


def on_raw_text(options: str, call: Callable[[api.System, list[str]], object]) -> Command:
    return Command(
        f"translate raw-model captions.en {options}", lambda: call(system("raw-model"), lines("captions.en"))
    )


def estimated(path: str) -> object:
    vocab = Vocab.by_frequency(text := words_in(path))
    return estimate(vocab.encode(text), len(vocab), NgramSettings())


def aligned(*paths: str) -> object:
    source, target = (Vocab.by_frequency(words_in(path)) for path in paths)
    sides = source.encode(words_in(paths[0])), target.encode(words_in(paths[1]))
    return align(*sides, source, target, AlignSettings(), Workers(1))


def scored(model: str, path: str) -> Perplexity:
    ngrams, vocab = read_arpa(model)
    return perplexity(compile_model(ngrams), vocab.encode(words_in(path)))


COMMANDS = [
    Command("--help"),
    Command("demo"),
    Command(
        "train default -o out --source train.en --target train.fr --tokenized",
        lambda: api.train("default", "out", source="train.en", target="train.fr", tokenized=True, threads=1),
    ),
    Command(
        f"tune --source dev.en --target dev.fr {COPY}",
        lambda: api.retune(system("trained"), lines("dev.en"), "dev.fr", threads=1),
    ),
    Command(f"update --pairs corrections.tsv {COPY}", lambda: system("trained").update("corrections.tsv")),
    translating("model", "text.en"),
    translating("raw-model", "raw.en"),
    translating("speech-model", "speech.plf", lattices),
    translating("raw-model", "dense", lattices),
    Command("translate model test.en --nbest 100", lambda: system("model").nbest(lines("test.en"), 100, threads=1)),
    Command(
        "translate model test.en --json --alignments --confidences",
        lambda: system("model").nbest(lines("test.en"), 1, alignments=True, confidences=True, threads=1),
    ),
    Command("translate model test.en --mbr", lambda: system("model").with_mbr().translate(lines("test.en"), 1)),
    Command("translate model test.en --lattices out", lambda: system("model").lattice(lines("test.en"), 1)),
    Command(
        "translate model test.en --rescore lm.arpa",
        lambda: system("model").with_rescoring("lm.arpa").translate(lines("test.en"), 1),
    ),
    Command(
        "translate model --glossary terms.tsv test.en",
        lambda: system("model").with_glossary("terms.tsv").translate(lines("test.en"), 1),
    ),
    on_raw_text("--transcript", lambda model, text: model.with_transcripts().translate(text, 1)),
    on_raw_text(
        "--max-chars 42", lambda model, text: model.translate(text, 1, constraints=api.Constraints(max_chars=42))
    ),
    Command("translate raw-model messages.po"),
    Command("translate raw-model page.html", lambda: system("raw-model").document("page.html", threads=1)),
    Command("serve raw-model raw.en"),  # the lines are sent to it, in lists
    Command("combine ours.fr other.fr text.fr"),
    Command("score ours.fr text.fr"),
    Command("score ours.fr text.fr --metric bleu"),
    Command("score ours.fr text.fr --metric bleu,nist,wer,errors --baseline other.fr"),
    Command("compare trained.report.json trained.report.json"),
    Command("align --source train.en --target train.fr", lambda: aligned("train.en", "train.fr")),
    Command("explain model @sentence.en", lambda: system("model").explain(lines("sentence.en")[0])),
    Command("info trained", lambda: list(system("trained").components)),
    Command("export trained -o out", lambda: dict(system("trained").machines().components())),
    Command("build cascade.toml -o out", lambda: api.build("cascade.toml")),
    Command(
        "import phrase-table --lm ../small/lm.arpa -o out",
        lambda: import_moses(Path("phrase-table"), [Path("../small/lm.arpa")]),
    ),
    Command(
        "complete model prefixes.tsv",
        lambda: [system("model").complete(*line.split("\t")) for line in lines("prefixes.tsv")],
    ),
    Command("grammar compile numbers:en-fr -o out", lambda: api.Grammar.of("numbers:en-fr")),
    Command("grammar apply elision text.fr", lambda: api.Grammar.of("elision").apply(words_in("text.fr"))),
    Command("grammar test dates"),
    Command(f"grammar add {COPY} elision", lambda: system("trained").with_grammar("elision")),
    Command(f"grammar remove {COPY} elision", before=f"grammar add {COPY} elision"),
    Command("lm train long.fr -o out", lambda: estimated("long.fr")),
    Command("lm score lm.arpa test.fr", lambda: scored("lm.arpa", "test.fr")),
    Command("lm score ../small/lm.arpa long.fr", lambda: scored("../small/lm.arpa", "long.fr")),
    Command("lm mix lm.arpa ../small/lm.arpa --dev dev.fr -o out"),
    best("speech.plf"),
    best("dense"),
    best("dense.lat.txt"),
    best("dense.fst.txt"),
    Command("lattice nbest speech.plf", lambda: [batch.nbest(10) for batch in read_lattices("speech.plf")]),
    Command("lattice convert speech.plf --to slf"),
    Command("lattice convert dense --to cn", lambda: [batch.confusion_network() for batch in read_lattices("dense")]),
    Command("lattice oracle speech.plf --reference speech.es"),
    Command("lattice draw speech.plf -o out"),
    Command("pack trained -o out.fstmt", lambda: system("trained").pack("out.fstmt")),
    Command("pack trained --small -o out.fstmt", lambda: system("trained").pack("out.fstmt", small=True)),
    Command("recipe list"),
    Command("recipe show default"),
    Command("recipe new out.toml"),
    Command("cache show"),
    Command("cache clear"),
]


def table() -> Iterator[str]:
    folders = write_samples(SCRATCH / "samples")
    yield "| fstmt ... | small input | command, CPU s | Python | large input | command, CPU s | Python |"
    yield "| --- |" + " ---: |" * 6
    with patch.object(logging.getLogger("fstmt"), "level", logging.ERROR):
        yield from (row(command, *folders) for command in COMMANDS)


def row(command: Command, warm_up: Path, small: Path, large: Path) -> str:
    words = command.line.replace(COPY, "trained").split()
    names = (word.lstrip("@") for word in words if not word.startswith(("../", "out")))
    sample = next((name for name in names if name not in SHARED and (large / name).exists()), None)
    cells = [f"`{command.line}`"]
    _load.cache_clear()  # so that no system has seen the lines
    with chdir(warm_up):  # kernels may have to be compiled or imported
        _measure(command)
    for folder in [small, large] if sample else [small]:
        with chdir(folder):
            cells += [size_of(Path(sample)) if sample else "", *_measure(command)]
    return f"| {' | '.join(cells + [''] * (7 - len(cells)))} |"


def _measure(command: Command) -> tuple[str, str]:
    return f"{_command_seconds(command):.2f}", f"{_call_seconds(command.call):.3f}" if command.call else ""


def _serve_seconds(model: str, path: str) -> float:
    with serve(Path(model), "--threads=1") as server:
        texts = lines(path)
        for first in range(0, len(texts), LIST_LINES):
            fields = {"q": texts[first : first + LIST_LINES], "source": "en", "target": "fr"}
            requests.post(f"{server.url}translate", json=fields, timeout=60).raise_for_status()
        return sum(psutil.Process(server.pid).cpu_times()[:4])


def _command_seconds(command: Command) -> float:
    words = [lines(word[1:])[0] if word[0] == "@" else word for word in shlex.split(command.line)]
    if words[0] == "serve":
        return _serve_seconds(*words[1:])
    _start_afresh()
    if COPY in words:
        shutil.copytree("trained", COPY)
    if command.before:
        fstmt(*command.before.split())
    threads = ["--threads", 1] * (words[0] in ("demo", "tune", "update", "translate", "align") or "train" in words[:2])
    # The user's own cache is not ours to clear.
    with patch.dict(os.environ, {"FSTMT_CACHE": "out"} if words[0] == "cache" else {}):
        return fstmt(*words, *threads).seconds


def _call_seconds(call: Callable[[], object]) -> float:
    _start_afresh()
    return cpu_seconds(call)


def _start_afresh() -> None:
    forget_stages()
    for path in Path().glob(OUTPUTS):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
