"""Minimum error rate training: exact line searches, over the pool (Och, 2003) or whole lattices as well."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints
from fstmt.core.ragged import lengths_to_offsets
from fstmt.fst.paths import path_labels
from fstmt.tune.envelope import lower_envelope, lower_envelope_of_lists
from fstmt.tune.numerics import dot, unit_vector
from fstmt.tune.problem import Problem

_MAX_STEP = 0.5  # the longest step from a point of length 1
_STEP_GRID = np.linspace(-_MAX_STEP, _MAX_STEP, 201)
_SMOOTHING_WINDOW = np.hanning(21) / np.hanning(21).sum()


class _CandidateLines(NamedTuple):
    """Candidates as lines `cost + step * slope` along a direction. Values are relative to the base candidates."""

    sentences: Ints
    costs: Array
    slopes: Array
    statistics: Array  # a row for each


def optimise_mert(problem: Problem) -> Doubles:
    """The weights that MERT (Och 2003) finds on the pool of n-best lists."""
    return _run_line_searches(problem, [_pool_lines])


def optimise_lattice_mert(problem: Problem) -> Doubles:
    """MERT over the latest lattices and the pool, which keeps the bad translations that earlier weights led to."""
    return _run_line_searches(problem, [_pool_lines, _lattice_lines])


def _run_line_searches(
    problem: Problem, sources: list[Callable[[Problem, Doubles, Doubles], _CandidateLines]]
) -> Doubles:
    """Search along each axis, in random order, and then along as many random directions."""
    point, size = problem.start, len(problem.start)
    for direction in [*problem.random.permutation(np.eye(size)), *problem.random.normal(size=(size, size))]:
        direction = unit_vector(direction)
        parts = [source(problem, point, direction) for source in sources]
        lines = _CandidateLines(*map(np.concatenate, zip(*parts, strict=True)))
        point = unit_vector(point + _find_best_step(problem, lines, point, direction) * direction)
    return point


def _pool_lines(problem: Problem, point: Doubles, direction: Doubles) -> _CandidateLines:
    """The pool's candidates that are cheapest somewhere along `direction` from `point`."""
    pool = problem.pool
    costs, slopes = pool.costs(problem.weights(point)), pool.costs(problem.weights(direction))
    winners = lower_envelope_of_lists(pool.offsets, costs, slopes, _MAX_STEP).paths.arcs.values
    return _CandidateLines(pool.sentences[winners], costs[winners], slopes[winners], pool.statistics[:, winners].T)


def _lattice_lines(problem: Problem, point: Doubles, direction: Doubles) -> _CandidateLines:
    """The lattices' paths that are cheapest somewhere along `direction` from `point`."""
    pool, lattices = problem.pool, problem.lattices
    weights, change = problem.weights(point) + problem.fixed_weights, problem.weights(direction)
    paths, _, slopes = lower_envelope(lattices, lattices.costs(weights), lattices.costs(change), _MAX_STEP)
    sentences = np.repeat(np.arange(lattices.size, dtype=np.int32), np.diff(paths.first_path))
    statistics = pool.metric.statistics(path_labels(lattices, paths), sentences) - pool.base_statistics[sentences]
    base = pool.base_features[sentences]
    return _CandidateLines(sentences, paths.costs - dot(base, weights), slopes - dot(base, change), statistics)


def _find_best_step(problem: Problem, lines: _CandidateLines, point: Doubles, direction: Doubles) -> float:
    """The step with the best objective after smoothing, as narrow peaks overfit (Cer et al., 2008)."""
    order = np.argsort(lines.sentences, kind="stable")
    envelope = lower_envelope_of_lists(
        lengths_to_offsets(np.bincount(lines.sentences)), lines.costs[order], lines.slopes[order], _MAX_STEP
    )
    statistics, firsts = lines.statistics[order[envelope.paths.arcs.values]], envelope.paths.first_path[:-1]
    changes = np.diff(statistics, axis=0, prepend=0.0)
    changes[firsts] = problem.pool.base_statistics + statistics[firsts]
    by_step = np.argsort(envelope.starts, kind="stable")
    passed = np.searchsorted(envelope.starts[by_step], _STEP_GRID, side="right")
    totals = np.cumsum(changes[by_step], axis=0)[passed - 1]
    values = problem.objective(totals, point + _STEP_GRID[:, None] * direction)
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(values, len(_SMOOTHING_WINDOW) // 2, "edge"), len(_SMOOTHING_WINDOW)
    )
    return float(_STEP_GRID[(dot(windows, _SMOOTHING_WINDOW) - 1e-9 * np.abs(_STEP_GRID)).argmax()])
