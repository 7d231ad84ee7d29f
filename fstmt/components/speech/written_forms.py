"""Offering the written forms of spoken words beside them: `t-shirt` for "t shirt", and `25` for "twenty five"."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from fstmt.components.speech.source_model import Neighbours
from fstmt.components.speech.spoken_numbers import NumberReader
from fstmt.core.vocab import Vocab
from fstmt.fst.lattice import LatticeBatch
from fstmt.grammar.spans import ArcPath, Span

# Costs on top of the language model's. Recognisers never write a hyphen, but they do know most closed compounds.
_HYPHEN_COST, _COMPOUND_COST, _DIGITS_COST = 1.0, 2.0, 1.0
_LM_SCALE = 0.7
_MAX_COST = 3.0  # a form that costs more is not offered
_MAX_PARTS, _MAX_NUMBER_WORDS = 4, 12
_MAX_PATHS = 64  # from one arc, as a dense lattice has exponentially many


class WrittenForms:
    """The words of a source vocabulary that may be spoken as several, and its language's numbers."""

    def __init__(self, vocab: Vocab) -> None:
        self.vocab = vocab
        self._forms: dict[str, list[str]] = {}  # by their spelling in lower case and without hyphens
        for word in vocab.words:
            if (plain := _squeeze(word)).isalpha():
                self._forms.setdefault(plain, []).append(word)
        self._beginnings = {plain[:end] for plain in self._forms for end in range(1, len(plain) + 1)}

    @cached_property
    def _numbers(self) -> NumberReader | None:
        return NumberReader.for_vocabulary(self.vocab)

    def find_spans(self, neighbours: Neighbours) -> list[Span]:
        """The likely written forms of paths through lattices without epsilons, each with its cost."""
        lattices, terms = neighbours.lattices, neighbours.source.pairs_in_terms
        spans = [*self._find_joined_words(lattices), *self._find_numbers(lattices)]
        if not spans:
            return []
        paths = [span.arcs for span in spans]
        spoken = [[lattices.vocab.spellings[label] for label in lattices.graph.label[list(path)]] for path in paths]
        written = [span.words for span in spans]
        changes = neighbours.score_phrases(paths, written) - neighbours.score_phrases(paths, spoken)
        in_terms = {word for pair in terms for word in pair}
        return [
            span._replace(cost=cost)
            for span, words, change in zip(spans, spoken, changes.tolist(), strict=True)
            if (cost := span.cost + _LM_SCALE * change) <= _MAX_COST and in_terms.isdisjoint(map(str.lower, words))
        ]

    def _find_joined_words(self, lattices: LatticeBatch) -> Iterator[Span]:
        plain = list(map(_squeeze, lattices.vocab.spellings))
        for path, parts in _list_paths(lattices, plain, lambda parts: "".join(parts) in self._beginnings, _MAX_PARTS):
            for form in self._forms.get("".join(parts), ()) if len(path) > 1 else ():
                yield Span(path, [form], _HYPHEN_COST if "-" in form else _COMPOUND_COST)

    def _find_numbers(self, lattices: LatticeBatch) -> Iterator[Span]:
        """Only whole numbers: the "twenty" of "twenty five" gets no digits of its own."""
        if not (reader := self._numbers):
            return
        words = lattices.vocab.spellings
        parts = set(filter(reader.is_part, lattices.vocab.words))
        paths = _list_paths(lattices, words, lambda spoken: spoken[-1] in parts, _MAX_NUMBER_WORDS)
        numbers = {path: number for path, spoken in paths if (number := reader.read(spoken))}
        inner = {path[start:end] for path in numbers for start, end in _list_inner_ranges(len(path))}
        yield from (Span(path, [number], _DIGITS_COST) for path, number in numbers.items() if path not in inner)


def _squeeze(word: str) -> str:
    return word.lower().replace("-", "")


def _list_inner_ranges(length: int) -> list[tuple[int, int]]:
    return [(start, end) for start in range(length) for end in range(start + 1, length + 1) if end - start < length]


def _list_paths(
    lattices: LatticeBatch, spellings: list[str], may_begin: Callable[[list[str]], bool], max_length: int
) -> Iterator[tuple[ArcPath, list[str]]]:
    """The paths, with their spellings, that `may_begin` accepts at every length."""
    graph = lattices.graph
    first_arc, next_state, label = graph.first_arc.tolist(), graph.next_state.tolist(), graph.label.tolist()
    is_first = np.array([may_begin([spelling]) for spelling in spellings])
    for first in np.flatnonzero(is_first[graph.label]).tolist():
        queue: list[tuple[ArcPath, list[str]]] = [((first,), [spellings[label[first]]])]
        for path, words in queue:
            yield path, words
            state = next_state[path[-1]]
            if len(path) < max_length and len(queue) < _MAX_PATHS:
                for arc in range(first_arc[state], first_arc[state + 1]):
                    if may_begin(longer := [*words, spellings[label[arc]]]):
                        queue.append(((*path, arc), longer))
