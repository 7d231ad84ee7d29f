"""METEOR and ROUGE. Each scores a sentence against its best reference, and a text by the mean over its sentences."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
from rapidfuzz.distance import LCSseq

from fstmt.core.arrays import Doubles, Ints
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.metrics.rates import error_rate

MAX_SKIP = 4  # words between the two of a skip-bigram, as in ROUGE-S4
_RECALL_WEIGHT, _PENALTY_POWER, _MAX_PENALTY = 0.9, 3, 0.5  # METEOR's alpha, beta and gamma


class SentenceMean:
    """A metric whose statistics are a sentence's score, from 0 to 1, and 1."""

    score = staticmethod(error_rate)

    def __init__(self, compare: Callable[[list[str], list[str]], float], vocab: Vocab, references: Sequence[Ragged]):
        self.compare, self.vocab, self.references = compare, vocab, list(map(vocab.decode, references))

    def statistics(self, hypotheses: Ragged, sentences: Ints) -> Doubles:
        pairs = zip(self.vocab.decode(hypotheses), sentences.tolist(), strict=True)
        scores = [max(self.compare(words, each[sentence]) for each in self.references) for words, sentence in pairs]
        return np.column_stack([scores, np.ones(len(scores))])


def score_rouge_l(hypothesis: list[str], reference: list[str]) -> float:
    """The F1 of the longest common subsequence (Lin and Och 2004)."""
    return 2 * LCSseq.similarity(hypothesis, reference) / max(len(hypothesis) + len(reference), 1)


def score_rouge_s(hypothesis: list[str], reference: list[str]) -> float:
    """The F1 of skip-bigrams (Lin and Och 2004)."""
    found, wanted = (
        Counter(pair for skip in range(MAX_SKIP + 1) for pair in zip(words, words[skip + 1 :], strict=False))
        for words in (hypothesis, reference)
    )
    return 2 * (found & wanted).total() / max(found.total() + wanted.total(), 1)


class Meteor:
    """METEOR (Lavie and Agarwal 2007) with NLTK's greedy alignment, a Snowball stemmer, and groups of synonyms."""

    def __init__(self, language: str = "english", groups: Sequence[Sequence[str]] = ()) -> None:
        import snowballstemmer

        if language not in (languages := ["none", *snowballstemmer.algorithms()]):
            raise FstmtError(f"there is no stemmer for {language!r}; choose from {', '.join(languages)}")
        self.stem = cache(str if language == "none" else snowballstemmer.stemmer(language).stemWord)
        self.synonyms, self.signature = defaultdict[str, set[str]](set), f"|stem:{language}|synonyms:{len(groups)}"
        for stems in ({self.stem(word.lower()) for word in group} for group in groups):
            for stem in stems:
                self.synonyms[stem] |= stems

    def compare(self, found: list[str], wanted: list[str]) -> float:
        links: dict[int, int] = {}
        _link_from_the_end(links, found, wanted, lambda word: [word])
        found, wanted = list(map(self.stem, found)), list(map(self.stem, wanted))
        _link_from_the_end(links, found, wanted, lambda stem: [stem])
        _link_from_the_end(links, found, wanted, lambda stem: self.synonyms.get(stem, ()))
        if not links:
            return 0.0
        chunks = sum(links.get(place - 1) != other - 1 for place, other in links.items())
        mean = len(links) / (_RECALL_WEIGHT * len(wanted) + (1 - _RECALL_WEIGHT) * len(found))
        return mean * (1 - _MAX_PENALTY * (chunks / len(links)) ** _PENALTY_POWER)


def _link_from_the_end(
    links: dict[int, int], found: list[str], wanted: list[str], matches: Callable[[str], Iterable[str]]
) -> None:
    """Link each free word of the hypothesis, from its last, to the last free word of the reference that it matches."""
    free = defaultdict[str, list[int]](list)
    for other in sorted(set(range(len(wanted))).difference(links.values())):
        free[wanted[other]].append(other)
    for place in reversed(range(len(found))):
        if place not in links and (open_places := [free[word] for word in matches(found[place]) if free.get(word)]):
            links[place] = max(open_places, key=lambda places: places[-1]).pop()
