"""Minimum error rate training: exact line searches, over the pool (Och, 2003) or whole lattices as well."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints
from fstmt.core.ragged import offsets_of
from fstmt.fst.paths import path_labels
from fstmt.tune.envelope import list_envelope, lower_envelope
from fstmt.tune.numerics import dot, unit_vector
from fstmt.tune.problem import Problem

_REACH = 0.5  # the longest step from a point of length 1
_GRID = np.linspace(-_REACH, _REACH, 201)
_WINDOW = np.hanning(21) / np.hanning(21).sum()


class _Lines(NamedTuple):
    """Candidates that may win somewhere along a direction, measured from the pool's base candidates."""

    sentences: Ints
    costs: Array
    slopes: Array
    statistics: Array  # a row for each


def optimise_mert(problem: Problem) -> Doubles:
    return _search(problem, [_pool_lines])


def optimise_lattice_mert(problem: Problem) -> Doubles:
    """The pool still counts, as it remembers the bad translations that earlier weights led to."""
    return _search(problem, [_pool_lines, _lattice_lines])


def _search(problem: Problem, sources: list[Callable[[Problem, Doubles, Doubles], _Lines]]) -> Doubles:
    """Search along each axis, in random order, and then along as many random directions."""
    point, size = problem.start, len(problem.start)
    for direction in [*problem.random.permutation(np.eye(size)), *problem.random.normal(size=(size, size))]:
        direction = unit_vector(direction)
        parts = [source(problem, point, direction) for source in sources]
        lines = _Lines(*map(np.concatenate, zip(*parts, strict=True)))
        point = unit_vector(point + _best_step(problem, lines, point, direction) * direction)
    return point


def _pool_lines(problem: Problem, point: Doubles, direction: Doubles) -> _Lines:
    pool = problem.pool
    costs, slopes = pool.costs(problem.weights(point)), pool.costs(problem.weights(direction))
    winners = list_envelope(pool.offsets, costs, slopes, _REACH).paths.arcs.values
    return _Lines(pool.sentences[winners], costs[winners], slopes[winners], pool.statistics[:, winners].T)


def _lattice_lines(problem: Problem, point: Doubles, direction: Doubles) -> _Lines:
    pool, lattices = problem.pool, problem.lattices
    weights, change = problem.weights(point) + problem.fixed_weights, problem.weights(direction)
    paths, _, slopes = lower_envelope(lattices, lattices.costs(weights), lattices.costs(change), _REACH)
    sentences = np.repeat(np.arange(lattices.size, dtype=np.int32), np.diff(paths.first_path))
    statistics = pool.metric.statistics(path_labels(lattices, paths), sentences) - pool.base_statistics[sentences]
    base = pool.base_features[sentences]
    return _Lines(sentences, paths.costs - dot(base, weights), slopes - dot(base, change), statistics)


def _best_step(problem: Problem, lines: _Lines, point: Doubles, direction: Doubles) -> float:
    """The step whose neighbourhood scores best: a narrow peak is luck (Cer et al., 2008)."""
    order = np.argsort(lines.sentences, kind="stable")
    envelope = list_envelope(offsets_of(np.bincount(lines.sentences)), lines.costs[order], lines.slopes[order], _REACH)
    statistics, firsts = lines.statistics[order[envelope.paths.arcs.values]], envelope.paths.first_path[:-1]
    changes = np.diff(statistics, axis=0, prepend=0.0)
    changes[firsts] = problem.pool.base_statistics + statistics[firsts]
    by_step = np.argsort(envelope.starts, kind="stable")
    passed = np.searchsorted(envelope.starts[by_step], _GRID, side="right")
    totals = np.cumsum(changes[by_step], axis=0)[passed - 1]
    values = problem.merit(totals, point + _GRID[:, None] * direction)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, len(_WINDOW) // 2, "edge"), len(_WINDOW))
    return float(_GRID[(dot(windows, _WINDOW) - 1e-9 * np.abs(_GRID)).argmax()])
