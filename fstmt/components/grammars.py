"""Users' grammars as components: before the search, beside the table of units, or after the search."""

from dataclasses import dataclass, replace

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.contracts import SourceStage, TargetStage, UnitSource
from fstmt.cascade.model import Component, Feature, Model
from fstmt.cascade.results import Notice
from fstmt.components.typed_phrases import find_typed_phrases
from fstmt.core.errors import FstmtError
from fstmt.grammar.grammar import Grammar


@dataclass(frozen=True)
class GrammarComponent(Component):
    """What the grammars at all three places share."""

    is_named_after_file = True
    grammar: Grammar

    @property
    def name(self) -> str:
        return self.grammar.name

    @property
    def features(self) -> dict[str, Feature]:
        return {name: Feature(weight) for name, weight in self.grammar.weights.items()}

    def _rewrite(self, batch: Batch, model: Model, rejection: str) -> Batch:
        grammar, weights = self.grammar, self.get_weights(model)
        if grammar.phrases:
            batch = batch.without_epsilons()
            is_source = isinstance(self, SourceStage)
            spans = find_typed_phrases(grammar, batch, model) if is_source else grammar.find_phrases(batch.lattices)
            return batch.replace_spans(spans, grammar.hard, weights)
        lattices, origin, rejected = grammar.rewrite(batch.lattices, weights)
        notice = Notice("rejected", f"grammar {self.name} {rejection}")
        batch = batch.rewrite(lattices, origin).without_epsilons()
        return batch.with_notices(np.flatnonzero(rejected).tolist(), notice)


class SourceGrammar(GrammarComponent, SourceStage):
    """Rewrites source tokens. Its alternatives compete in the search."""

    def apply(self, batch: Batch, model: Model) -> Batch:
        earlier = batch.lattices.vocab
        batch = self._rewrite(batch, model, "rejects this input, so its translation is blank")
        # What a grammar writes may be several of the model's tokens, as "3.5%" is.
        written = (word for word in batch.lattices.vocab.words if word not in earlier and not word.isalpha())
        if model.text.source and (new := [word for word in written if word not in model.source_vocab]):
            tokens = dict(zip(new, map(model.text.spoken_tokens, new), strict=True))
            batch = batch.respell(lambda word: tokens.get(word) or [word])
        return replace(batch, has_rivals=True)


class UnitGrammar(GrammarComponent, UnitSource):
    """Translates the source phrases that it accepts."""

    def apply(self, batch: Batch, model: Model) -> Batch:
        batch = batch.without_epsilons()
        spans = find_typed_phrases(self.grammar, batch, model)
        return batch.translate_spans(spans, self.grammar.hard, self.get_weights(model))


class TargetGrammar(GrammarComponent, TargetStage):
    """Rewrites the lattice of translations."""

    @property
    def needs_rivals(self) -> bool:
        return not self.grammar.hard or bool(self.grammar.machine.arcs.cost.any())

    def apply(self, batch: Batch, model: Model) -> Batch:
        return self._rewrite(batch, model, "rejects every translation found, so it is left blank")


def place_grammar(grammar: Grammar) -> GrammarComponent:
    """The component that applies a grammar at its place."""
    if grammar.place is None:
        raise FstmtError(f"say where grammar {grammar.name} goes: its place is source, units or target")
    return {"source": SourceGrammar, "units": UnitGrammar, "target": TargetGrammar}[grammar.place](grammar)


def add_grammar(model: Model, grammar: Grammar, first: bool = False) -> Model:
    """The grammar goes after the others at its place, or `first`, or instead of a grammar with its name."""
    return model.with_component(place_grammar(grammar), first)
