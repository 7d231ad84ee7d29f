"""Reordering: each lattice becomes the lattice of its likely word orders."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Annotated

import numpy as np
from annotated_types import Gt

from fstmt.cascade.batch import END, UNORDERED, Attribute, Batch
from fstmt.cascade.contracts import SourceStage
from fstmt.cascade.corpus import Corpus
from fstmt.cascade.model import Feature, Model, Position
from fstmt.cascade.source import compute_source_context, encode_graph, list_factor_values
from fstmt.core.arrays import Ints, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.invariants import check_indices, check_lengths
from fstmt.core.stage_graph import Stage
from fstmt.core.vocab import FIRST_WORD, UNKNOWN, Vocab
from fstmt.fst.arc_context import Context, WordFeatures, compute_context
from fstmt.fst.graph import Graph
from fstmt.reorder.dependency_trees import TreeReorderer, reorder_by_trees
from fstmt.reorder.reorderer import REORDERING_WEIGHTS, Reorderer, ReorderSettings

_MEANINGS = {
    "order": "unusual word order",
    "distortion": "how far words were moved",
    "monotone": "keeping these words in order",
    "swap": "swapping these words",
    "forward": "jumping ahead at these words",
    "backward": "jumping back at these words",
}
_FEATURES = {name: Feature(weight, _MEANINGS[name]) for name, weight in REORDERING_WEIGHTS.items()}
_TREE_BEAM = 4.0
_MAX_DRAWN_WORDS = 1_600_000  # a sentence's words times the orders that the BTG parser draws


class _OrderStage(SourceStage):
    position = Position.ORDER
    is_optional_in_export = True
    features = _FEATURES

    def _with_orders(self, batch: Batch, model: Model, orders: Graph, origin: Longs) -> Batch:
        """The batch with a graph of orders, whose labels are the decoder's."""
        graph, weights = orders._replace(label=batch.lattices.graph.label[origin]), self.get_weights(model)
        ordered = batch.rewrite(replace(batch.lattices, graph=graph, weights=batch.lattices.weights | weights), origin)
        return replace(ordered, attributes={**ordered.attributes, UNORDERED: Attribute(batch, origin)})


@dataclass(frozen=True)
class Tagging:
    """The factor that reordering sees in the place of word classes."""

    factor: str
    tags: Vocab
    usual: Ints  # for each source word

    def compute_context(self, graph: Graph, batch: Batch, features: WordFeatures) -> Context:
        """The context with tags for classes. A word that comes without one has its usual tag."""
        words = np.where(graph.label < 0, UNKNOWN, graph.label)
        tags = self.usual[words]
        for arc, tag in list_factor_values(batch, self.factor):
            tags[arc] = self.tags.ids.get(tag, tags[arc])
        labels, tagged = _number_tagged_words(words, tags, features)
        return compute_context(graph._replace(label=labels), batch.lattices.costs(), tagged)


@dataclass(frozen=True)
class Reordering(_OrderStage):
    """Orders from a model that was trained on the corpus's word links, or from a plain constraint."""

    reorderer: Reorderer
    word_features: WordFeatures
    tagging: Tagging | None = None

    @property
    def widens_search(self) -> bool:
        return self.reorderer.parser is not None

    def check_fit(self, model: Model) -> None:
        check_lengths(len(model.source_vocab), word_features=self.word_features.word)
        check_indices(len(self.reorderer.orientations), word_features=self.word_features.word)
        if self.tagging:
            check_lengths(len(model.source_vocab), tagging=self.tagging.usual)
            check_indices(len(self.tagging.tags), tagging=self.tagging.usual)

    def apply(self, batch: Batch, model: Model) -> Batch:
        graph, context = compute_source_context(model, batch, self.word_features)
        if self.tagging:
            context = self.tagging.compute_context(graph, batch, self.word_features)
        is_text = batch.is_text and not batch.has_rivals
        if is_text and self.reorderer.parser:
            _check_lengths(batch, graph, _MAX_DRAWN_WORDS // self.reorderer.parser.draws)
        return self._with_orders(batch, model, *self.reorderer.reorder(graph, context, is_text))


@dataclass(frozen=True)
class TreeReordering(_OrderStage):
    """Orders that keep each subtree of the source's dependency tree together. Only the feature "order" is used."""

    orders: TreeReorderer
    beam: Annotated[float, Gt(0)]

    def apply(self, batch: Batch, model: Model) -> Batch:
        sentences = batch.lattices.factors or [{"word": []}] * len(batch.lines)
        graph, origin = reorder_by_trees(encode_graph(model, batch), sentences, self.orders, self.beam)
        features = np.pad(graph.features, ((0, 0), (0, len(REORDERING_WEIGHTS) - 1)))
        return self._with_orders(batch, model, graph._replace(features=features), origin)


def _check_lengths(batch: Batch, graph: Graph, limit: int) -> None:
    """Refuse a sentence of more than `limit` words."""
    for index in np.flatnonzero(np.diff(graph.first_state) > limit).tolist():
        if batch.take([index]).attributes[END].to_array(0).max() > limit:
            raise FstmtError(
                f'the sentence that begins "{batch.lines[index]:.40}" has more than the {limit:,} words '
                "that this model can reorder; break it into shorter lines"
            )


def plan_reordering(
    corpus: Corpus, order: Stage, features: Stage, settings: ReorderSettings, factor: str = ""
) -> Stage:
    """The stage whose result is a Reordering. `order` gives the source positions in the order of their translation."""
    if corpus.factors is None or factor not in corpus.factors.source:
        reorderer = Stage.cached("Learning word order", Reorderer.train, corpus.source, order, features, settings)
        return Stage.quick(Reordering, reorderer, features)
    (vocab, usual), sentences = corpus.factors.source[factor], corpus.factors.sentences
    tags = usual[corpus.source.values]
    has_tags = np.repeat([factor in each for each in sentences], corpus.source.lengths)
    tags[has_tags] = vocab.lookup(chain.from_iterable(each.get(factor, ()) for each in sentences))
    text = corpus.source._replace(values=np.arange(FIRST_WORD, FIRST_WORD + len(tags), dtype=np.int32))
    tagged = Stage.quick(lambda found: _number_tagged_words(corpus.source.values, tags, found)[1], features)
    reorderer = Stage.cached("Learning word order", Reorderer.train, text, order, tagged, settings)
    return Stage.quick(Reordering, reorderer, features, Tagging(factor, vocab, usual))


def train_tree_reordering(corpus: Corpus, order: Longs, settings: ReorderSettings) -> TreeReordering:
    """The corpus's source must have dependency heads."""
    assert corpus.factors
    return TreeReordering(TreeReorderer.train(corpus.factors.sentences, order), settings.beam or _TREE_BEAM)


def _number_tagged_words(words: Ints, tags: Ints, features: WordFeatures) -> tuple[Ints, WordFeatures]:
    """An id of its own for each word of a text, and features that give it its tag for a class."""
    reserved = np.arange(FIRST_WORD, dtype=np.int32)
    ids = np.arange(FIRST_WORD, FIRST_WORD + len(words), dtype=np.int32)
    return ids, WordFeatures(features.word[np.append(reserved, words)], np.append(reserved, tags))
