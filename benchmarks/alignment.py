"""Word alignment: error rates against hand-made links, and CPU time."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import numpy as np

from benchmarks.measure import DATA, Row, fstmt, run, write_lines
from fstmt.align.grids import Shard, cells_to_links
from fstmt.align.settings import AlignmentModel, AlignSettings
from fstmt.align.symmetrise import combine_links
from fstmt.core.arrays import Bools
from fstmt.core.lines import read_lines, split_tokens
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.formats.links import GoldLinks, read_gold, read_links
from fstmt.metrics.alignment import alignment_error_rate

# eflomal's error rates, each with the better of grow-diag-final-and and intersection.
RECORDED = {"Hansards en-fr": 7.7, "XL-WA en-es": 24.8, "XL-WA en-hu": 44.0}
EFLOMAL = shutil.which("eflomal-align")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield _xl_wa(folder, "es")  # first, so that the kernels are compiled before anything is timed
        yield _xl_wa(folder, "hu")
        yield _hansards(folder)
        yield _speed(folder)
        yield from _other_models(folder)


def _xl_wa(folder: Path, language: str) -> Row:
    test, *others = (
        [line.split("\t") for line in read_lines(DATA / f"alignments/xl-wa/en-{language}.{part}.tsv.gz")]
        for part in ("test", "dev", "train")
    )
    pairs = [[fields[0].lower(), fields[1].lower()] for part in (test, *others) for fields in part]
    gold = read_gold(write_lines(folder / "gold", [fields[2] for fields in test]))
    return _error_rate(f"XL-WA en-{language}", folder, pairs, gold, run_peer=bool(EFLOMAL))


def _hansards(folder: Path) -> Row:
    data = DATA / "alignments/hansards-en-fr"
    names = "test.folded.src-tgt", "train100k.src-tgt.gz"
    pairs = [line.split("|||") for name in names for line in read_lines(data / name)]
    # eflomal needs minutes for this corpus, so its recorded figure stands in.
    return _error_rate("Hansards en-fr", folder, pairs, read_gold(data / "test.gold", first_index=1), run_peer=False)


def _speed(folder: Path) -> Row:
    task, source, target = "multi30k en-fr", DATA / "multi30k/train.en", DATA / "multi30k/train.fr"
    ours = fstmt("align", "--source", source, "--target", target, "--threads", 1).seconds
    if EFLOMAL:
        return Row(task, "alignment, CPU s", ours, "eflomal", _eflomal(folder, source, target))
    return Row(task, "alignment, CPU s", ours)


def _other_models(folder: Path) -> Iterator[Row]:
    tiny, data = write_lines(folder / "tiny", ["a b"]), DATA / "multi30k"
    for model in get_args(AlignmentModel):
        if model != AlignSettings.model:
            options = "--model", model, "--threads", 1
            fstmt("align", "--source", tiny, "--target", tiny, *options)  # compiles the model's kernels
            seconds = fstmt("align", "--source", data / "train.en", "--target", data / "train.fr", *options).seconds
            yield Row("multi30k en-fr", f"alignment with {model}, CPU s", seconds)


def _error_rate(task: str, folder: Path, pairs: list[list[str]], gold: GoldLinks, run_peer: bool) -> Row:
    """Align all the pairs, and score the first ones, which `gold` covers."""
    sides = [[pair[side] for pair in pairs] for side in (0, 1)]
    source, target = map(write_lines, (folder / "source", folder / "target"), sides)
    shard = Shard.of(*(Vocab().encode(list(map(split_tokens, lines))) for lines in sides))

    def score(links: Ragged) -> float:
        return alignment_error_rate(links.slice(0, gold.sure.size), *gold)

    (folder / "links").write_text(fstmt("align", "--source", source, "--target", target, "--threads", 1).output)
    ours = score(read_links(folder / "links", shard.source, shard.target))
    if not run_peer:
        return Row(task, "alignment error rate", ours, "eflomal, recorded", RECORDED[task])
    _eflomal(folder, source, target)
    forward, reverse = (_linked_cells(folder / name, shard) for name in ("forward", "reverse"))
    both = (
        combine_links(shard, forward, reverse, "grow-diag-final-and"),
        combine_links(shard, forward, reverse, "intersection"),
    )
    return Row(
        task, "alignment error rate", ours, "eflomal", min(score(cells_to_links(shard, cells)) for cells in both)
    )


def _eflomal(folder: Path, source: Path, target: Path) -> float:
    outputs = "-f", folder / "forward", "-r", folder / "reverse"
    return run(EFLOMAL, "--overwrite", "-s", source, "-t", target, *outputs).seconds


def _linked_cells(path: Path, shard: Shard) -> Bools:
    links = read_links(path, shard.source, shard.target)
    pair, (i, j) = links.owners()[::2], links.values.reshape(-1, 2).T + 1
    cells = np.zeros(shard.cells, np.bool_)
    cells[shard.starts[pair] + i * (shard.target.lengths[pair] + 1) + j] = True
    return cells
