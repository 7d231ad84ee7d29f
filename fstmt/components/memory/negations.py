"""Keeping a repair from adding, losing or doubling a negation."""

from itertools import chain, product

import numpy as np

from fstmt.cascade.model import Model
from fstmt.cascade.quality.word_statistics import compute_word_statistics
from fstmt.components.memory.alignment import TokenisedPair
from fstmt.text.apostrophes import straighten
from fstmt.text.negation import choose_negations

_LEAST_NEGATED_SHARE = 0.3


class Negations:
    """A negation is too often far from its word, or inside another, to be added or taken out safely."""

    def __init__(self, model: Model) -> None:
        vocabs = model.source_vocab, model.target_vocab
        self._in_source, self._in_target = (
            choose_negations(*side) or (lambda text: []) for side in zip(model.languages, vocabs, strict=True)
        )
        shares = model.derive_from_table(compute_word_statistics).negated_share
        # Words such as "failed", which are often translated with a negation.
        self._negative = {vocabs[0].spellings[word] for word in np.flatnonzero(shares >= _LEAST_NEGATED_SHARE).tolist()}

    def agree(self, line: str, tokens: list[str], texts: tuple[str, str], pair: TokenisedPair) -> bool:
        """Whether a new sentence has the negations of a stored pair."""
        own, changed = self._in_source(line), {*tokens} ^ {*pair.source}
        if len(own) != len(self._in_source(texts[0])) or not self._negative.isdisjoint(changed):
            return False
        is_negative = bool(own) or not self._negative.isdisjoint(tokens)
        return is_negative or not any(map(str.isalpha, changed)) or not self._in_target(texts[1])

    def link(self, texts: tuple[str, str], pair: TokenisedPair) -> list[int]:
        """Links i0, j0, i1, j1, ... between a stored pair's negations, so that a repair keeps or redoes both sides."""
        sources = _locate(self._in_source(texts[0]), pair.source)
        targets = _locate(self._in_target(texts[1]), pair.target) if sources else []
        links = zip(sources, targets, strict=True) if len(sources) == len(targets) else product(sources, targets)
        return list(chain.from_iterable(links))


def _locate(negations: list[str], tokens: list[str]) -> list[int]:
    """The positions of the tokens that are these negations, or their clitics, as in `don 't` and `n' est`."""
    words = set(map(straighten, negations))
    forms = words | {f"{word}'" for word in words} | {word[word.index("'") :] for word in words if "'" in word}
    return [position for position, token in enumerate(tokens) if token.lower() in forms] if forms else []
