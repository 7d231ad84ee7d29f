"""Cutting words into morphs, with a lexicon that Morfessor Baseline learns (Creutz and Lagus 2002)."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from math import inf, log

from fstmt.text.memo import memoise

JOIN = "\x0b"  # ends a morph that its word goes on after; it is white space, so no token of a text holds it
_LONGEST_WORD = 60
_WHOLE_FROM = 10  # a word seen this often can be translated as it is
_EPOCHS = 3


@dataclass(frozen=True)
class Morphs:
    """A morph lexicon: each morph's negative log probability, and the frequent words that stay whole."""

    costs: dict[str, float]
    whole: list[str]
    join: str  # JOIN, or nothing on the source side, where a morph shares what is known of the same word

    @staticmethod
    def learn(frequencies: Mapping[str, int], join: str) -> "Morphs":
        import morfessor

        counts = {word: count for word, count in frequencies.items() if _is_divisible(word)}
        model = morfessor.BaselineModel()
        model.load_data((1, word) for word in counts)
        # Morfessor shuffles with the global generator, and draws its progress unless told not to.
        morfessor.utils.show_progress_bar, state = False, random.getstate()
        random.seed(0)
        try:
            if counts:
                model.train_batch(max_epochs=_EPOCHS)
        finally:
            random.setstate(state)
        morphs = dict(model.get_constructions())
        total = sum(morphs.values())
        costs = {morph: log(total / count) for morph, count in morphs.items()}
        return Morphs(costs, [word for word, count in counts.items() if count >= _WHOLE_FROM], join)

    def split(self, tokens: Sequence[str]) -> list[str]:
        return list(chain.from_iterable(map(self.split_word, tokens)))

    @cached_property
    def split_word(self) -> Callable[[str], tuple[str, ...]]:
        whole = frozenset(self.whole)
        return memoise(lambda word: (word,) if word in whole else self._segment_word(word))

    def _segment_word(self, word: str) -> tuple[str, ...]:
        """Find the likeliest morphs that spell the word (Viterbi), or else return the word itself."""
        if not _is_divisible(word):
            return (word,)
        best: list[tuple[float, tuple[str, ...]]] = [(0.0, ())]
        for end in range(1, len(word) + 1):
            pieces = (word[start:end] for start in range(end))
            ways = zip(best, pieces, strict=True)
            best.append(min((cost + self.costs.get(piece, inf), (*morphs, piece)) for (cost, morphs), piece in ways))
        cost, morphs = best[-1]
        # What falls into single letters is a name or a foreign word, which must stay whole to be copied.
        if cost == inf or (word not in self.costs and 2 * len(morphs) > len(word)):
            return (word,)
        return (*(morph + self.join for morph in morphs[:-1]), morphs[-1])


def join_morphs(morphs: Sequence[str]) -> list[str]:
    """Join target morphs into words."""
    text = " ".join(morphs).replace(JOIN + " ", "").removesuffix(JOIN)
    return text.split(" ") if text else []


def _is_divisible(word: str) -> bool:
    return len(word) <= _LONGEST_WORD and word.isalpha()
