"""A model's components as pynini FSTs with symbol tables."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from fstmt.cascade.contracts import Machine
from fstmt.cascade.model import Model
from fstmt.cascade.pynini_cascade import PyniniCascade, scale_machine
from fstmt.cascade.source import Block, prepare_source
from fstmt.core.errors import FstmtError
from fstmt.core.vocab import EPSILON, UNKNOWN
from fstmt.fst.openfst import import_pynini, machine_to_pynini
from fstmt.fst.transducers import rewrites, singles, symbol_table
from fstmt.models.word_choice import CHOICES
from fstmt.search.network import Scorer
from fstmt.system.export.symbols import Symbols, named

Backoff = Literal["auto", "expanded", "failure", "epsilon"]
SMALL_MACHINE = 5_000_000  # arcs, once expanded


class Machines:
    """A model as pynini machines, with its weights multiplied in. The alphabets include the sentences' words."""

    def __init__(self, model: Model, sentences: Block = (), backoff: Backoff = "auto") -> None:
        if backoff not in get_args(Backoff):
            raise FstmtError(f"back-off cannot be {backoff!r}; it is one of {', '.join(get_args(Backoff))}")
        model.check_supports("export")
        self.pynini, self.model = import_pynini(), model
        self.cascade = PyniniCascade(model, prepare_source(model, sentences) if len(sentences) else None)
        self.scorers = self.cascade.scorers
        self.ngram_scorers = [machine.get_scorer(model) for machine in model.select(Machine) if machine.is_ngram_model]
        self.symbols = Symbols(self.cascade)
        if backoff == "auto":
            sizes = [len(scorer.fst.states()) * int(scorer.labels.max()) for scorer in self.scorers]
            backoff = "expanded" if max(sizes, default=0) <= SMALL_MACHINE else "failure"
        self.backoff = backoff

    @cached_property
    def tables(self) -> dict[str, Any]:
        return {
            name: symbol_table(name, getattr(self.symbols, name)) for name in ("source", "senses", "tuples", "target")
        }

    def components(self) -> Iterator[tuple[str, Any]]:
        """Each machine that is the same for all sentences, with its name."""
        source, senses, tuples, target = self.tables.values()
        words = np.append(UNKNOWN, self.cascade.senses // CHOICES)
        yield "senses", named(rewrites(singles(words), singles(UNKNOWN + np.arange(len(words)))), source, senses)
        yield "units", named(self.cascade.units(), senses, tuples)
        yield "spell-out", named(self.cascade.spell_out(), tuples, target)
        for scorer in self.scorers:
            machine, labels = self._machine(scorer), self.cascade.labels_for(scorer)
            relabel = rewrites(singles(np.arange(UNKNOWN, len(labels))), singles(labels[UNKNOWN:]))
            reads = target if scorer.reads == "words" else tuples
            yield f"{scorer.name}.labels", named(relabel, reads, machine.input_symbols())
            yield f"{scorer.name}.model", machine

    def inputs(self) -> Iterator[Any]:
        """Each sentence in all the orders that the decoder tries, with the costs of order and of word choice."""
        if source := self.cascade.source:
            senses, nothing = self.tables["senses"], np.full(len(source.graph.label), EPSILON)
            for lattice in range(source.graph.size):
                yield named(self.cascade.input(lattice, nothing).project("output"), senses, senses)

    def _machine(self, scorer: Scorer) -> Any:
        machine = scale_machine(scorer.fst, self.cascade.weights[scorer.name])
        backoff = "exact" if self.backoff == "expanded" else self.backoff
        return machine_to_pynini(machine, self.symbols.labels_of(scorer), backoff)
