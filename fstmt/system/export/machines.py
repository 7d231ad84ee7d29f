"""A model's components as pynini FSTs with symbol tables."""

from collections.abc import Iterator
from typing import Any, Literal, get_args

import numpy as np

from fstmt.cascade.constrained.checks import list_word_filters
from fstmt.cascade.constrained.sentences import guide_sentences
from fstmt.cascade.constraints import NO_CONSTRAINTS, Constraints
from fstmt.cascade.contracts import Machine, SourceStage
from fstmt.cascade.layout import mark_literals
from fstmt.cascade.model import Model
from fstmt.cascade.pynini_cascade import PyniniCascade
from fstmt.cascade.search import check_composable, list_composed_stages
from fstmt.cascade.source import Block, prepare_source
from fstmt.cascade.stored_text import list_memories
from fstmt.core.errors import FstmtError
from fstmt.core.vocab import EPSILON, UNKNOWN
from fstmt.fst.acceptors import reject_by_dead_end
from fstmt.fst.openfst import import_pynini, machine_to_pynini
from fstmt.fst.transducers import rewrites, singles, symbol_table
from fstmt.models.word_choice import CHOICES
from fstmt.search.network import Scorer
from fstmt.system.export.steps import Steps
from fstmt.system.export.symbols import Symbols, attach_symbols

Backoff = Literal["auto", "expanded", "failure", "epsilon"]
SMALL_MACHINE = 5_000_000  # arcs, once expanded


def _check_exportable(model: Model, has_sentences: bool) -> None:
    """Refuse a model with a component whose effect no exported machine would have."""
    check_composable(model, "export")
    if not has_sentences and (grammars := list_composed_stages(model)):
        raise grammars[0].refuse("export", "it becomes a machine for each sentence, so give the sentences (--input)")
    if memories := list_memories(model):
        raise memories[0].refuse("export", "it matches lines as they are typed, and machines read only tokens")
    for stage in model.select(SourceStage):
        if not (has_sentences or stage.is_optional_in_export):
            raise stage.refuse("export", "it acts on each sentence's input machine, so give the sentences (--input)")


class Machines:
    """A model as pynini machines, with its weights multiplied in. The alphabets include the sentences' words."""

    def __init__(
        self, model: Model, sentences: Block = (), backoff: Backoff = "auto", constraints: Constraints = NO_CONSTRAINTS
    ) -> None:
        if backoff not in get_args(Backoff):
            raise FstmtError(f"back-off cannot be {backoff!r}; it is one of {', '.join(get_args(Backoff))}")
        _check_exportable(model, bool(len(sentences)))
        if constraints and not len(sentences):
            raise FstmtError("constraints become a machine for each sentence, so give the sentences (--input)")
        self.pynini, self.model = import_pynini(), model
        source, guide = prepare_source(model, mark_literals(model, sentences)), None
        if len(sentences) and (constraints or list_composed_stages(model) or list_word_filters(model)):
            guide = guide_sentences(model, source.batch, constraints, np.inf)
        self.cascade = PyniniCascade(model, guide.source if guide else source, only_for_source=bool(model.parser))
        self.steps = Steps(guide, self.cascade) if guide and (constraints or list_composed_stages(model)) else None
        self.scorers = self.cascade.scorers
        self.ngram_scorers = [machine.get_scorer(model) for machine in model.select(Machine) if machine.is_ngram_model]
        self.symbols = Symbols(self.cascade, guide.lattices.new_words if guide else source.new_words)
        if backoff == "auto":
            sizes = [len(scorer.fst.states()) * int(scorer.labels.max()) for scorer in self.scorers]
            backoff = "expanded" if max(sizes, default=0) <= SMALL_MACHINE else "failure"
        self.backoff = backoff
        alphabets = ["source", "senses", "tuples", "target"]
        alphabets = alphabets[1:] if model.parser else alphabets  # rules have read the source words already
        self.tables = {name: symbol_table(name, getattr(self.symbols, name)) for name in alphabets}

    def components(self) -> Iterator[tuple[str, Any]]:
        """Each machine that is the same for all sentences, with its name."""
        *_, senses, tuples, target = self.tables.values()
        if "source" in self.tables:
            words = np.append(UNKNOWN, self.cascade.senses // CHOICES)
            to_senses = rewrites(singles(words), singles(UNKNOWN + np.arange(len(words))))
            yield "senses", attach_symbols(to_senses, self.tables["source"], senses)
        yield "units", attach_symbols(self.cascade.build_units(), senses, tuples)
        yield "spell-out", attach_symbols(self.cascade.build_spell_out(), tuples, target)
        if self.steps:
            yield "steps", attach_symbols(self.steps.build_to_tuples(), None, tuples)
            yield "written", attach_symbols(self.steps.build_to_words(), None, target)
        for scorer in self.scorers:
            machine, labels = self._convert_machine(scorer), self.cascade.get_labels(scorer)
            relabel = rewrites(singles(np.arange(UNKNOWN, len(labels))), singles(labels[UNKNOWN:]))
            reads = target if scorer.reads == "words" else tuples
            yield f"{scorer.name}.labels", attach_symbols(relabel, reads, machine.input_symbols())
            yield f"{scorer.name}.model", machine

    def inputs(self) -> Iterator[Any]:
        """Each sentence in all the orders that the decoder tries, with the costs of order and of word choice.

        It is an acceptor of senses or, if there are target grammars or constraints, of `steps`.
        """
        graph, senses = self.cascade.source.graph, self.tables["senses"]
        if self.steps:
            yield from map(self.steps.build_sentence, range(graph.size))
            return
        nothing = np.full(len(graph.label), EPSILON)
        for lattice in range(graph.size):
            yield attach_symbols(self.cascade.build_input(lattice, nothing).project("output"), senses, senses)

    def _convert_machine(self, scorer: Scorer) -> Any:
        """The scorer as a weighted pynini acceptor, with the kind of back-off that was asked for."""
        machine = scorer.fst._replace(rows=scorer.fst.rows.copy())
        costs = machine.rows["cost"]
        costs[costs < np.inf] *= self.cascade.weights[scorer.name]  # an infinite cost rejects under any weight
        backoff = "exact" if self.backoff == "expanded" else self.backoff
        # OpenFst has no arcs of infinite cost, and without them a path would back off instead of being rejected.
        if np.isinf(costs).any() and scorer.name not in (each.name for each in self.ngram_scorers):
            machine, backoff = (reject_by_dead_end(machine), backoff) if backoff == "failure" else (machine, "exact")
        return machine_to_pynini(machine, self.symbols.name_labels(scorer), backoff)
