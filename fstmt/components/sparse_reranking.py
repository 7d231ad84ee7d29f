"""Discriminative re-ranking of n-best lists, with a weight for each target word and bigram (Roark et al. 2004)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np
import regex

from fstmt.cascade.results import Result
from fstmt.components.sentence_rescoring import Rescorer
from fstmt.core.arrays import Array, Bools, Doubles, Longs
from fstmt.core.invariants import check_lengths
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.metrics.bleu import Bleu

_FOLDS, _MAX_STEPS, _RATE = 4, 40, 0.01
_LEAST_GAIN = 0.3  # in BLEU; the best of many steps may gain less by chance
# In the scripts that put no spaces between words, each character is a token.
_split_words = regex.compile(r"(?V1)[\w--[\p{Line_Break=ID}\p{Line_Break=SA}]]+|\S").findall


@dataclass(frozen=True)
class SparseReranker(Rescorer):
    """Adds the sum of a translation's sparse weights to its cost. It is learned after tuning, and stays out of that."""

    is_tuned = False
    names: Vocab
    costs: Doubles  # for each id of `names`

    def check_invariants(self) -> None:
        check_lengths(len(self.names), costs=self.costs)

    def score(self, sources: list[str | None], translations: list[str]) -> Sequence[float]:
        return _sum_costs(self.names.encode(list(map(_list_features, translations))), self.costs).tolist()


def learn_reranker(lists: list[list[Result]], references: list[list[str]]) -> tuple[SparseReranker, float, float]:
    """Raise the lists' expected BLEU by gradient ascent, for as many steps as cross-validation finds best.

    Also returns BLEU without the reranker, and with it on the lists that were held out.
    """
    texts, model_scores = zip(*((each.text, each.score or 0.0) for each in chain(*lists)), strict=True)
    owner = np.arange(len(lists), dtype=np.int32).repeat(list(map(len, lists)))
    sentences, best = [list(map(_split_words, lines)) for lines in [texts, *references]], np.unique(owner, True)[1]
    hypotheses, *wanted = map(Vocab.by_frequency(chain(*sentences)).encode, sentences)
    statistics, names = Bleu(wanted).statistics(hypotheses, owner), Vocab.by_frequency(map(_list_features, texts))
    features, totals = names.encode(list(map(_list_features, texts))), statistics[best].sum(0)
    gains = len(lists) * Bleu.score(totals + statistics - statistics[best[owner]])  # if only this list's choice changed
    rates = _RATE / np.sqrt(1 + np.bincount(features.values, 1 / np.bincount(owner)[owner[features.owners()]]))

    def ascend(is_seen: Bools) -> Iterator[tuple[Doubles, Longs]]:
        """The weights before each step, and the translation that they choose from each list."""
        weights = np.zeros(len(names))
        while True:
            costs = _sum_costs(features, weights) - model_scores
            yield weights, (chosen := np.lexsort((costs, owner))[best])
            shares = np.exp(costs[chosen][owner] - costs)
            shares /= np.bincount(owner, shares)[owner]
            slope = is_seen[owner] * shares * (gains - np.bincount(owner, shares * gains)[owner])
            weights = weights - rates * np.bincount(features.values, slope.repeat(features.lengths))

    fold, held_out = np.arange(len(lists)) * _FOLDS // len(lists), np.zeros((_MAX_STEPS, len(totals)))
    for each in range(_FOLDS):
        held_out += [statistics[chosen[fold == each]].sum(0) for _, chosen in islice(ascend(fold != each), _MAX_STEPS)]
    scores = Bleu.score(held_out)
    steps = int(scores.argmax()) if scores.max() > scores[0] + _LEAST_GAIN else 0
    return SparseReranker(names, next(islice(ascend(fold >= 0), steps, None))[0]), scores[0], scores[steps]


def _list_features(translation: str) -> list[str]:
    words = _split_words(translation.lower())
    return [*words, *map(" ".join, pairwise(["<s>", *words, "</s>"]))]


def _sum_costs(features: Ragged, costs: Doubles) -> Array:
    return np.bincount(features.owners(), costs[features.values], features.size)
