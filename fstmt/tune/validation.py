"""Tuning that is checked on sentences it has not seen, so that it cannot make a system worse."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Bools, Doubles
from fstmt.core.parallel import Workers
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.fst.graph import Graph
from fstmt.fst.paths import best_paths, path_labels
from fstmt.metrics.bleu import Bleu
from fstmt.metrics.chrf import Chrf
from fstmt.metrics.metric import Metric, sentence_statistics
from fstmt.tune.goal import Goal, choose_metric, measure_profiles
from fstmt.tune.settings import TuneSettings
from fstmt.tune.tuner import tune

_FEWEST_TO_JUDGE = 50  # sentences, to tell whether references belong to their sources
_STEPS = 1.0, 0.5  # shares of the way from the starting weights to the tuned ones, to be tried in turn

log = logging.getLogger(__name__)


class Fold(NamedTuple):
    """A part of the dev set."""

    decode: Callable[[Doubles], Sequence[Graph]]  # gives its lattices under some weights, in batches
    references: list[Ragged]


@dataclass(frozen=True)
class Check:
    """Scores on dev sentences that the weights being scored were not tuned on."""

    metric: str
    untuned: float
    tuned: float

    @property
    def passed(self) -> bool:
        return self.tuned > self.untuned


class Validated(NamedTuple):
    weights: Doubles
    scores: list[float]  # on the sentences being tuned on, before tuning and after each round
    check: Check | None  # none if nothing was tuned


def tune_with_validation(
    folds: Sequence[Fold],
    vocab: Vocab,
    start: Doubles,
    settings: TuneSettings,
    is_raw_text: bool,
    workers: Workers,
    is_speech: bool = False,
    trusted: Bools | None = None,
) -> Validated:
    """Two-fold cross-validation: tune on each fold, and score its weights on the other.

    The result is the mean of the two sets of weights if they beat `start` there. If they do not, the noise of a small
    dev set may hide a gain, so weights halfway to them are checked likewise. Failing that, the result is `start`.

    Speech is scored recording by recording. The weights that `trusted` marks are held nearer to `start`.
    """
    references = [Ragged.concatenate(parts) for parts in zip(*(fold.references for fold in folds), strict=True)]
    untuned = Ragged.concatenate(_translate(fold, start) for fold in folds)
    shares = settings.get_shares(choose_metric(_score(Bleu(references), untuned), is_raw_text))
    profiles = measure_profiles(sentence_statistics(Goal(shares, references, vocab), untuned)) if is_speech else None
    goal = Goal(shares, references, vocab, profiles)
    baseline = _score(goal, untuned)
    if not settings.iterations:
        return Validated(start, [baseline], None)
    if _are_unrelated(untuned, Chrf(references, vocab)):
        log.warning("the dev set's references do not fit its sources, so nothing was tuned; are its lines in step?")
        return Validated(start, [baseline], None)
    runs = [tune(*fold, vocab, start, replace(settings, metric=shares), workers, profiles, trusted) for fold in folds]
    for step in _STEPS:
        candidates = [start + step * (run.weights - start) for run in runs]
        crossed = Ragged.concatenate(map(_translate, folds, reversed(candidates)))
        check = Check(" + ".join(shares), baseline, _score(goal, crossed))
        if check.passed:
            break
    rounds = max(len(run.scores) for run in runs)
    curve = np.mean([np.pad(run.scores, (0, rounds - len(run.scores)), "edge") for run in runs], axis=0)
    weights = np.mean(candidates, axis=0) if check.passed else start
    return Validated(weights, curve.tolist(), check)


def _translate(fold: Fold, weights: Doubles) -> Ragged:
    return Ragged.concatenate(
        path_labels(batch, best_paths(batch, batch.costs(weights))) for batch in fold.decode(weights)
    )


def _score(metric: Metric, translations: Ragged) -> float:
    return float(metric.score(sentence_statistics(metric, translations).sum(axis=0)))


def _are_unrelated(translations: Ragged, metric: Metric) -> bool:
    """Whether translations fit their own references no better than others', by a sign test."""
    sentences = np.arange(translations.size, dtype=np.int32)
    own, others = (
        metric.score(metric.statistics(translations, np.roll(sentences, shift))) for shift in (0, len(sentences) // 2)
    )
    wins, losses = np.count_nonzero(own > others), np.count_nonzero(own < others)
    return bool(wins + losses >= _FEWEST_TO_JUDGE and wins - losses < 2 * np.sqrt(wins + losses))
