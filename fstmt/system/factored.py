"""What a model does with the factors of its input: tags and trees for word order, and lemmas for unknown words."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import numpy as np
from annotated_types import Ge

from fstmt.core.arrays import Floats, Ints, Longs
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD, UNKNOWN, Vocab
from fstmt.fst.arc_context import Context, WordFeatures, compute_context
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.reorder.dependency_trees import TreeReorderer, reorder_by_trees
from fstmt.reorder.reorderer import REORDERING_WEIGHTS
from fstmt.system.unknown.guesser import FORM, Reading

_FORMS = 3  # to read in the place of an unknown word


@dataclass(frozen=True)
class FactorSettings:
    reorder_by: str = ""  # the source factor that the reordering model sees in the place of word classes
    tree: bool = False  # whether the source's dependency tree gives the orders, in the place of `reorder.method`
    generate_up_to: Annotated[int, Ge(0)] = 0  # source words seen this often or less gain their lemma's translations


@dataclass(frozen=True)
class Tagging:
    factor: str
    tags: Vocab
    usual: Ints  # for each source word

    def context(self, graph: Graph, costs: Floats, tokens: LatticeBatch, features: WordFeatures) -> Context:
        """The context with tags for classes. A word that comes without one has its usual tag."""
        words = np.where(graph.label < 0, UNKNOWN, graph.label)
        tags = self.usual[words]
        for arc, tag in _given_values(tokens, self.factor):
            tags[arc] = self.tags.ids.get(tag, tags[arc])
        labels, tagged = as_tagged(words, tags, features)
        return compute_context(graph._replace(label=labels), costs, tagged)


def as_tagged(words: Ints, tags: Ints, features: WordFeatures) -> tuple[Ints, WordFeatures]:
    """An id of its own for each word of a text, and features that give it its tag for a class."""
    reserved = np.arange(FIRST_WORD, dtype=np.int32)
    ids = np.arange(FIRST_WORD, FIRST_WORD + len(words), dtype=np.int32)
    return ids, WordFeatures(features.word[np.append(reserved, words)], np.append(reserved, tags))


def _given_values(tokens: LatticeBatch, name: str) -> Iterator[tuple[int, str]]:
    """Arcs with their values. Grammars and alternatives change the arcs, so a word's uses are matched up in turn."""
    spellings, labels = tokens.vocab.spellings, tokens.graph.label.tolist()
    for factors, (start, end) in zip(tokens.factors, pairwise(tokens.graph.arc_offsets.tolist()), strict=False):
        values = defaultdict(list)
        for word, value in zip(factors["word"][::-1], factors.get(name, [])[::-1], strict=False):
            values[word].append(value)
        for arc in range(start, end):
            if waiting := values.get(spellings[labels[arc]]):
                yield arc, waiting.pop()


@dataclass(frozen=True)
class Lemmas:
    vocab: Vocab
    forms: Ragged  # each lemma's source words, commonest first

    def readings(self, tokens: LatticeBatch, unknown: set[str], words: Vocab) -> Iterator[tuple[int, list[Reading]]]:
        """The arcs of unknown words, each with the known forms of its lemma."""
        for arc, lemma in _given_values(tokens, "lemma") if unknown else ():
            if tokens.vocab.spellings[tokens.graph.label[arc]] in unknown and lemma in self.vocab:
                forms = self.forms.row(self.vocab.ids[lemma])[:_FORMS].tolist()
                if forms:
                    yield arc, [Reading((words.spellings[form],), FORM, 0, 0.0) for form in forms]


@dataclass(frozen=True)
class Trees:
    orders: TreeReorderer
    beam: float

    def reorder(self, graph: Graph, tokens: LatticeBatch) -> tuple[Graph, Longs]:
        """Like `Reorderer.reorder`. Of its features, trees give only the first."""
        graph, origin = reorder_by_trees(graph, tokens.factors or [{"word": []}] * graph.size, self.orders, self.beam)
        return graph._replace(features=np.pad(graph.features, ((0, 0), (0, len(REORDERING_WEIGHTS) - 1)))), origin
