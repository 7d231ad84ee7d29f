"""How training grows with the corpus, on two threads.

FSTMT_EUROPARL may name the whole corpus, tokenised and lower-cased, as PREFIX for the files PREFIX.en and PREFIX.fr.
"""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks.measure import DATA, Row, fstmt, megabytes_on_disk
from benchmarks.speed import measure_model
from benchmarks.tasks import EUROPARL, SCRATCH, forget_stages, trained, translated
from fstmt.core.lines import read_lines

LANGUAGES = EUROPARL.source, EUROPARL.target


def rows() -> Iterator[Row]:
    first = [DATA / f"europarl/train.{language}.xz" for language in LANGUAGES]
    for most in (30_000, 300_000):
        yield from _rows(first, most)
    yield from _streaming()
    if prefix := os.environ.get("FSTMT_EUROPARL"):
        yield from _rows([Path(f"{prefix}.{language}") for language in LANGUAGES], None)


def _rows(corpus: list[Path], most: int | None) -> Iterator[Row]:
    source, target, model = SCRATCH / "scale.source", SCRATCH / "scale.target", SCRATCH / "scale"
    name = f"europarl, {_write_unseen(corpus, most, source, target):,} pairs"
    dev = "--dev-source", EUROPARL.source_file("dev"), "--dev-target", EUROPARL.references("dev")[0]
    forget_stages()
    run = fstmt(
        "train", "default", "-o", model, "--tokenized", "--source", source, "--target", target, *dev, "--threads=2"
    )
    forget_stages()
    test = measure_model(EUROPARL, model)
    yield Row(name, "BLEU", test.bleu)
    yield Row(name, "training and tuning, s by the clock", run.wall_seconds)
    yield Row(name, "training and tuning, CPU s", run.seconds)
    yield Row(name, "training, MB resident", run.megabytes)
    yield Row(name, "model, MB on disk", megabytes_on_disk(model))
    yield Row(name, "translating, MB resident", test.megabytes)
    yield Row(name, "source words/s", test.speed)


def _streaming() -> Iterator[Row]:
    model = trained(EUROPARL._replace(pairs=30_000)).model
    for lines in (3_000, 300_000):
        source = EUROPARL._replace(pairs=lines).training_file(EUROPARL.source)
        yield Row(
            "europarl, 30,000 pairs",
            f"translating {lines:,} lines, MB resident",
            translated(model, source, threads=2).megabytes,
        )


def _write_unseen(corpus: list[Path], most: int | None, source: Path, target: Path) -> int:
    """The corpus's first pairs, less those that have a dev or test sentence on either side. Returns how many."""
    files = [path for split in ("dev", "test") for path in (DATA / "europarl").glob(f"{split}.*")]
    held = {line for path in files for line in read_lines(path)}
    written = 0
    with source.open("w", encoding="utf-8") as sources, target.open("w", encoding="utf-8") as targets:
        for pair in filter(held.isdisjoint, islice(zip(*map(read_lines, corpus), strict=True), most)):
            print(pair[0], file=sources)
            print(pair[1], file=targets)
            written += 1
    return written
