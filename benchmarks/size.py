"""A model as a folder and packed into one file: its size, its quality, and the time to translate one line."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.characters import answer_words, word_error_rate
from benchmarks.measure import DATA, SCRATCH, Row, fstmt, in_turns, megabytes_on_disk, write_lines
from benchmarks.tasks import EN_FR, trained, translated

ROUNDS = 7


def rows() -> Iterator[Row]:
    def score(model: Path) -> float:
        return EN_FR.bleu(translated(model, EN_FR.source_file("test")).output)

    yield from _rows(EN_FR.name, trained(EN_FR).model, "a dog runs .", "BLEU", score)
    model, test = SCRATCH / "cmudict", DATA / "g2p/cmudict/test.tsv"
    fstmt("train", "g2p", "--pairs", test.with_name("train.tsv"), "-o", model)
    yield from _rows(
        "CMUdict", model, "TRANSDUCER", "WER", lambda each: word_error_rate(answer_words(each, test), test)
    )


def _rows(task: str, folder: Path, line: str, quality: str, score: Callable[[Path], float]) -> Iterator[Row]:
    packs = {"pack": SCRATCH / f"{folder.name}.fstmt", "pack --small": SCRATCH / f"{folder.name}-small.fstmt"}
    for command, file in packs.items():
        fstmt(*command.split(), folder, "-o", file)
    models, source = [folder, *packs.values()], write_lines(SCRATCH / "line.txt", [line])
    figures = {"MB on disk": list(map(megabytes_on_disk, models)), quality: list(map(score, models))}
    timed = in_turns([partial(translated, model, source) for model in models], ROUNDS)
    figures["translating one line, CPU s"] = [median(each.seconds for each in runs) for runs in timed]
    for measure, (unpacked, *packed) in figures.items():
        for command, figure in zip(packs, packed, strict=True):
            yield Row(f"{task}, {command}", measure, figure, "folder", unpacked)
