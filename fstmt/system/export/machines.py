"""A model's components as pynini FSTs with symbol tables."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from fstmt.core.errors import FstmtError
from fstmt.core.vocab import EPSILON, UNKNOWN
from fstmt.fst.openfst import import_pynini, machine_to_pynini
from fstmt.models.word_choice import CHOICES
from fstmt.search.network import Scorer
from fstmt.system.export.cascade import Cascade, weighted_machine
from fstmt.system.export.symbols import Symbols, named
from fstmt.system.export.transducers import rewrites, singles, symbol_table
from fstmt.system.inputs import Block, tokenise
from fstmt.system.model import Model
from fstmt.system.source import Source, prepare

Backoff = Literal["auto", "expanded", "failure", "epsilon"]
SMALL_MACHINE = 5_000_000  # arcs, once expanded


class Machines:
    """Costs have the model's weights multiplied in. The alphabets include the unknown words of `source`."""

    def __init__(self, model: Model, source: Source | None = None, backoff: Backoff = "auto") -> None:
        if backoff not in get_args(Backoff):
            raise FstmtError(f"back-off cannot be {backoff!r}; it is one of {', '.join(get_args(Backoff))}")
        if model.hiero:
            raise FstmtError("a hiero model cannot be exported: its rules are not a finite-state machine")
        self.pynini, self.model, self.cascade = import_pynini(), model, Cascade(model, source)
        self.symbols = Symbols(self.cascade)
        if backoff == "auto":
            sizes = [len(scorer.fst.states()) * int(scorer.labels.max()) for scorer in model.scorers]
            backoff = "expanded" if max(sizes, default=0) <= SMALL_MACHINE else "failure"
        self.backoff = backoff

    @staticmethod
    def of(model: Model, sentences: Block = (), backoff: Backoff = "auto") -> "Machines":
        return Machines(model, prepare(model, tokenise(model, sentences).tokens) if len(sentences) else None, backoff)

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
        for scorer in self.model.scorers:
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
        machine = weighted_machine(scorer.fst, self.model.weights[scorer.name])
        backoff = "exact" if self.backoff == "expanded" else self.backoff
        return machine_to_pynini(machine, self.symbols.labels_of(scorer), backoff)
