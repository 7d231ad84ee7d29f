"""Finding known words to read in the place of an unknown one: its parts, its other forms, or its right spelling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Le

from fstmt.core.arrays import Ints
from fstmt.core.vocab import FIRST_WORD, Vocab

# Each feature's weight before tuning. The first four count the arcs of each kind.
UNKNOWN_WEIGHTS = {
    "unknown-kept": 4.0,
    "unknown-parts": 0.0,
    "unknown-form": 1.5,
    "unknown-spelling": 0.5,
    "unknown-edits": 0.7,
    "unknown-rarity": 0.05,
    "unknown-transliteration": 0.5,
}
KEPT, PARTS, FORM, SPELLING, EDITS, RARITY, TRANSLITERATION = range(len(UNKNOWN_WEIGHTS))

LONGEST_WORD = 60
SHORTEST_PART = 3
SHORTEST_STEM = 4
LONGEST_ENDING = 3
_TWO_EDITS_FROM = 8  # letters


@dataclass(frozen=True)
class UnknownSettings:
    """The `unknown` section of a recipe: which kinds of guess to make."""

    compounds: bool = True
    forms: bool = True
    spelling: bool = False
    transliteration: bool = True
    capitalised: bool = False  # whether to split, back off and correct words with capitals, which may be names
    alternatives: Annotated[int, Ge(1), Le(50)] = 3  # of each kind


class Reading(NamedTuple):
    """Known words to read in the place of an unknown one."""

    words: tuple[str, ...]
    kind: int  # PARTS, FORM or SPELLING
    edits: int  # letters dropped or changed
    rarity: float  # the sum of its words' rarities


@dataclass(frozen=True)
class Lexicon:
    """The source words' counts, and the endings and compound joints that were learned from them."""

    settings: UnknownSettings
    counts: Ints  # of each source word; 0 if it has no translation of its own
    endings: list[str]  # those that often tell two known words apart, commonest first
    joints: list[str]  # what often stands between the parts of a known compound


class Guesser:
    """Finds readings of unknown words among the known ones."""

    def __init__(self, lexicon: Lexicon, vocab: Vocab) -> None:
        self.lexicon, self.vocab, self.most = lexicon, vocab, lexicon.settings.alternatives
        self.counts: list[int] = lexicon.counts.tolist()
        self.commonest = max(self.counts) + 1

    def _get_count(self, word: str) -> int:
        return self.counts[self.vocab.ids.get(word, 0)]

    def _get_rarity(self, word: str) -> float:
        """How much rarer a known word is than the commonest one, in nats."""
        return log(self.commonest / self._get_count(word))

    def find_readings(self, words: Sequence[str]) -> list[list[Reading]]:
        """For each word, the best few readings of each kind that the settings allow."""
        settings = self.lexicon.settings
        found = self._find_respellings(words) if settings.spelling else [[] for _ in words]
        for word, readings in zip(words, found, strict=True):
            readings += self._keep_best(self._find_splits(word)) if settings.compounds else []
            readings += self._keep_best(self._find_forms(word)) if settings.forms else []
        return found

    def _keep_best(self, readings: Iterator[Reading]) -> list[Reading]:
        """The few readings with the fewest words, and then the fewest edits and the commonest words."""
        ranked = list(readings)
        if len(ranked) > 1:
            ranked.sort(key=lambda reading: (len(reading.words), 2 * reading.edits + reading.rarity))
        return ranked[: self.most]

    def _match_case(self, word: str) -> str | None:
        """The word, or its commoner form with or without a capital, if that is known."""
        if self.lexicon.settings.capitalised:
            word = max(word.lower(), word.capitalize(), key=self._get_count)
        return word if self._get_count(word) else None

    def _find_forms(self, word: str) -> Iterator[Reading]:
        """Known words with the same stem and another ending, and the word itself if it is known with a capital."""
        if word.islower() and self._get_count(capitalised := word.capitalize()):
            yield Reading((capitalised,), FORM, 0, self._get_rarity(capitalised))
        endings, ids = self.lexicon.endings, self.vocab.ids
        for stem_length in range(max(SHORTEST_STEM, len(word) - LONGEST_ENDING), len(word) + 1):
            if word[stem_length:] in endings:
                stem = word[:stem_length]
                guesses = map(stem.__add__, endings)
                for guess in filter(ids.__contains__, guesses) if stem.islower() else guesses:
                    if form := self._match_case(guess):
                        yield Reading((form,), FORM, len(word) + len(guess) - 2 * stem_length, self._get_rarity(form))

    def _find_splits(self, word: str, parts: int = 3) -> Iterator[Reading]:
        """Ways to read the word as two or more known ones (Koehn and Knight 2003)."""
        ids, any_case = self.vocab.ids, self.lexicon.settings.capitalised
        for cut in range(SHORTEST_PART, len(word) - SHORTEST_PART + 1):
            if (any_case or word[:cut] in ids) and (head := self._match_case(word[:cut])):
                for joint in self.lexicon.joints:
                    if word.startswith(joint, cut) and len(rest := word[cut + len(joint) :]) >= SHORTEST_PART:
                        for tail in self._find_tail(rest, parts - 1):
                            edits = len(joint.strip("-")) + tail.edits
                            yield Reading((head, *tail.words), PARTS, edits, self._get_rarity(head) + tail.rarity)

    def _find_tail(self, rest: str, parts: int) -> list[Reading]:
        """At most one reading of a compound's remainder: a known word, a form of one, or up to `parts` words."""
        if tail := self._match_case(rest):
            return [Reading((tail,), PARTS, 0, self._get_rarity(tail))]
        forms = self._keep_best(self._find_forms(rest))[:1] if self.lexicon.settings.forms else []
        return forms or (self._keep_best(self._find_splits(rest, parts))[:1] if parts > 1 else [])

    def _find_respellings(self, words: Sequence[str]) -> list[list[Reading]]:
        """Known words within one edit, or two for a long word. A transposition is one edit (OSA distance)."""
        from rapidfuzz.distance import OSA
        from rapidfuzz.process import cdist

        known, found = self.vocab.words, []
        for start in range(0, len(words), 256):
            some = words[start : start + 256]
            distances = cdist(some, known, scorer=OSA.distance, score_cutoff=2, dtype=np.int8)
            for word, row in zip(some, distances, strict=True):
                near = np.flatnonzero(row <= 1 + (len(word) >= _TWO_EDITS_FROM)).tolist()
                usable = [index for index in near if self.counts[FIRST_WORD + index] and known[index][0].isalpha()]
                readings = (Reading((known[i],), SPELLING, int(row[i]), self._get_rarity(known[i])) for i in usable)
                found.append(self._keep_best(readings))
        return found
