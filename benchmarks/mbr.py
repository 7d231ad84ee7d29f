"""What minimum Bayes risk decoding and system combination gain over the default recipe's best path."""

import json
from collections.abc import Iterator

from benchmarks.measure import DATA, Row, fstmt
from benchmarks.speed import measure_model
from benchmarks.tasks import EN_DE, EN_FR, FISHER, SCRATCH, TANAKA, trained, translated


def rows() -> Iterator[Row]:
    for task in (EN_FR, EN_DE, TANAKA, FISHER):
        best = translated(trained(task).model, task.source_file("test"))
        chosen = translated(trained(task, "mbr").model, task.source_file("test"), "--mbr")
        yield Row(task.name, "BLEU, mbr recipe with --mbr", task.bleu(chosen.output), "default", task.bleu(best.output))
    rate = measure_model(EN_FR, trained(EN_FR, "mbr").model, with_mbr={}).speed
    yield Row(EN_FR.name, "lattice MBR, source words/s", rate)
    yield from _combination()


def _combination() -> Iterator[Row]:
    """Two recipes' lattices and Moses's sentences, against the best that any of the three does alone."""
    moses, test = DATA / "moses-output/multi30k.test.fr", EN_FR.source_file("test")
    outputs, lattices = [moses], []
    for recipe in ("phrase", "mbr"):
        lattices.append(SCRATCH / f"{recipe}-lattices")
        for options in ([], ["--mbr", "--lattices", str(lattices[-1])]):
            outputs.append(SCRATCH / f"output-{len(outputs)}.txt")
            outputs[-1].write_text(translated(trained(EN_FR, recipe).model, test, *options).output, "utf-8")
    best_score, best = max((EN_FR.bleu(path.read_text("utf-8")), path) for path in outputs)
    combined = SCRATCH / "combined.txt"
    combined.write_text(fstmt("combine", *lattices, moses).output, "utf-8")
    yield Row(EN_FR.name, "BLEU, combined with Moses", EN_FR.bleu(combined.read_text("utf-8")), "best one", best_score)
    against = "--baseline", best, "--metric", "bleu", "--tokenized", "--json"
    report = json.loads(fstmt("score", combined, *EN_FR.references("test"), *against).output)
    yield Row(EN_FR.name, "p-value of that gain", report["bleu"]["p_value"])
