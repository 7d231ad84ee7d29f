"""The metrics that work on word ids, applied to lines of text."""

from collections.abc import Callable, Sequence

import numpy as np

from fstmt.core.arrays import Doubles
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.metrics.breakdown import Errors, classify_errors
from fstmt.metrics.metric import Metric, sentence_statistics
from fstmt.metrics.nist import Nist
from fstmt.metrics.rates import Accuracy, PositionIndependentErrorRate, SentenceErrorRate, WordErrorRate

_METRICS: dict[str, Callable[[Sequence[Ragged]], Metric]] = {
    "nist": Nist,
    "wer": WordErrorRate,
    "per": PositionIndependentErrorRate,
    "ser": SentenceErrorRate,
    "accuracy": Accuracy,
}


class WordScores:
    ERROR_KINDS = Errors._fields

    def __init__(self, references: Sequence[Sequence[str]], split: Callable[[str], list[str]]) -> None:
        self.vocab, self.split = Vocab(), split
        self.references = list(map(self._encode, references))

    def _encode(self, lines: Sequence[str]) -> Ragged:
        return Ragged.from_rows([list(map(self.vocab.add, self.split(line))) for line in lines])

    def metric(self, name: str) -> Metric:
        return _METRICS[name](self.references)

    def statistics(self, metric: Metric, lines: Sequence[str]) -> Doubles:
        return sentence_statistics(metric, self._encode(lines))

    def error_table(self, lines: Sequence[str]) -> Doubles:
        """For each line, its errors of each kind and then the length of its closest reference."""
        hypotheses = self._encode(lines)
        closest, _ = WordErrorRate(self.references).closest(hypotheses, np.arange(len(lines), dtype=np.int32))
        chosen = Ragged.concatenate(self.references).take(closest * len(lines) + np.arange(len(lines)))
        errors = list(map(classify_errors, self.vocab.decode(hypotheses), self.vocab.decode(chosen)))
        return np.column_stack([np.array(errors, np.float64), chosen.lengths])
