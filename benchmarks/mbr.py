"""What minimum Bayes risk decoding and system combination gain over the default recipe's best path."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import sacrebleu

from benchmarks.measure import DATA, Row, fstmt
from fstmt.core.lines import read_lines

TASKS = [("multi30k", "en", "fr"), ("multi30k", "en", "de"), ("tanaka", "en", "ja"), ("fisher", "es", "en")]


def rows() -> Iterator[Row]:
    for corpus, source, target in TASKS:
        with tempfile.TemporaryDirectory() as work:
            yield from _rows(corpus, source, target, Path(work))


def _rows(corpus: str, source: str, target: str, work: Path) -> Iterator[Row]:
    data, task = DATA / corpus, f"{corpus} {source}-{target}"
    references = [list(read_lines(path)) for path in sorted(data.glob(f"test.{target}*"))]
    options = ["--source", data / f"train.{source}", "--target", data / f"train.{target}", "--tokenized"]
    options += ["--dev-source", data / f"dev.{source}"]
    options += [part for path in sorted(data.glob(f"dev.{target}*")) for part in ("--dev-target", path)]

    def bleu(output: str) -> float:
        return sacrebleu.corpus_bleu(output.split("\n")[:-1], references, tokenize="none", force=True).score

    runs = {}
    for recipe, flags in [("mbr", ["--mbr"]), ("default", []), ("monotone", [])]:
        fstmt("train", recipe, "-o", work / recipe, *options)
        fstmt("translate", work / recipe, data / f"dev.{source}", *flags)  # compiles, so that the next run does not
        runs[recipe] = fstmt("translate", work / recipe, data / f"test.{source}", "--threads", 1, *flags)
        (work / f"{recipe}.txt").write_text(runs[recipe].output, "utf-8")
    yield Row(task, "BLEU, mbr recipe with --mbr", bleu(runs["mbr"].output), "default", bleu(runs["default"].output))
    words = len((data / f"test.{source}").read_bytes().split())
    yield Row(task, "lattice MBR, source words/s with start-up", words / runs["mbr"].seconds)
    outputs = [*(work / f"{recipe}.txt" for recipe in runs), DATA / f"moses-output/{corpus}.test.{target}"]
    best_single = max(bleu(path.read_text("utf-8")) for path in outputs)
    yield Row(task, "BLEU, combined with Moses", bleu(fstmt("combine", *outputs).output), "best single", best_single)
