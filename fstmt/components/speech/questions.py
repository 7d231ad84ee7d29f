"""Telling a spoken question by how it begins, which an n-gram model has forgotten by the sentence's end."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from fstmt.core.arrays import Ints
from fstmt.core.ragged import Ragged, take_spans
from fstmt.core.vocab import Vocab
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.paths import best_paths, path_labels

_PRIOR_SENTENCES = 2.0  # how many sentences the shorter beginning's share counts for


@dataclass(frozen=True)
class Questions:
    """The source's question mark, and the beginnings that call for it."""

    mark: str
    beginnings: dict[str, bool]  # first words that mostly begin questions, and pairs that say otherwise than theirs

    @staticmethod
    def learn(sentences: Ragged, last_tokens: Ints, vocab: Vocab) -> "Questions | None":
        """Learn from sentences without their marks, and the token that ended each. None if no beginning tells."""
        mark = min((each for each in "?？؟" if each in vocab), key=vocab.ids.__getitem__, default=None)
        if mark is None:
            return None
        seen, asked = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
        for words, last in zip(_list_beginnings(sentences, vocab), last_tokens.tolist(), strict=True):
            keys = {tuple(words[:1]), tuple(words)}
            seen.update(keys)
            asked.update(keys if last == vocab.ids[mark] else ())

        def estimate_share(key: tuple[str, ...]) -> float:
            prior = estimate_share(key[:1]) if len(key) > 1 else 0.0
            return (asked[key] + _PRIOR_SENTENCES * prior) / (seen[key] + _PRIOR_SENTENCES)

        asks = {key: estimate_share(key) > 0.5 for key in sorted(seen) if key and asked[key[:1]]}
        telling = {" ".join(key): each for key, each in asks.items() if each != (len(key) > 1 and asks[key[:1]])}
        return Questions(mark, telling) if telling else None

    def find(self, lattices: LatticeBatch) -> list[bool]:
        """Whether each lattice's best path begins as a question does."""
        graph = lattices.graph
        beginnings = _list_beginnings(path_labels(graph, best_paths(graph, lattices.costs())), lattices.vocab)
        known = self.beginnings
        return [known.get(" ".join(words), known.get("".join(words[:1]), False)) for words in beginnings]


def _list_beginnings(sentences: Ragged, vocab: Vocab) -> list[list[str]]:
    starts = sentences.offsets[:-1]
    return vocab.decode(take_spans(sentences.values, starts, starts + np.minimum(sentences.lengths, 2)))
