"""What tuning maximises: one metric or a weighted mean of several, each on a scale where 100 is very good."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles, Ints
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.metrics.bleu import Bleu
from fstmt.metrics.chrf import Chrf
from fstmt.metrics.metric import Metric, sentence_statistics
from fstmt.metrics.nist import Nist
from fstmt.metrics.rates import SentenceErrorRate, WordErrorRate
from fstmt.tune.settings import MetricName, Shares


class _Kind(NamedTuple):
    make: Callable[[Sequence[Ragged], Vocab], Metric]
    factor: float = 1
    offset: float = 0


_KINDS: dict[MetricName, _Kind] = {
    "bleu": _Kind(lambda references, _: Bleu(references)),
    "chrf": _Kind(Chrf),
    "nist": _Kind(lambda references, _: Nist(references), 10),
    "wer": _Kind(lambda references, _: WordErrorRate(references), -1, 100),
    "ser": _Kind(lambda references, _: SentenceErrorRate(references), -1, 100),
}


_SPARSE_BLEU = 15  # below this, so few long n-grams match that BLEU is mostly noise
_RECORDING_SENTENCES, _MAX_RECORDINGS = 125, 16


def choose_metric(bleu: float, is_raw_text: bool) -> Shares:
    """The mean of metrics that suits a dev set on which the untuned system has this BLEU.

    chrF gives credit for the right stem in the wrong form, but by itself it rewards padding, so BLEU keeps a share.
    """
    if bleu < _SPARSE_BLEU:
        return {"bleu": 1, "chrf": 1}
    return {"bleu": 1, "chrf": 2} if is_raw_text else {"bleu": 1}


def measure_profiles(statistics: Doubles) -> Doubles:
    """For each run of sentences about as long as a recording, its mean statistics as multiples of the whole set's.

    Speakers and translators differ in wordiness. In one total, the recordings whose translations come out too long
    cancel those that come out too short, and the score then hides how much the length matters for any one of them.
    """
    runs = np.array_split(statistics, int(np.clip(len(statistics) // _RECORDING_SENTENCES, 1, _MAX_RECORDINGS)))
    means, overall = np.array([run.mean(axis=0) for run in runs]), statistics.mean(axis=0)
    return np.divide(means, overall, out=np.ones_like(means), where=overall != 0)


class Goal:
    """A metric whose statistics are those of its parts, side by side.

    With `profiles` (see `measure_profiles`), its score is the mean over the dev set's recordings.
    """

    def __init__(
        self,
        shares: Mapping[MetricName, float],
        references: Sequence[Ragged],
        vocab: Vocab,
        profiles: Doubles | None = None,
    ) -> None:
        self.kinds, self.profiles = [_KINDS[name] for name in shares], profiles
        self.shares = [share / sum(shares.values()) for share in shares.values()]
        self.metrics = [kind.make(references, vocab) for kind in self.kinds]
        widths = [sentence_statistics(metric, Ragged.from_rows([])).shape[1] for metric in self.metrics]
        self.boundaries = np.cumsum(widths)[:-1]

    def statistics(self, hypotheses: Ragged, sentences: Ints) -> Doubles:
        return np.hstack([metric.statistics(hypotheses, sentences) for metric in self.metrics])

    def score(self, totals: Doubles) -> Doubles:
        if self.profiles is None:
            return self._score_corpus(totals)
        return self._score_corpus(totals[..., None, :] * self.profiles).mean(axis=-1)

    def _score_corpus(self, totals: Doubles) -> Doubles:
        parts = zip(self.kinds, self.shares, self.metrics, np.split(totals, self.boundaries, axis=-1), strict=True)
        return np.sum(
            [share * (kind.offset + kind.factor * metric.score(own)) for kind, share, metric, own in parts], 0
        )
