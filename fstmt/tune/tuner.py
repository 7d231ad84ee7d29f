"""Tuning feature weights: decode, add the n-best lists to a pool, optimise on the pool, and go round again."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Bools, Doubles
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.core.vocab import Vocab
from fstmt.fst.graph import Graph
from fstmt.tune.expected_score import optimise_expected
from fstmt.tune.goal import Goal
from fstmt.tune.mert import optimise_lattice_mert, optimise_mert
from fstmt.tune.mira import optimise_mira
from fstmt.tune.numerics import norm, unit_vector
from fstmt.tune.pool import NbestLists, Pool
from fstmt.tune.problem import Problem
from fstmt.tune.settings import Optimiser, TuneSettings
from fstmt.tune.simplex import optimise_simplex


def optimise_blend(problem: Problem) -> Doubles:
    """Expected score goes further where the dev set is large and MIRA errs less where it is small: take the middle."""
    expected, mira = problem.workers.together(
        partial(optimise_expected, problem), partial(optimise_mira, problem.fork())
    )
    return unit_vector(expected) + unit_vector(mira)


OPTIMISERS: dict[Optimiser, Callable[[Problem], Doubles]] = {
    "blend": optimise_blend,
    "expected": optimise_expected,
    "mert": optimise_mert,
    "mira": optimise_mira,
    "lattice-mert": optimise_lattice_mert,
    "simplex": optimise_simplex,
}
_SETTLED = 0.03  # the angle, in radians, below which a step is not worth another


class Tuned(NamedTuple):
    weights: Doubles  # those with the best score
    scores: list[float]  # on the dev set, for the starting weights and then for each round's; higher is better


def tune(
    decode: Callable[[Doubles], Sequence[Graph]],
    references: Sequence[Ragged],
    vocab: Vocab,
    weights: Doubles,
    settings: TuneSettings,
    workers: Workers = ONE_THREAD,
    profiles: Doubles | None = None,
    trusted: Bools | None = None,
) -> Tuned:
    """Find the weights under which `decode`, which gives the dev sentences' lattices in batches, scores best.

    `vocab` spells the lattices' labels and the references' words, and may grow as `decode` copies unknown words.
    See `Goal` for `profiles`, and `Problem` for `trusted`.
    """
    metric = Goal(settings.get_shares({"bleu": 1}), references, vocab, profiles)
    random = np.random.default_rng(settings.seed)
    tried, scores = [np.asarray(weights, np.float64)], []
    pool, settled = None, False
    while True:
        batches = decode(tried[-1])
        last = settled or len(tried) > settings.iterations
        found = _candidates(batches, tried[-1], 1 if last else settings.nbest, metric, workers)
        scores.append(float(metric.score(found.statistics[found.best_indices()].sum(axis=0))))
        if last or not len(found.sentences):
            break
        if pool is None:
            pool = Pool(metric, found)
        else:
            pool.add(found)
        problem = Problem(pool, batches, tried, random, workers, trusted)
        if problem.is_constant:
            break
        point = unit_vector(OPTIMISERS[settings.optimiser](problem))
        if not point.any():
            break
        settled = norm(point - problem.start) < _SETTLED
        tried.append(_at_scale_of(tried[0], problem, point))
    return Tuned(tried[len(scores) - 1 - int(np.argmax(scores[::-1]))], scores)


def _candidates(batches: Sequence[Graph], weights: Doubles, n: int, metric: Goal, workers: Workers) -> NbestLists:
    numbered = zip(batches, lengths_to_offsets([batch.size for batch in batches]).tolist(), strict=False)
    parts = workers.map_here(lambda item: NbestLists.from_lattices(item[0], item[1], weights, n, metric), numbered)
    return NbestLists(*map(np.concatenate, zip(*parts, strict=True)))


def _at_scale_of(original: Doubles, problem: Problem, point: Doubles) -> Doubles:
    """Weights for `point` that spread the costs as widely as the original ones, so that beams keep their meaning."""
    spreads = np.sqrt(problem.pool.variances(problem.pool.features).mean(axis=1))
    weights = problem.weights(point)
    return np.where(problem.varying, weights * (norm(original * spreads) or 1) / norm(weights * spreads), original)
