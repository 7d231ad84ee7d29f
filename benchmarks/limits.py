"""Inputs that are small, or cheap to make, and could take gigabytes or hours. Each must finish or be refused."""

import sys
import zipfile
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import repeat
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, run
from benchmarks.tasks import EN_FR, SCRATCH, TANAKA, Task, trained, trained_on_raw_text
from fstmt.core.lines import open_binary
from fstmt.fst.openfst_binary import Acceptor, encode_acceptor

_ROWS = 5_000_000
# Prints the last message and the exit status. A run is stopped after a minute, or at 8 GB.
_SHELL = 'ulimit -t 60; ulimit -v 8000000; { "$@" 2>&1 >/dev/null; echo $?; } | tail -n 2'

Case = tuple[str, list[object]]  # a name, and the arguments of the command


def write(name: str, pieces: Iterable[str | bytes]) -> Path:
    """A scratch file, compressed as its suffix says."""
    with open_binary(path := SCRATCH / f"limits-{name}", "wb") as stream:
        stream.writelines(piece if isinstance(piece, bytes) else piece.encode() for piece in pieces)
    return path


def write_rows(name: str, row: str, head: str = "", tail: str = "") -> Path:
    return write(name, [head, *repeat(row * 10_000, _ROWS // 10_000), tail])


def write_zip(name: str, members: dict[str, bytes]) -> Path:
    with zipfile.ZipFile(path := SCRATCH / f"limits-{name}", "w", zipfile.ZIP_DEFLATED) as archive:
        for member, data in members.items():
            archive.writestr(member, data)
    return path


def join_words(task: Task, language: str, count: int) -> str:
    return " ".join(task.training_file(language).read_text("utf-8").split()[:count])


def list_long_lines(raw: Path) -> Iterator[Case]:
    for task in (TANAKA, EN_FR):
        line = write("line.txt", [join_words(task, "en", 50_000)])
        yield f"a 50,000-word line, {task.name}", ["translate", trained(task).model, line]
    yield "a 50,000-word line, raw en-fr", ["translate", raw, line]
    for unit in ("A. ", "(", "'", "*", "1 ", "%s ", "<b>", "a", "\u0301\u0323"):
        text = unit * (100_000 // len(unit.encode()))
        yield f"100 KB of {unit!a}", ["translate", raw, write("line.txt", [text])]
    for suffix, unit in ("md", "["), ("html", "<a "):
        yield (
            f"100 KB of `{unit}` in .{suffix}",
            ["translate", raw, write(f"page.{suffix}", unit * (10**5 // len(unit)))],
        )
    terms = write("terms.tsv", ["dog\t", join_words(EN_FR, "fr", 3000), "\n\tbagnole\n"])
    yield "a glossary target of 3,000 words", ["translate", raw, write("one.txt", "A dog runs."), "--glossary", terms]


def list_compressed_files(raw: Path) -> Iterator[Case]:
    translate = ["translate", raw]
    with_option = [*translate, write("one.txt", "A dog runs.")]
    states = np.zeros(_ROWS - 1, np.int32)
    fst = encode_acceptor(Acceptor(0, np.array([np.inf, 0]), states, states + 1, states + 1, states, {1: "dog"}))
    huge = write("huge.fst.gz", [fst])
    yield "an FST in a .gz, as input", [*translate, huge]
    yield "an FST in a .gz, as a grammar", [*with_option, "--grammar", f"source={huge}"]
    yield "an FST in a .gz, to rescore with", [*with_option, "--rescore", huge]
    yield "one line in a .gz", [*translate, write("line.txt.gz", ["a " * 1_900_000])]
    for suffix in ("gz", "xz", "bz2"):
        yield f"a glossary in a .{suffix}", [*with_option, "--glossary", write_rows(f"rows.tsv.{suffix}", "a\tb\n")]
    rows = write_rows("rows.tsv.gz", "a\tb\n")
    yield "a memory in a .gz", [*with_option, "--memory", rows]
    yield "training pairs in a .gz", ["train", "default", "-o", SCRATCH / "limits-model", "--pairs", rows]
    numbered = write("numbered.tsv.gz", ("".join(f"s{i}x{j}\tt{j}\n" for j in range(1000)) for i in range(2000)))
    yield "a glossary of distinct rows in a .gz", [*with_option, "--glossary", numbered]
    arcs = write_rows("a.att.gz", "0 1 a b 0\n", tail="1\n")
    yield "AT&T text in a .gz", [*with_option, "--grammar", f"source={arcs}"]
    symbols = write_rows("words.txt.gz", "a 1\n")
    yield "symbols in a .gz", [*translate, write("a.fst.txt", "0 1 1\n1\n"), "--symbols", symbols]
    arpa = write_rows("lm.arpa.gz", "-1 a\n", f"\\data\\\nngram 1={_ROWS}\n\n\\1-grams:\n")
    yield "an ARPA file in a .gz", [*with_option, "--rescore", arpa]
    yield "an n-best list in a .gz", [*translate, write_rows("list.nbest.gz", "0 ||| a ||| x= 0 ||| 0\n")]
    yield "a CTM file in a .gz", [*translate, write_rows("words.ctm.gz", "r 1 0 1 a\n")]
    yield "a page in a .gz", [*translate, write_rows("page.html.gz", "<p>a")]
    yield "a .docx", [*translate, write_zip("a.docx", {"word/document.xml": b"<w:p/>" * _ROWS})]
    yield "an .xlsx", [*with_option, "--glossary", write_zip("a.xlsx", {"xl/workbook.xml": b"<row/>" * _ROWS})]
    np.save(frames := BytesIO(), np.zeros((_ROWS, 32), np.float16))
    yield (
        "an .npz",
        [*translate, write_zip("a.npz", {"a.npy": frames.getvalue()}), "--symbols", DATA / "ctc/vocab.json"],
    )


def list_long_files() -> Iterator[Case]:
    """Memory should not grow with these."""
    text = EN_FR.training_file("fr").read_bytes()
    for copies in (1, 4):
        path, lines = write("output.txt", repeat(text, copies)), copies * text.count(b"\n")
        yield f"scoring {lines:,} lines", ["score", path, path, "--metric", "bleu,chrf"]
        yield f"combining {lines:,} lines", ["combine", path, path]


def measure(name: str, arguments: list[object]) -> str:
    threads = ["--threads", 1] if arguments[0] in ("translate", "train") else []
    done = run("sh", "-c", _SHELL, "sh", sys.executable, "-m", "fstmt", *arguments, *threads)
    *messages, status = done.output.splitlines()
    is_refusal = status == "1" and messages[-1].startswith("error: ") and "limit" in messages[-1]
    outcome = "finished" if status == "0" else "refused" if is_refusal else f"FAILED: {' '.join(messages)[-100:]}"
    return f"| {name} | {done.seconds:.1f} | {done.megabytes:,.0f} | {outcome} |"


def table() -> Iterator[str]:
    raw = trained_on_raw_text()
    yield "| input | CPU seconds | peak MB | outcome |\n| --- | ---: | ---: | --- |"
    for cases in (list_long_lines(raw), list_compressed_files(raw), list_long_files()):
        yield from (measure(*case) for case in cases)
