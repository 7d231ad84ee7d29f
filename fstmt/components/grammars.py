"""Users' grammars as components: before the search, beside the table of units, or after the search."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fstmt.cascade.batch import LOCKED, NO_ARC, Batch
from fstmt.cascade.contracts import SourceStage, TargetTransducer, UnitSource
from fstmt.cascade.model import Component, Feature, Model
from fstmt.cascade.printing import tokenise_term
from fstmt.cascade.results import Notice
from fstmt.cascade.stand_ins import mark_numbers
from fstmt.components.target_rewriting import compose_sentences, find_repeats, get_locks, keep_locks
from fstmt.components.typed_phrases import find_typed_phrases
from fstmt.components.written_rules import RespeltRules, find_printed_literal
from fstmt.core.arrays import Bools, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.fst.epsilons import remove_epsilons_with_paths
from fstmt.fst.transducers import singles
from fstmt.grammar.grammar import Grammar
from fstmt.grammar.inspection import is_acceptor, without_output
from fstmt.grammar.printed import read_printed_text
from fstmt.grammar.spans import Span, insert_spans

_MOST_NEW_ARCS = 2000  # for each state, when the epsilons of omitted words are removed

log = logging.getLogger(__name__)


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

    def _find_spans(self, batch: Batch, model: Model) -> list[Span]:
        """The phrases that the grammar matches, as tokens or as people write them. The batch must have no epsilons."""
        is_source = isinstance(self, SourceStage)
        spans = (
            find_typed_phrases(self.grammar, batch, model) if is_source else self.grammar.find_phrases(batch.lattices)
        )
        if respelt := list(model.derive(_respell_rules, self).find_spans(batch)):
            found = {(span.arcs, tuple(span.words)) for span in spans}
            spans += [span for span in respelt if (span.arcs, tuple(span.words)) not in found]
        return spans

    def _note_rejected(self, batch: Batch, rejected: Bools, problem: str) -> Batch:
        notice = Notice("rejected", f"grammar {self.name} {problem}")
        return batch.with_notices(np.flatnonzero(rejected).tolist(), notice)


def _respell_rules(component: GrammarComponent, model: Model) -> RespeltRules:
    return RespeltRules(component.grammar, model)


def _is_for_printed_text(component: GrammarComponent, model: Model) -> bool:
    """Whether a sentence grammar is written for printed text. Only one at the target can be given that."""
    grammar, literal = component.grammar, find_printed_literal(component.grammar, model)
    if literal and grammar.place != "target":
        tokens = " ".join(model.text.source_tokens(literal))
        log.warning("grammar %s: “%s” can never match, as the model reads it as “%s”", grammar.name, literal, tokens)
    return literal is not None


class SourceGrammar(GrammarComponent, SourceStage):
    """Rewrites source tokens. Its alternatives compete in the search."""

    def apply(self, batch: Batch, model: Model) -> Batch:
        earlier, weights = batch.lattices.vocab, self.get_weights(model)
        if self.grammar.phrases:
            batch = batch.without_epsilons()
            batch = batch.replace_spans(self._find_spans(batch, model), self.grammar.hard, weights)
        else:
            model.derive(_is_for_printed_text, self)
            lattices, origin, rejected = self.grammar.rewrite(batch.lattices, weights)
            batch = batch.rewrite(lattices, origin).without_epsilons()
            batch = self._note_rejected(batch, rejected, "rejects this input, so its translation is blank")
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
        translated = batch.translate_spans(self._find_spans(batch, model), self.grammar.hard, self.get_weights(model))
        return mark_numbers(batch, translated) if self.grammar.numbers else translated


class TargetGrammar(GrammarComponent, TargetTransducer):
    """Accepts, scores or rewrites translations."""

    @cached_property
    def is_acceptor(self) -> bool:
        return not self.grammar.phrases and is_acceptor(self.grammar.machine)

    @property
    def needs_rivals(self) -> bool:
        return not self.grammar.hard or bool(self.grammar.machine.arcs.cost.any())

    def apply(self, batch: Batch, model: Model) -> Batch:
        return self._rewrite(batch.without_epsilons() if self.grammar.phrases else batch, model)[0].without_epsilons()

    def transduce(self, batch: Batch, model: Model) -> tuple[Batch, Ragged]:
        graph = batch.lattices.graph
        paths = singles(np.arange(len(graph.label)))
        if self.grammar.phrases:
            # Arcs with the same word are different options, and must not be merged.
            numbered = graph._replace(
                label=np.where(graph.label, np.arange(1, paths.size + 1, dtype=np.int32), graph.label)
            )
            merged, origin, paths = remove_epsilons_with_paths(numbered, batch.lattices.costs(), _MOST_NEW_ARCS)
            batch = batch.rewrite(replace(batch.lattices, graph=merged._replace(label=graph.label[origin])), origin)
        batch, consumed, rows = self._rewrite(batch, model)
        rows = np.where(find_repeats(batch.lattices.graph, rows), NO_ARC, rows)
        return batch, Ragged.concatenate([consumed.expanded(paths), Ragged.from_rows([[]])]).take(rows)

    def _rewrite(self, batch: Batch, model: Model) -> tuple[Batch, Ragged, Longs]:
        """The new batch; paths of old arcs; and for each new arc, the path whose output it is part of, or NO_ARC."""
        grammar, weights, earlier = self.grammar, self.get_weights(model), batch.lattices.vocab
        paths = singles(np.arange(len(batch.lattices.graph.label)))
        if grammar.phrases:
            spans = list(keep_locks(batch, self._find_spans(batch, model)))
            lattices, first, last, span = insert_spans(batch.lattices, spans, grammar.hard, weights)
            rows, is_locked = np.where(span < 0, first, paths.size + span), get_locks(batch)
            paths = Ragged.concatenate([paths, Ragged.from_rows([each.arcs for each in spans])])
            batch = batch.rewrite(lattices, first, last).with_attribute(LOCKED, is_locked[first] | is_locked[last])
        else:
            grammar = model.derive(_adapt_to_translations, self)
            lattices, rows, rejected = compose_sentences(batch, grammar, model, weights, self.is_acceptor)
            problem = "rejects every translation found, so it is left blank"
            batch = self._note_rejected(batch.rewrite(lattices, rows), rejected, problem)
        # Later stages must see `l'eau` as the two tokens that it is.
        written = (word for word in batch.lattices.vocab.words if word not in earlier and not word.isalpha())
        if model.text.target and (tokens := {word: tokenise_term(model.text, word) for word in written}):
            lattices, origin = batch.lattices.respell_with_origin(lambda word: tokens.get(word) or [word])
            batch, rows = batch.rewrite(lattices, origin), rows[origin]
        return batch, paths, rows


def _adapt_to_translations(component: TargetGrammar, model: Model) -> Grammar:
    """A sentence grammar that writes nothing if it only accepts, and reads printed text if it is written for that."""
    machine = without_output(component.grammar.machine) if component.is_acceptor else component.grammar.machine
    is_printed = _is_for_printed_text(component, model)
    return replace(component.grammar, machine=read_printed_text(machine) if is_printed else machine)


def place_grammar(grammar: Grammar) -> GrammarComponent:
    """The component that applies a grammar at its place."""
    if grammar.place is None:
        raise FstmtError(f"say where grammar {grammar.name} goes: its place is source, units or target")
    return {"source": SourceGrammar, "units": UnitGrammar, "target": TargetGrammar}[grammar.place](grammar)


def add_grammar(model: Model, grammar: Grammar, first: bool = False) -> Model:
    """The grammar goes after the others at its place, or `first`, or instead of a grammar with its name."""
    return model.with_component(place_grammar(grammar), first)
