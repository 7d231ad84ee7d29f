"""Getting lattices of tokens ready for the decoder: the model's ids, copies of unknown words, and reordering."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, FIRST_WORD
from fstmt.fst.arc_context import compute_context
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.levels import compute_levels
from fstmt.models.units import UNIT_WEIGHTS
from fstmt.models.word_choice import CHOICES, compute_choice_costs
from fstmt.reorder.reorderer import REORDERING_WEIGHTS
from fstmt.search.network import Input
from fstmt.system.letters.windows import with_windows
from fstmt.system.model import Model


def literal(source: str, target_tokens: list[str]) -> str:
    """A word for an input lattice that brings its own translation. No token holds a tab, so none looks like this."""
    return source + "\t" + "\t".join(target_tokens)


class Source(NamedTuple):
    """A batch as the decoder reads it. It holds no costs, so that tuning can use it under any weights."""

    tokens: LatticeBatch  # as given; its features are named as in the model's weights
    graph: Graph
    origin: Longs  # for each arc of `graph`, its arc in `tokens`
    feature_names: list[str]
    level: Ints
    literals: Ragged
    new_words: list[str]  # target words in literals that the model lacks; their ids follow its vocabulary's
    choice_costs: Floats

    def all_feature_names(self, model: Model) -> list[str]:
        """The features of this batch's translations."""
        return [*self.feature_names, *UNIT_WEIGHTS, "choice", *(scorer.name for scorer in model.scorers)]

    def copied_words(self) -> list[str]:
        """Those of `new_words` that are in the input, rather than translations that it brought along."""
        return [word for word in self.new_words if word in self.tokens.vocab]

    def under(self, model: Model) -> Input:
        costs = self.graph.costs(model.weights_of(self.feature_names))
        return Input(self.graph, costs, self.level, self.literals, self.origin, self.choice_costs)


def prepare(model: Model, tokens: LatticeBatch) -> Source:
    labels, literals, new_words = _labels(model, tokens)
    graph = tokens.graph._replace(label=labels[tokens.graph.label])
    names, origin = list(tokens.weights), np.arange(len(graph.label))
    context = compute_context(graph, graph.costs(model.weights_of(names)), model.word_features)
    seen = with_windows(context) if model.text.letters else context
    choices = compute_choice_costs(model.choice, seen) if model.choice else np.zeros((len(origin), CHOICES), np.float32)
    if model.tagging:
        context = model.tagging.context(graph, graph.costs(model.weights_of(names)), tokens, model.word_features)
    if model.trees:
        graph, origin = model.trees.reorder(graph, tokens)
        names += REORDERING_WEIGHTS
    if model.reorderer:
        graph, origin = model.reorderer.reorder(graph, context)
        names += REORDERING_WEIGHTS
    if model.hiero:
        from fstmt.system.hiero import with_rules

        graph, origin, names, choices = with_rules(model, graph, names, choices)
    return Source(tokens, graph, origin, names, compute_levels(graph), literals, new_words, choices)


def _labels(model: Model, tokens: LatticeBatch) -> tuple[Ints, Ragged, list[str]]:
    """The decoder's label for each word of the batch, with the literals and new target words that this takes."""
    labels = tokens.vocab.ids_in(model.source_vocab)
    untranslatable = FIRST_WORD + np.flatnonzero(~model.units.translatable[labels[FIRST_WORD:]])
    labels[untranslatable] = -1 - np.arange(len(untranslatable))
    labels[:FIRST_WORD] = EPSILON
    known, new_words = model.target_vocab, dict[str, int]()

    def target_id(word: str) -> int:
        return known.ids.get(word) or new_words.setdefault(word, len(known) + len(new_words))

    targets = [tokens.vocab.spellings[word].split("\t") for word in untranslatable.tolist()]
    literals = Ragged.from_rows([[target_id(word) for word in words[1:] or words if word] for words in targets])
    return labels, literals, list(new_words)
