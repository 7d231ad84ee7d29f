"""chrF (Popović, 2015) on word ids, equal to sacrebleu's default."""

from collections.abc import Sequence

import numpy as np

from fstmt.core.arrays import Doubles, Ints
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.metrics.metric import given_references, ratio
from fstmt.metrics.ngrams import ReferenceNgrams, ngram_totals

ORDER = 6
_RECALL_WEIGHT = 2**2


class Chrf:
    """The chrF metric: the F2 score of character n-grams.

    Its statistics, for each n-gram length, are the matches, the hypothesis's n-grams and the best reference's n-grams.
    """

    def __init__(self, references: Sequence[Ragged], vocab: Vocab) -> None:
        self.vocab = vocab
        spelled = list(map(self._to_characters, references))
        self.given = given_references(spelled)
        self.references = [(ReferenceNgrams.of([text], ORDER), ngram_totals(text.lengths, ORDER)) for text in spelled]

    def _to_characters(self, sentences: Ragged) -> Ragged:
        """Rows of word ids as rows of code points, without white space."""
        used, words = np.unique(sentences.values, return_inverse=True)
        spellings = [list(map(ord, "".join(self.vocab.spellings[word].split()))) for word in used.tolist()]
        characters = Ragged.from_rows(spellings).take(words)
        return Ragged(characters.offsets[sentences.offsets], characters.values)

    def statistics(self, hypotheses: Ragged, sentences: Ints) -> Doubles:
        text = self._to_characters(hypotheses)
        found = ngram_totals(text.lengths, ORDER)
        choices = np.stack(
            [
                np.hstack([ngrams.matches(text, sentences), found * (wanted[sentences] > 0), wanted[sentences]])
                for ngrams, wanted in self.references
            ]
        )
        best = np.where(self.given[sentences].T, self.score(choices), -1).argmax(axis=0)
        return choices[best, np.arange(text.size)]

    @staticmethod
    def score(totals: Doubles) -> Doubles:
        matches, found, wanted = np.split(totals, 3, axis=-1)
        orders = np.maximum(((found > 0) & (wanted > 0)).sum(axis=-1), 1)
        precision, recall = ratio(matches, found).sum(axis=-1) / orders, ratio(matches, wanted).sum(axis=-1) / orders
        return 100 * ratio((1 + _RECALL_WEIGHT) * precision * recall, _RECALL_WEIGHT * precision + recall)
