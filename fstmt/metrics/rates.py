"""Error rates, in percent. Each sentence is judged against the reference from which it has the fewest errors."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from fstmt.core.arrays import Array, Doubles, Ints, Longs
from fstmt.core.ragged import Ragged
from fstmt.metrics.metric import given_references, reference_lengths
from fstmt.metrics.ngrams import ReferenceNgrams


def error_rate(totals: Doubles) -> Doubles:
    """Errors as a percentage, from statistics that are the number of errors and the number of items."""
    return 100 * totals[..., 0] / np.maximum(totals[..., 1], 1)


class WordErrorRate:
    """WER: the word-level Levenshtein distance. Its statistics are the edits and the closest reference's length."""

    score = staticmethod(error_rate)

    def __init__(self, references: Sequence[Ragged]) -> None:
        self.references = references
        self.lengths, self.given = reference_lengths(references), given_references(references)

    def errors(self, hypotheses: Ragged, sentences: Ints, reference: Ragged) -> Array:
        """Each hypothesis's number of errors against one set of references."""
        wanted = map(reference.to_lists().__getitem__, sentences.tolist())
        return np.fromiter(map(Levenshtein.distance, hypotheses.to_lists(), wanted), np.int64)

    def closest(self, hypotheses: Ragged, sentences: Ints) -> tuple[Longs, Doubles]:
        """Each hypothesis's closest reference, and its errors. Ties go to the longer, wherever it is listed."""
        errors = np.column_stack([self.errors(hypotheses, sentences, reference) for reference in self.references])
        errors = np.where(self.given[sentences], errors, np.inf)
        fewest = errors.min(axis=1)
        return np.where(errors == fewest[:, None], self.lengths[sentences], -1).argmax(axis=1), fewest

    def statistics(self, hypotheses: Ragged, sentences: Ints) -> Doubles:
        closest, errors = self.closest(hypotheses, sentences)
        return np.column_stack([errors, self.lengths[sentences, closest]])


class PositionIndependentErrorRate(WordErrorRate):
    """The edits that are needed if words may be put in any order (Tillmann et al., 1997)."""

    def errors(self, hypotheses: Ragged, sentences: Ints, reference: Ragged) -> Array:
        matches = ReferenceNgrams.of([reference], 1).matches(hypotheses, sentences)[:, 0]
        return np.maximum(hypotheses.lengths, reference.lengths[sentences]) - matches


class SentenceErrorRate(WordErrorRate):
    """SER: the share of hypotheses that equal no reference. Its statistics are 0 or 1 for an error, and 1."""

    def statistics(self, hypotheses: Ragged, sentences: Ints) -> Doubles:
        return np.column_stack([self.closest(hypotheses, sentences)[1] > 0, np.ones(hypotheses.size)])


class Accuracy(SentenceErrorRate):
    """The share of hypotheses that equal a reference. With a word on each line, this is word accuracy."""

    @staticmethod
    def score(totals: Doubles) -> Doubles:
        return 100 - error_rate(totals)
