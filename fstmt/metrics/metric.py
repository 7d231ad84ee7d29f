"""What a metric is: statistics that add up over sentences, and a final function of their totals."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from fstmt.core.arrays import Bools, Doubles, Ints, Longs
from fstmt.core.ragged import Ragged


class Metric(Protocol):
    """A metric is made from the references, so that it can prepare them once for any number of hypotheses."""

    def statistics(self, hypotheses: Ragged, sentences: Ints) -> Doubles:
        """A row for each hypothesis, where hypothesis i translates the sentence numbered `sentences[i]`."""

    def score(self, totals: Doubles) -> Doubles:
        """The score for summed statistics, which lie along the last axis and need not be whole numbers."""


def sentence_statistics(metric: Metric, hypotheses: Ragged) -> Doubles:
    """The statistics of one hypothesis for each sentence."""
    return metric.statistics(hypotheses, np.arange(hypotheses.size, dtype=np.int32))


def ratio(part: Doubles, whole: Doubles) -> Doubles:
    """`part / whole`, or zero where `whole` is not positive."""
    return np.where(whole > 0, part, 0) / np.where(whole > 0, whole, 1)


def reference_lengths(references: Sequence[Ragged]) -> Longs:
    """The references' lengths, with a row for each sentence and a column for each set of references."""
    return np.column_stack([reference.lengths for reference in references])


def given_references(references: Sequence[Ragged]) -> Bools:
    """Which references count, by sentence and set. A blank one is padding, unless the sentence has no other."""
    given = reference_lengths(references) > 0
    return given | ~given.any(axis=1, keepdims=True)


def mean_reference_lengths(references: Sequence[Ragged]) -> Doubles:
    """For each sentence, the mean length of the references that count."""
    return reference_lengths(references).sum(axis=1) / given_references(references).sum(axis=1)
