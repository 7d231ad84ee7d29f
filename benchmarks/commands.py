"""Every command and its Python call, on a small and a large input. No setting was chosen on these inputs."""

import logging
import os
import shlex
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import fstmt as api
from benchmarks.measure import fstmt, scaled
from benchmarks.samples import SHARED, size_of, write_samples
from benchmarks.tasks import SCRATCH, forget_stages
from fstmt.core.lines import read_lines, split_tokens
from fstmt.formats.lattices import read_lattices
from fstmt.fst.lattice import Lattice
from fstmt.ngram.arpa import read_arpa
from fstmt.ngram.compile import compile_model
from fstmt.ngram.score import Perplexity, perplexity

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


def lattices(path: str) -> Iterator[Lattice]:
    return (lattice for batch in read_lattices(path) for lattice in batch)


def best(path: str) -> Command:
    return Command(f"lattice best {path}", lambda: [batch.best() for batch in read_lattices(path)])


def translating(model: str, path: str, read: Callable = lines) -> Command:
    return Command(f"translate {model} {path}", lambda: system(model).translate(read(path), 1))


def scored(model: str, path: str) -> Perplexity:
    ngrams, vocab = read_arpa(model)
    return perplexity(compile_model(ngrams), vocab.encode(list(map(split_tokens, lines(path)))))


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
    Command("translate raw-model messages.po"),
    Command("combine ours.fr other.fr text.fr"),
    Command("score ours.fr text.fr"),
    Command("score ours.fr text.fr --metric bleu"),
    Command("score ours.fr text.fr --metric bleu,nist,wer,errors --baseline other.fr"),
    Command("compare trained.report.json trained.report.json"),
    Command("align --source train.en --target train.fr"),
    Command("explain model @sentence.en", lambda: system("model").explain(lines("sentence.en")[0])),
    Command("info model", lambda: list(system("model").components)),
    Command("export trained -o out", lambda: dict(system("trained").machines().components())),
    Command("build cascade.toml -o out", lambda: api.build("cascade.toml")),
    Command("import phrase-table --lm ../small/lm.arpa -o out"),
    Command(
        "complete model prefixes.tsv",
        lambda: [system("model").complete(*line.split("\t")) for line in lines("prefixes.tsv")],
    ),
    Command("grammar compile numbers:en-fr -o out", lambda: api.Grammar.of("numbers:en-fr")),
    Command("grammar apply elision text.fr"),
    Command("grammar test dates"),
    Command(f"grammar add {COPY} elision", lambda: system("trained").with_grammar("elision")),
    Command(f"grammar remove {COPY} elision", before=f"grammar add {COPY} elision"),
    Command("lm train long.fr -o out"),
    Command("lm score lm.arpa test.fr", lambda: scored("lm.arpa", "test.fr")),
    Command("lm score ../small/lm.arpa long.fr", lambda: scored("../small/lm.arpa", "long.fr")),
    Command("lm mix lm.arpa ../small/lm.arpa --dev dev.fr -o out"),
    best("archive.plf"),
    best("dense"),
    best("archive.lat.txt"),
    best("dense.fst.txt"),
    Command("lattice nbest speech.plf", lambda: [batch.nbest(10) for batch in read_lattices("speech.plf")]),
    Command("lattice convert speech.plf --to slf"),
    Command("lattice convert dense --to cn", lambda: [batch.confusion_network() for batch in read_lattices("dense")]),
    Command("lattice oracle speech.plf --reference speech.es"),
    Command("lattice draw speech.plf -o out"),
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


def row(command: Command, small: Path, large: Path) -> str:
    words = command.line.replace(COPY, "trained").split()
    names = (word.lstrip("@") for word in words if not word.startswith(("../", "out")))
    sample = next((name for name in names if name not in SHARED and (large / name).exists()), None)
    cells = [f"`{command.line}`"]
    for folder in [small, large] if sample else [small]:
        with chdir(folder):
            # The first run may have to compile kernels, or to import them.
            runs = range(2 if folder == small else 1)
            cells.append(size_of(Path(sample)) if sample else "")
            cells.append(f"{min(_command_seconds(command) for _ in runs):.2f}")
            cells.append(f"{min(_call_seconds(command.call) for _ in runs):.3f}" if command.call else "")
    return f"| {' | '.join(cells + [''] * (7 - len(cells)))} |"


def _command_seconds(command: Command) -> float:
    words = [lines(word[1:])[0] if word[0] == "@" else word for word in shlex.split(command.line)]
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
    started = _cpu_clock()
    call()
    return scaled(_cpu_clock() - started)


def _cpu_clock() -> float:
    times = os.times()  # grammars are compiled in a child process
    return time.process_time() + times.children_user + times.children_system


def _start_afresh() -> None:
    forget_stages()
    for path in Path().glob(OUTPUTS):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
