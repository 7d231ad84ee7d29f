"""Two folders with the same kinds of input, one small and one large, on which to time commands."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import chdir
from itertools import islice
from pathlib import Path

import polib

from benchmarks.measure import DATA, fstmt
from fstmt.core.lines import read_lines
from fstmt.formats.lattices import detect_format, read_lattices

RAW, FISHER = DATA / "multi30k/raw", DATA / "fisher"
UNTUNED = "--set", "tune.iterations=0"
SHARED = "model", "raw-model", "speech-model"  # the same in both folders

# The lines of Europarl that each pair of files takes: the first, and how many when small and when large.
EUROPARL = {
    "train": (0, 200, 10_000),
    "dev": (10_000, 10, 500),
    "test": (20_000, 10, 1_000),
    "text": (30_000, 10, 10_000),
    "long": (200_000, 100, 100_000),
}


def write_samples(root: Path) -> tuple[Path, Path]:
    folders = root / "small", root / "large"
    for is_large, folder in reversed(list(enumerate(folders))):
        folder.mkdir(parents=True)
        with chdir(folder):
            _write_texts(is_large)
            _write_lattices(is_large)
            _write_models(is_large)
    return folders


def size_of(path: Path) -> str:
    if detect_format(path) != "text":
        batches = list(read_lattices(path))
        return f"{sum(map(len, batches)):,} lattices, {sum(len(batch.graph.label) for batch in batches):,} arcs"
    if path.is_dir():
        return f"{sum(file.stat().st_size for file in path.iterdir()) / 1e6:.1f} MB"
    lines = list(read_lines(path))
    words = f", {sum(len(line.split()) for line in lines):,} words" * (path.suffix in (".en", ".fr"))
    return f"{len(lines):,} lines{words}"


def _head(path: Path | str, count: int | None = None, first: int = 0) -> Iterator[str]:
    return islice(read_lines(path), first, count and first + count)


def _write(name: str, lines: Iterable[str]) -> None:
    Path(name).write_text("".join(line + "\n" for line in lines), "utf-8")


def _write_texts(is_large: int) -> None:
    for language in ("en", "fr"):
        corpus = list(read_lines(DATA / f"europarl/train.{language}.xz"))
        for name, (first, *counts) in EUROPARL.items():
            _write(f"{name}.{language}", corpus[first : first + counts[is_large]])
        _write(f"raw-train.{language}", _head(RAW / f"train.{language}.gz", 10_000))
    _write("raw.en", _head(RAW / "train.en.gz", (10, 19_000)[is_large], 10_000))
    _write("sentence.en", [" ".join(_head("test.en", (1, 10)[is_large]))])
    pairs = zip(_head("dev.en", (10, 100)[is_large]), _head("dev.fr"), strict=False)
    _write("prefixes.tsv", (f"{source}\t{' '.join(target.split()[:4])}" for source, target in pairs))
    corrections = zip(_head("dev.en"), _head("dev.fr"), strict=True)
    _write("corrections.tsv", ["source\ttarget", *("\t".join(pair) for pair in corrections if all(pair))])
    terms = ([" ".join(line.split()[2:5]) for line in _head(name)] for name in ("long.en", "long.fr"))
    _write("terms.tsv", ["source\ttarget", *("\t".join(row) for row in zip(*terms, strict=True) if _are_words(row))])
    catalogue = polib.POFile(wrapwidth=0)
    catalogue.extend(polib.POEntry(msgid=line) for line in dict.fromkeys(_head("raw.en", 5_000)))
    catalogue.save("messages.po")


def _are_words(terms: Iterable[str]) -> bool:
    return all(term.replace(" ", "").isalpha() for term in terms)


def _write_lattices(is_large: int) -> None:
    _write("speech.plf", _head(FISHER / "test.plf", (10, 2_000)[is_large]))
    _write("speech.es", _head(FISHER / "test.oracle.es", (10, 2_000)[is_large]))
    _write("archive.plf", list(_head(FISHER / "test.plf", (10, None)[is_large])) * (1, 5)[is_large])
    _write("archive.lat.txt", list(_head(DATA / "formats/kaldi/compact-aligned-words.lat.txt")) * (1, 500)[is_large])
    Path("dense").mkdir()
    for path in sorted((DATA / "speech/lattices").iterdir())[: (1, None)[is_large]]:
        shutil.copy(path, "dense")
    fstmt("lattice", "convert", "dense", "-o", "dense.fst.txt")


def _write_models(is_large: int) -> None:
    """`trained` is made from the folder's own text."""
    texts = "--source=train.en", "--target=train.fr", "--test-source=test.en", "--test-target=test.fr"
    fstmt("train", "default", "-o", "trained", "--tokenized", *texts)
    if is_large:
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
