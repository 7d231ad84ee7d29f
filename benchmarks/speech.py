"""Recognisers' lattices against their 1-best: Fisher's, and dense PocketSphinx ones into a model of written text."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

from benchmarks.measure import DATA, Row, fstmt
from benchmarks.tasks import FISHER, SCRATCH, bleu, trained, trained_on_raw_text, translated
from fstmt import System, load
from fstmt.components.speech.preprocess import SpeechSettings
from fstmt.core.lines import read_lines
from fstmt.formats.lattices import read_lattices

_SEEDS = 0, 1, 2  # of tuning


def score_seed(seed: int) -> dict[str, float]:
    """Test BLEU for each way of translating Fisher. The model that is tuned on lattices stays in the scratch folder."""
    data, model = DATA / "fisher", SCRATCH / f"fisher-{seed}"
    shutil.copytree(trained(FISHER, "default", f"tune.seed={seed}").model, model)
    lines, lattices = list(read_lines(data / "test.es")), list(read_lattices(data / "test.plf"))

    def score(system: System, inputs: Any) -> float:
        return FISHER.bleu("\n".join([*system.translate(inputs, threads=1), ""]))

    on_text = load(model)
    wide = on_text.model.search.widened(SpeechSettings.widening)
    scores = {
        "1-best": score(on_text, lines),
        "1-best, searched as widely as lattices": score(System(replace(on_text.model, search=wide)), lines),
        "lattices, tuned on text": score(on_text, lattices),
    }
    references = (f"--target={path}" for path in FISHER.references("dev"))
    fstmt("tune", model, "--source", data / "dev.plf", *references, "--threads", 1)
    return scores | {"lattices, tuned on lattices": score(load(model), lattices)}


def fisher_rows() -> Iterator[Row]:
    task, lattices, networks = FISHER.name, DATA / "fisher/test.plf", SCRATCH / "test.cn"
    by_seed = list(map(score_seed, _SEEDS))
    means = {name: fmean(scores[name] for scores in by_seed) for name in by_seed[0]}
    for name, mean in means.items():
        each = ", ".join(f"{scores[name]:.2f}" for scores in by_seed)
        yield Row(task, f"BLEU, {name} (mean of {each})", mean)
    for name in "lattices, tuned on text", "lattices, tuned on lattices":
        yield Row(task, f"BLEU gain over the 1-best, {name}", means[name] - means["1-best"])
    model = SCRATCH / f"fisher-{_SEEDS[0]}"
    fstmt("lattice", "convert", lattices, "--to", "cn", "-o", networks)
    yield Row(task, "BLEU, confusion networks (first seed)", FISHER.bleu(translated(model, networks).output))
    run = translated(model, lattices)
    yield Row(task, "lattices per CPU second, with start-up", run.output.count("\n") / run.seconds)


def dense_rows() -> Iterator[Row]:
    task, data, model = "spoken multi30k en-fr", DATA / "speech", trained_on_raw_text()
    # As a CTM file the 1-best is a lattice of one path, and so gets its full stop too.
    inputs = {"true text": "ref.en", "1-best as text": "1best.en", "1-best as CTM": "1best.ctm", "lattices": "lattices"}
    for name, file in inputs.items():
        yield Row(task, f"BLEU, {name}", bleu(translated(model, data / file).output, [data / "ref.fr"], "13a"))
    yield Row(task, "CPU seconds for 129 dense lattices", translated(model, data / "lattices").seconds)


def rows() -> Iterator[Row]:
    yield from fisher_rows()
    yield from dense_rows()
