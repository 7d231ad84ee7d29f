"""IBM models 3, 4 and 5, against their formulas written out in full."""

from itertools import combinations, pairwise, permutations, product
from math import ceil, comb, exp, factorial, log

import numba
import numpy as np
import pytest

from fstmt.align.fertility import (
    MAX_FERTILITY,
    MAX_JUMP,
    FertilityModel,
    best_places,
    estimate_fertility_model,
    fertility_posteriors,
)
from fstmt.align.grids import Shard, directed_views
from fstmt.align.vacancies import collect_vacancy_jumps, score_vacancy_jumps
from fstmt.core.ragged import Ragged

SHAPES = [(1, 1), (1, 3), (3, 1), (2, 4), (3, 4), (4, 3), (4, 5), (5, 4)]


def log_placement(places, jumps):
    """Model 5: the words of each given place in turn choose among the vacancies that leave room for the rest."""
    vacant, centre, total = list(range(1, len(places) + 1)), 0, 0.0
    for place in sorted(set(places) - {0}):
        emitted = [position for position, origin in enumerate(places, 1) if origin == place]
        for index, position in enumerate(emitted):
            start = emitted[index - 1] if index else centre
            ranks = {at: rank - sum(each <= start for each in vacant) for rank, at in enumerate(vacant, 1)}
            allowed = [at for at in vacant[: len(vacant) - len(emitted) + index + 1] if at > start or not index]
            weights = {
                at: exp(jumps[min(index, 1), np.clip(ranks[at], -MAX_JUMP, MAX_JUMP) + MAX_JUMP]) for at in allowed
            }
            total += log(weights[position] / sum(weights.values()))
            vacant.remove(position)
        centre = ceil(sum(emitted) / len(emitted))
    return total


def log_probability(places, given, scores, model):
    size, spurious = len(places), places.count(0)
    if 2 * spurious > size:
        return None
    total = log(comb(size - spurious, spurious))
    total += log_placement(places, model.jumps) if model.number == 5 else log(factorial(spurious) / size**spurious)
    total += spurious * (model.spurious - model.unlinked) + (size - 2 * spurious) * model.not_spurious
    total += sum(log(scores[place, word]) for word, place in enumerate(places, 1))
    centre = 0
    for place, word in enumerate(given, 1):
        emitted = [position for position, origin in enumerate(places, 1) if origin == place]
        total += model.fertility[word, len(emitted)]
        if model.number == 3:
            diagonal = int((place - 0.5) * size / len(given)) + 1
            total += log(factorial(len(emitted))) + sum(model.jumps[0, MAX_JUMP + at - diagonal] for at in emitted)
        elif emitted and model.number == 4:
            total += model.jumps[0, MAX_JUMP + emitted[0] - centre]
            total += sum(model.jumps[1, MAX_JUMP + later - earlier] for earlier, later in pairwise(emitted))
            centre = ceil(sum(emitted) / len(emitted))
    return total


@pytest.mark.parametrize(("number", "reverse"), list(product([3, 4, 5], [False, True])))
def test_climbing_ends_at_a_peak_whose_neighbours_give_the_posteriors(number, reverse):
    random = np.random.default_rng(2)
    given, emitted = (
        Ragged.from_rows([random.integers(0, 6, n) for n in side * 4]) for side in zip(*SHAPES, strict=True)
    )
    shard = Shard.of(emitted, given) if reverse else Shard.of(given, emitted)
    tables = random.normal(0, 1, (6, MAX_FERTILITY + 1)), random.normal(0, 1, (2, 2 * MAX_JUMP + 1))
    model, view = FertilityModel(number, *tables, log(0.2), log(0.8), log(0.3)), directed_views(shard)[reverse]
    scores, guide = random.lognormal(0, 1, shard.cells).astype("f4"), random.uniform(0.1, 1, shard.cells).astype("f4")
    posteriors = fertility_posteriors(view, given, scores, guide, model)
    peaks, best_of_all = Ragged(emitted.offsets, best_places(view, posteriors)).to_lists(), 0
    for pair, (words, peak) in enumerate(zip(given.to_lists(), peaks, strict=True)):
        cells, shape = slice(*shard.starts[pair : pair + 2]), (shard.source.lengths[pair] + 1, -1)
        grid, ours = (
            each[cells].reshape(shape).T if reverse else each[cells].reshape(shape) for each in (scores, posteriors)
        )
        everything = {
            each: log_probability(each, words, grid, model) for each in product(range(len(grid)), repeat=len(peak))
        }
        possible = {places: score for places, score in everything.items() if score is not None}
        top = possible[tuple(peak)]
        best_of_all += top == max(possible.values())
        for word in range(len(peak)):
            moves = np.array([possible.get((*peak[:word], to, *peak[word + 1 :]), np.nan) for to in range(len(grid))])
            known = ~np.isnan(moves)
            np.testing.assert_allclose(
                ours[known, word + 1] / ours[peak[word], word + 1], np.exp(moves[known] - top), 1e-3
            )
            assert ours[:, word + 1].sum() == pytest.approx(1, abs=1e-5)
        for one, other in combinations(range(len(peak)), 2):
            swapped = list(peak)
            swapped[one], swapped[other] = peak[other], peak[one]
            assert possible[tuple(swapped)] <= top + 1e-5
    assert best_of_all > len(peaks) / 2


def test_parameters_count_what_the_alignments_show():
    given, emitted = Ragged.from_rows([[0, 1, 2]] * 1000), Ragged.from_rows([[0] * 5] * 1000)
    model = estimate_fertility_model(given, emitted, np.tile(np.array([3, 1, 0, 1, 0], np.int32), 1000), 4)
    assert model.fertility.argmax(1).tolist() == [2, 0, 1]
    assert [(np.flatnonzero(row > log(0.4)) - MAX_JUMP).tolist() for row in model.jumps] == [[-2, 2], [2]]
    assert np.exp([model.spurious, model.unlinked]) == pytest.approx([2 / 3, 2 / 5], abs=1e-3)


@numba.njit
def score_jumps(jumps, log_weights, totals):
    return score_vacancy_jumps(jumps, log_weights, totals)


def test_model_5_wastes_no_probability_and_scores_long_jumps():
    random = np.random.default_rng(0)
    weights = random.normal(0, 1, (2, 2 * MAX_JUMP + 1))

    def score(places):
        return score_jumps(collect_vacancy_jumps(Ragged.from_rows([places])), weights, np.exp(weights).cumsum(1))

    assert sum(exp(score(places)) for places in set(permutations([0, 1, 1, 2, 4, 4, 4]))) == pytest.approx(1)
    for places in random.integers(0, 40, (10, 70)).tolist():
        assert score(places) == pytest.approx(log_placement(places, weights))


def test_model_5_counts_its_jumps_in_vacancies():
    given, emitted = Ragged.from_rows([[0, 1]] * 1000), Ragged.from_rows([[0] * 4] * 1000)
    model = estimate_fertility_model(given, emitted, np.tile(np.array([2, 0, 1, 2], np.int32), 1000), 5)
    assert [(np.flatnonzero(row > log(0.4)) - MAX_JUMP).tolist() for row in model.jumps] == [[-1, 3], [2]]
