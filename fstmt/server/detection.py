"""Telling which of the models' languages a text is in, by naive Bayes over their vocabularies' letter trigrams."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import regex

from fstmt.server.answers import Detection

Profile = dict[str, float]  # the log odds of each trigram against one that the language lacks

_WORDS_READ, _CHARACTERS_READ = 3000, 500
_UNSEEN = 1e-6
_WORD = regex.compile(r"\p{Han}|[[\p{L}\p{M}]--\p{Han}]+", regex.V1)


def build_profile(words: Sequence[str]) -> Profile:
    """A vocabulary is in order of frequency but has no counts, so Zipf's law stands in for them."""
    weights = defaultdict[str, float](float)
    for rank, word in enumerate(words[:_WORDS_READ]):
        for trigram in _list_trigrams(word):
            weights[trigram] += 1 / (rank + 3)
    total = sum(weights.values())
    return {trigram: math.log1p(weight / total / _UNSEEN) for trigram, weight in weights.items()}


def detect_language(texts: Sequence[str], profiles: Mapping[str, Profile]) -> list[Detection]:
    """The languages, likeliest first.

    A confidence is the language's posterior, times the share of the text's trigrams that it has, in percent. So a text
    in none of the languages gets a low one.
    """
    trigrams = list(_list_trigrams(" ".join(text[:_CHARACTERS_READ] for text in texts)[:_CHARACTERS_READ]))
    seen = {code: [profile[each] for each in trigrams if each in profile] for code, profile in profiles.items()}
    scores = {code: sum(odds) / 3 for code, odds in seen.items()}  # each letter is in three trigrams
    likelihoods = {code: math.exp(score - max(scores.values())) for code, score in scores.items()}
    scale = 100 / sum(likelihoods.values()) / max(len(trigrams), 1)
    return [
        {"confidence": round(scale * likelihoods[code] * len(seen[code]), 1), "language": code}
        for code in sorted(scores, key=scores.__getitem__, reverse=True)
    ]


def _list_trigrams(text: str) -> Iterator[str]:
    for word in _WORD.findall(text.lower()):
        padded = f" {word} "
        yield from (padded[start : start + 3] for start in range(len(word)))
