"""How long a user waits before anything happens."""

import os
from collections.abc import Iterator
from unittest.mock import patch

from benchmarks.measure import Row, fstmt
from benchmarks.tasks import EN_FR, SCRATCH, forget_stages, trained, translated


def rows() -> Iterator[Row]:
    yield Row("start-up", "--help, CPU s", min(fstmt("--help").seconds for _ in range(3)))
    model, line = trained(EN_FR).model, SCRATCH / "line.txt"
    line.write_text("a dog runs .\n")
    yield Row("start-up", "translating one line, CPU s", min(translated(model, line).seconds for _ in range(3)))
    with patch.dict(os.environ, FSTMT_CACHE=str(SCRATCH / "empty-cache")):
        cold = _train_and_translate("cold") - _train_and_translate("warm")
    yield Row("start-up", "compiling kernels to train, tune and translate, CPU s", cold)


def _train_and_translate(description: str) -> float:
    forget_stages()
    model, training = trained(EN_FR._replace(pairs=500), "default", f"description={description}")
    return training.seconds + translated(model, EN_FR.source_file("dev")).seconds
