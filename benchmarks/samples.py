"""Three folders with the same kinds of input and no sentence in common: one to warm up on, a small and a large one."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import chdir
from functools import cache
from html import escape
from itertools import islice
from pathlib import Path
from typing import TypeVar

import polib

from benchmarks.measure import DATA, fstmt, megabytes_on_disk, write_lines
from fstmt.core.lines import read_lines
from fstmt.formats.lattices import detect_format, read_lattices

RAW, FISHER = DATA / "multi30k/raw", DATA / "fisher"
UNTUNED = "--set", "tune.iterations=0"
SHARED = "model", "raw-model", "speech-model"  # the same in all folders
SIZES = "warm-up", "small", "large"
T = TypeVar("T")

# The distinct pairs of Europarl that each pair of files takes: the first, and how many when small and when large.
EUROPARL = {
    "train": (0, 200, 10_000),
    "dev": (15_000, 10, 500),
    "test": (20_000, 10, 1_000),
    "text": (30_000, 10, 10_000),
    "long": (100_000, 100, 100_000),
}


def write_samples(root: Path) -> list[Path]:
    for size in reversed(SIZES):
        (root / size).mkdir(parents=True)
        with chdir(root / size):
            _write_texts(size)
            _write_lattices(size)
            _write_models(size)
    return [root / size for size in SIZES]


def size_of(path: Path) -> str:
    if path.name == "trained":
        return f"{megabytes_on_disk(path):.1f} MB"
    if detect_format(path) != "text":
        batches = list(read_lattices(path))
        return f"{sum(map(len, batches)):,} lattices, {sum(len(batch.graph.label) for batch in batches):,} arcs"
    lines = list(read_lines(path))
    words = f", {sum(len(line.split()) for line in lines):,} words" * (path.suffix in (".en", ".fr"))
    return f"{len(lines):,} lines{words}"


def _head(path: Path | str, count: int | None = None) -> Iterator[str]:
    return islice(read_lines(path), count)


def _take(items: list[T], size: str, small: int, large: int) -> list[T]:
    """The part of the items that is this size's own."""
    first = SIZES.index(size) * small
    return items[first : first + (large if size == "large" else small)]


@cache
def _read_distinct(source: Path, target: Path) -> list[tuple[str, str]]:
    """Pairs of lines, with each source once."""
    return list(dict(zip(read_lines(source), read_lines(target), strict=True)).items())


def _write_pairs(names: Iterable[str], pairs: list[tuple[str, str]]) -> None:
    for name, lines in zip(names, zip(*pairs, strict=True), strict=True):
        write_lines(name, lines)


def _write_texts(size: str) -> None:
    corpus = _read_distinct(DATA / "europarl/train.en.xz", DATA / "europarl/train.fr.xz")
    for name, (first, *counts) in EUROPARL.items():
        _write_pairs([f"{name}.en", f"{name}.fr"], _take(corpus[first:], size, *counts))
    raw = _read_distinct(RAW / "train.en.gz", RAW / "train.fr.gz")
    _write_pairs(["raw-train.en", "raw-train.fr"], raw[:10_000])
    _write_pairs(["raw.en", "raw.fr"], _take(raw[10_000:], size, 10, 18_000))
    write_lines("captions.en", _head("raw.en", 2_000))
    write_lines("page.html", (f"<p>{escape(line)}</p>" for line in _head("raw.en", 5_000)))
    write_lines("sentence.en", [" ".join(_head("test.en", 10 if size == "large" else 1))])
    pairs = zip(_head("dev.en", 100), _head("dev.fr"), strict=False)
    write_lines("prefixes.tsv", (f"{source}\t{' '.join(target.split()[:4])}" for source, target in pairs))
    corrections = zip(_head("dev.en"), _head("dev.fr"), strict=True)
    write_lines("corrections.tsv", ["source\ttarget", *("\t".join(pair) for pair in corrections if all(pair))])
    terms = ([" ".join(line.split()[2:5]) for line in _head(name)] for name in ("long.en", "long.fr"))
    write_lines(
        "terms.tsv", ["source\ttarget", *("\t".join(row) for row in zip(*terms, strict=True) if _are_words(row))]
    )
    catalogue = polib.POFile(wrapwidth=0)
    catalogue.extend(polib.POEntry(msgid=line) for line in _head("raw.en", 5_000))
    catalogue.save("messages.po")


def _are_words(terms: Iterable[str]) -> bool:
    return all(term.replace(" ", "").isalpha() for term in terms)


def _write_lattices(size: str) -> None:
    spoken = _read_distinct(FISHER / "test.plf", FISHER / "test.oracle.es")
    _write_pairs(["speech.plf", "speech.es"], _take(spoken, size, 10, 3_000))
    Path("dense").mkdir()
    for path in _take(sorted((DATA / "speech/lattices").iterdir()), size, 1, 127):
        shutil.copy(path, "dense")
    fstmt("lattice", "convert", "dense", "-o", "dense.fst.txt")
    # fstmt does not write Kaldi's format, whose arcs have one label and a weight in three parts.
    arcs = (re.sub(r"^(\d+\t\d+\t\S+)\t\S+\t(\S+)$", r"\1\t\2,0,", line) for line in _head("dense.fst.txt"))
    write_lines("dense.lat.txt", (re.sub(r"^\d+\t\S+$", r"\g<0>,0,", line) for line in arcs))


def _write_models(size: str) -> None:
    """`trained` is made from the folder's own text."""
    texts = "--source=train.en", "--target=train.fr", "--test-source=test.en", "--test-target=test.fr"
    fstmt("train", "default", "-o", "trained", "--tokenized", *texts)
    if size == "large":
        Path("../model").symlink_to("large/trained")
        fstmt("train", "default", "-o", "../raw-model", "--source=raw-train.en", "--target=raw-train.fr", *UNTUNED)
        spoken = "--source", FISHER / "train.es", "--target", FISHER / "train.en", "--tokenized"
        fstmt("train", "default", "-o", "../speech-model", *spoken, *UNTUNED)
    for name in SHARED:
        Path(name).symlink_to(f"../{name}")
    for name, options in (("ours.fr", []), ("other.fr", ["--expansions", "3"])):
        Path(name).write_text(fstmt("translate", "model", "text.en", *options).output, "utf-8")
    fstmt("lm", "train", "long.fr", "--order", 3, "-o", "lm.arpa")
    fstmt("export", "trained", "-o", "exported")
    Path("exported/phrase-table").rename("phrase-table")
    Path("cascade.toml").write_text('tables = "phrase-table"\nlms = "../small/lm.arpa"\n', "utf-8")
