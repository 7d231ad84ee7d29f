"""Reorderers that are trained on made-up rules of word order."""

import numpy as np

from fstmt.core.ragged import Ragged
from fstmt.fst.arc_context import WordFeatures, compute_context
from fstmt.reorder.reorderer import Reorderer, ReorderSettings

FEATURES = WordFeatures(*np.tile(np.arange(20, dtype=np.int32), (2, 1)))
STOP = 19


def mirrored(row):
    return [*range(len(row) - 2, -1, -1), len(row) - 1]


def swapping(row):
    """4 and 5 change places."""
    moves = [int(row[at : at + 2] == [4, 5]) - int(at > 0 and row[at - 1 : at + 1] == [4, 5]) for at in range(len(row))]
    return [at + move for at, move in enumerate(moves)]


def trained(rule, **settings):
    rng = np.random.default_rng(0)
    rows = [[*rng.integers(4, 9, rng.integers(2, 9)).tolist(), STOP] for _ in range(1500)]
    source = Ragged.from_rows(rows)
    order = np.concatenate([start + np.array(rule(row)) for start, row in zip(source.offsets, rows, strict=False)])
    return Reorderer.train(source, order, FEATURES, ReorderSettings(**settings))


def reordered(reorderer, graph):
    return reorderer.reorder(graph, compute_context(graph, graph.features.sum(axis=1), FEATURES))
