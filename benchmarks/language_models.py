"""N-gram models, with KenLM's perplexities, and word classes."""

import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import DATA, Row, fstmt, write_lines
from fstmt.classes.exchange import cluster
from fstmt.core.lines import read_lines, split_tokens
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.ngram.compile import compile_model
from fstmt.ngram.estimate import NgramSettings, estimate
from fstmt.ngram.score import perplexity

TRAINING_LINES = 100_000

# The training text, then lmplz's test perplexity.
TASKS = {
    "multi30k French": (DATA / "multi30k/train.fr", 20.21),
    "europarl-100k French": (DATA / "europarl/train.fr.xz", 68.08),
}


def rows() -> Iterator[Row]:
    _compile_kernels()
    for task, (path, their_perplexity) in TASKS.items():
        lines = list(islice(read_lines(path), TRAINING_LINES))
        text = list(map(split_tokens, lines))
        vocab = Vocab.by_frequency(text)
        sentences, test = vocab.encode(text), vocab.encode([*map(split_tokens, read_lines(path.with_name("test.fr")))])

        started = time.process_time()
        fst = compile_model(estimate(sentences, len(vocab), NgramSettings(order=5)))
        estimated = time.process_time()
        cluster(sentences, len(vocab), 100)
        clustered = time.process_time()

        yield Row(task, "5-gram perplexity", perplexity(fst, test).without_unknown, "KenLM", their_perplexity)
        yield Row(task, "5-gram, text to ARPA, CPU s", _command_seconds(lines))
        yield Row(task, "5-gram, ids to machine, CPU s", estimated - started)
        yield Row(task, "100 word classes, CPU s", clustered - estimated)


def _compile_kernels() -> None:
    sentences = Ragged.from_rows([[4, 5, 6]])
    compile_model(estimate(sentences, 7, NgramSettings()))
    cluster(sentences, 7, 2)
    _command_seconds(["a b c"])


def _command_seconds(lines: list[str]) -> float:
    with TemporaryDirectory() as folder:
        text = write_lines(Path(folder, "text"), lines)
        return fstmt("lm", "train", text, "--order", 5, "-o", Path(folder, "lm.arpa")).seconds
