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


def choose_metric(bleu: float, is_raw_text: bool) -> Shares:
    """The mean of metrics that suits a dev set on which the untuned system has this BLEU.

    chrF gives credit for the right stem in the wrong form, but by itself it rewards padding, so BLEU keeps a share.
    """
    if bleu < _SPARSE_BLEU:
        return {"bleu": 1, "chrf": 1}
    return {"bleu": 1, "chrf": 2} if is_raw_text else {"bleu": 1}


class Goal:
    """A metric whose statistics are those of its parts, side by side."""

    def __init__(self, shares: Mapping[MetricName, float], references: Sequence[Ragged], vocab: Vocab) -> None:
        self.kinds = [_KINDS[name] for name in shares]
        self.shares = [share / sum(shares.values()) for share in shares.values()]
        self.metrics = [kind.make(references, vocab) for kind in self.kinds]
        widths = [sentence_statistics(metric, Ragged.from_rows([])).shape[1] for metric in self.metrics]
        self.boundaries = np.cumsum(widths)[:-1]

    def statistics(self, hypotheses: Ragged, sentences: Ints) -> Doubles:
        return np.hstack([metric.statistics(hypotheses, sentences) for metric in self.metrics])

    def score(self, totals: Doubles) -> Doubles:
        parts = zip(self.kinds, self.shares, self.metrics, np.split(totals, self.boundaries, axis=-1), strict=True)
        return np.sum(
            [share * (kind.offset + kind.factor * metric.score(own)) for kind, share, metric, own in parts], 0
        )
