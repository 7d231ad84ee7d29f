"""Second-pass models, each of which adds a feature to lattices: an ARPA language model, or any weighted acceptor."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from fstmt.core.arrays import Ints, Longs
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import open_binary
from fstmt.core.vocab import EPSILON, RESERVED, UNKNOWN, Vocab
from fstmt.fst.binary import FST_MAGIC, Acceptor, decode, encode
from fstmt.fst.build import LatticeError
from fstmt.fst.compose import compose
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import Lattice, LatticeBatch
from fstmt.fst.machine import Fst
from fstmt.fst.openfst import import_pynini, lattice_from_pynini
from fstmt.ngram.arpa import read_arpa
from fstmt.ngram.compile import compile_model

NO_ORIGIN = -1
_UNKNOWN_COST = 20.0  # at most. A model with no <unk> would otherwise have every new name dropped from the translation.
_SILENT = ("<eps>", "<s>", "</s>", "#0")
log = logging.getLogger(__name__)


class Limits(NamedTuple):
    beam: float = np.inf
    max_states: int = 1 << 30  # into which one state may split


class Rescorer(Protocol):
    @property
    def vocab(self) -> Vocab: ...

    def rescore(self, lattices: LatticeBatch, weight: float, limits: Limits) -> tuple[Graph, Longs]:
        """The lattices with this model's cost as one more feature, and each arc's origin."""


def read_rescorer(source: Any, encoding: str = "utf-8") -> "NgramRescorer | AcceptorRescorer":
    """From an ARPA file, a binary OpenFst file or a pynini FST."""
    if not isinstance(source, str | Path):
        return AcceptorRescorer.of(source.write_to_string(), "the FST", encoding)
    if Path(source).is_file() and ".fst" in Path(source).suffixes:
        with open_binary(source) as stream:
            return AcceptorRescorer.of(stream.read(), str(source), encoding)
    model, vocab = read_arpa(source, encoding)
    unigram_costs = model.levels[0].cost
    unigram_costs[UNKNOWN] = min(unigram_costs[UNKNOWN], _UNKNOWN_COST)
    return NgramRescorer(compile_model(model), vocab)


@dataclass(frozen=True)
class NgramRescorer:
    fst: Fst
    vocab: Vocab

    def rescore(self, lattices: LatticeBatch, weight: float, limits: Limits) -> tuple[Graph, Longs]:
        labels = lattices.vocab.ids_in(self.vocab)
        return compose(lattices.graph, lattices.costs(), self.fst, labels, weight, *limits)


@dataclass(frozen=True)
class AcceptorRescorer:
    """OpenFst does the composing, as the acceptor may be ambiguous in ways that no determinising can remove."""

    name: str
    fst: Any
    vocab: Vocab

    @staticmethod
    def of(data: bytes, name: str, encoding: str) -> "AcceptorRescorer":
        if not data.startswith(FST_MAGIC):
            raise InputError(name, None, "this is not a binary FST; make one with fstcompile --keep_osymbols")
        try:
            acceptor, vocab = _spelled(next(decode(data, encoding))[1])
        except FstmtError as error:
            raise InputError(name, None, str(error)) from None
        return AcceptorRescorer(name, import_pynini().Fst.read_from_string(encode(acceptor)).arcsort(), vocab)

    def rescore(self, lattices: LatticeBatch, weight: float, limits: Limits) -> tuple[Graph, Longs]:
        graph, labels = lattices.graph, lattices.vocab.ids_in(self.vocab)
        parts, origins = [], []
        for lattice, first_arc in zip(lattices, graph.arc_offsets.tolist(), strict=False):
            part, origin = self._composed(lattice, labels[lattice.graph.label])
            parts.append(part)
            origins.append(np.where(origin == NO_ORIGIN, NO_ORIGIN, origin + first_arc))
        paired, origin = Graph.concatenate(parts), np.concatenate(origins)
        inherited = np.vstack([graph.features, np.zeros((1, graph.features.shape[1]), np.float32)])[origin]
        label = np.append(graph.label, EPSILON)[origin].astype(np.int32)
        return paired._replace(label=label, features=np.hstack([inherited, paired.features[:, :1]])), origin

    def _composed(self, lattice: Lattice, words: Ints) -> tuple[Graph, Longs]:
        """The lattice goes in as a transducer from arc numbers to words, so that the result names its arcs."""
        pynini, graph, numbers = import_pynini(), lattice.graph, np.arange(1, len(words) + 1)
        final_cost = np.append(np.full(graph.states - 1, np.inf), 0)
        arcs = graph.sources(), graph.next_state, numbers, np.zeros(len(words))
        fst = pynini.Fst.read_from_string(encode(Acceptor(0, final_cost, *arcs, None)))
        fst.relabel_pairs(opairs=[(0, 0), *zip(numbers.tolist(), words.tolist(), strict=True)])
        fst = pynini.compose(fst, self.fst).project("input")
        if fst.num_states() == 0:
            best = " ".join(lattice.best().words)
            log.warning("%s accepts neither %.200r nor any of its rivals, and so is ignored there", self.name, best)
            return graph._replace(features=np.zeros((len(words), 1), np.float32)), numbers - 1
        try:
            paired = lattice_from_pynini(fst, {number: str(number - 1) for number in numbers.tolist()})
        except LatticeError:
            raise InputError(self.name, None, "it has a cycle of epsilons; remove them with fstrmepsilon") from None
        origin = np.array([*[NO_ORIGIN] * len(RESERVED), *map(int, paired.vocab.words)])
        return paired.graph, origin[paired.graph.label]


def _spelled(acceptor: Acceptor) -> tuple[Acceptor, Vocab]:
    """The acceptor with the labels of a Vocab. Sentence marks and Kaldi's back-off symbol become epsilons."""
    if acceptor.symbols is None:
        raise FstmtError("it has no table of words; add one with fstsymbols --osymbols=words.txt")
    if not (np.append(acceptor.cost, acceptor.final_cost) > -np.inf).all():
        raise FstmtError("a weight is NaN or minus infinity")
    vocab, (labels, label_of) = Vocab(), np.unique(acceptor.label, return_inverse=True)
    if missing := set(labels.tolist()) - {EPSILON, *acceptor.symbols}:
        raise FstmtError(f"label {min(missing)} is not in its table of words")
    symbols = (acceptor.symbols[label] if label else "<eps>" for label in labels.tolist())
    ids = np.array([EPSILON if symbol in _SILENT else vocab.add_symbol(symbol) for symbol in symbols], np.int32)
    arcs = {name: getattr(acceptor, name)[acceptor.cost < np.inf] for name in ("source", "next_state", "cost")}
    return acceptor._replace(**arcs, label=ids[label_of][acceptor.cost < np.inf], symbols=None), vocab


def rescored(
    lattices: LatticeBatch, rescorer: Rescorer, name: str, weight: float, limits: Limits
) -> tuple[LatticeBatch, Longs]:
    """The lattices with the feature `name` added, and each arc's origin; NO_ORIGIN for an acceptor's own epsilons."""
    graph, origin = rescorer.rescore(lattices, weight, limits)
    return replace(lattices, graph=graph, weights=lattices.weights | {name: weight}), origin
