"""Reordering whole lattices, for a distant and a close pair. The lattices are made up, by seeded confusions."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import fstmt
from benchmarks.measure import Row, time_in_turns
from benchmarks.tasks import EN_FR, TANAKA, Task, trained
from fstmt.core.lines import read_lines
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.fst.build import chains
from fstmt.fst.lattice import LatticeBatch

_CONFUSED = 0.4  # the share of the words that get rivals
_HANDICAP = 1.5  # how much more a rival costs than the true word, on average; the noise on each has a deviation of 1
_RIVALS = 3


def confuse(lines: list[str], rivals: int = _RIVALS) -> LatticeBatch:
    """A confusion network for each line, in which some words have rivals drawn from the text's own words."""
    sentences = [line.split() for line in lines]
    vocab, random = Vocab(word for sentence in sentences for word in sentence), np.random.default_rng(0)
    text, bins, costs = vocab.encode(sentences), [], []
    for word in text.values.tolist():
        drawn = random.choice(text.values, rivals * (random.random() < _CONFUSED)).tolist()
        bins.append(list(dict.fromkeys([word, *drawn])))
        noise = random.normal(_HANDICAP * (np.arange(len(bins[-1])) > 0))
        costs.append(noise + np.logaddexp.reduce(-noise))
    graph = chains(text.offsets, Ragged.from_rows(bins), np.concatenate(costs)[:, None])
    return LatticeBatch(graph, vocab, {"posterior": 1.0}, [""] * len(lines))


def task_rows(task: Task) -> Iterator[Row]:
    system, lines = fstmt.load(trained(task).model), list(read_lines(task.source_file("test")))
    lattices = confuse(lines)
    one_best = [" ".join(path.words) for path in lattices.best()]
    for name, inputs in ("1-best", one_best), ("lattices", lattices), ("true text", lines):
        yield Row(task.name, f"BLEU, {name}", task.bleu("\n".join([*system.translate(inputs, threads=1), ""])))
    sizes = {"lattices as above": lattices, "four times the rivals": confuse(lines, 4 * _RIVALS)}
    for joined in 10, 100:
        long_lines = [" ".join(lines[first : first + joined]) for first in range(0, len(lines), joined)]
        sizes[f"{joined} sentences in each"] = confuse(long_lines)
    warm_up = confuse(list(read_lines(task.source_file("dev"))))
    for name, inputs in sizes.items():
        unused = fstmt.load(trained(task).model)
        (seconds,) = time_in_turns([partial(unused.translate, threads=1)], [warm_up], [inputs], 1)
        yield Row(task.name, f"arcs per CPU second, {name}", len(inputs.graph.label) / seconds)


def rows() -> Iterator[Row]:
    yield from task_rows(TANAKA)
    yield from task_rows(EN_FR)
