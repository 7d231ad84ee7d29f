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
from fstmt.fst.build import LatticeError
from fstmt.fst.compose import compose
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import Lattice, LatticeBatch
from fstmt.fst.machine import Fst
from fstmt.fst.openfst import import_pynini
from fstmt.fst.openfst_binary import FST_MAGIC, Acceptor, decode_acceptors, encode_acceptor
from fstmt.ngram.arpa import read_arpa
from fstmt.ngram.compile import compile_model

NO_ORIGIN = -1
_MAX_UNKNOWN_COST = 20.0  # or a model with no <unk> would drop every new name from the translation
_EPSILON_SYMBOLS = ("<eps>", "<s>", "</s>", "#0")
log = logging.getLogger(__name__)


class PruningLimits(NamedTuple):
    """How hard to prune while composing lattices with a rescoring model."""

    beam: float = np.inf
    max_states: int = 1 << 30  # into which one state may split


class LatticeScorer(Protocol):
    """A second-pass model that scores the paths of lattices."""

    @property
    def vocab(self) -> Vocab: ...

    def rescore(self, lattices: LatticeBatch, weight: float, limits: PruningLimits) -> tuple[Graph, Longs]:
        """The lattices with this model's cost as one more feature, and each arc's origin."""


def read_rescorer(source: Any, encoding: str = "utf-8") -> "NgramRescorer | AcceptorRescorer":
    """Load a rescorer from an ARPA file, a binary OpenFst file or a pynini FST."""
    if not isinstance(source, str | Path):
        return AcceptorRescorer.from_bytes(source.write_to_string(), "the FST", encoding)
    if Path(source).is_file() and ".fst" in Path(source).suffixes:
        with open_binary(source) as stream:
            return AcceptorRescorer.from_bytes(stream.read(), str(source), encoding)
    model, vocab = read_arpa(source, encoding)
    unigram_costs = model.levels[0].cost
    unigram_costs[UNKNOWN] = min(unigram_costs[UNKNOWN], _MAX_UNKNOWN_COST)
    return NgramRescorer(compile_model(model), vocab)


@dataclass(frozen=True)
class NgramRescorer:
    """Rescores with a compiled n-gram model, by pruned composition."""

    fst: Fst
    vocab: Vocab

    def rescore(self, lattices: LatticeBatch, weight: float, limits: PruningLimits) -> tuple[Graph, Longs]:
        labels = lattices.vocab.ids_in(self.vocab)
        return compose(lattices.graph, lattices.costs(), self.fst, labels, weight, *limits)


@dataclass(frozen=True)
class AcceptorRescorer:
    """Rescores with any weighted acceptor. OpenFst does the composing, as the acceptor may not be determinisable."""

    name: str
    fst: Any
    vocab: Vocab

    @staticmethod
    def from_bytes(data: bytes, name: str, encoding: str) -> "AcceptorRescorer":
        """Load a binary FST that has a symbol table. Errors call it `name`."""
        if not data.startswith(FST_MAGIC):
            raise InputError(name, None, "this is not a binary FST; make one with fstcompile --keep_osymbols")
        try:
            acceptor, vocab = _relabel_with_vocab(next(decode_acceptors(data, encoding))[1])
        except FstmtError as error:
            raise InputError(name, None, str(error)) from None
        return AcceptorRescorer(name, import_pynini().Fst.read_from_string(encode_acceptor(acceptor)).arcsort(), vocab)

    def rescore(self, lattices: LatticeBatch, weight: float, limits: PruningLimits) -> tuple[Graph, Longs]:
        graph, labels = lattices.graph, lattices.vocab.ids_in(self.vocab)
        parts, origins = [], []
        for lattice, first_arc in zip(lattices, graph.arc_offsets.tolist(), strict=False):
            part, origin = self._compose_lattice(lattice, labels[lattice.graph.label])
            parts.append(part)
            origins.append(np.where(origin == NO_ORIGIN, NO_ORIGIN, origin + first_arc))
        paired, origin = Graph.concatenate(parts), np.concatenate(origins)
        inherited = np.vstack([graph.features, np.zeros((1, graph.features.shape[1]), np.float32)])[origin]
        label = np.append(graph.label, EPSILON)[origin].astype(np.int32)
        return paired._replace(label=label, features=np.hstack([inherited, paired.features[:, :1]])), origin

    def _compose_lattice(self, lattice: Lattice, words: Ints) -> tuple[Graph, Longs]:
        """Compose one lattice with the acceptor. Returns the graph and each arc's origin.

        The lattice goes in as a transducer from arc numbers to words, so that the result's labels give the origins. If
        no path is accepted, the lattice is returned at no cost, with a warning.
        """
        pynini, graph, numbers = import_pynini(), lattice.graph, np.arange(1, len(words) + 1)
        final_cost = np.append(np.full(graph.states - 1, np.inf), 0)
        arcs = graph.sources(), graph.next_state, numbers, np.zeros(len(words))
        fst = pynini.Fst.read_from_string(encode_acceptor(Acceptor(0, final_cost, *arcs, None)))
        fst.relabel_pairs(opairs=[(0, 0), *zip(numbers.tolist(), words.tolist(), strict=True)])
        fst = pynini.compose(fst, self.fst).project("input")
        if fst.num_states() == 0:
            best = " ".join(lattice.best().words)
            log.warning("%s accepts neither %.200r nor any of its rivals, and so is ignored there", self.name, best)
            return graph._replace(features=np.zeros((len(words), 1), np.float32)), numbers - 1
        try:
            paired = Lattice.from_pynini(fst, {number: str(number - 1) for number in numbers.tolist()})
        except LatticeError:
            raise InputError(self.name, None, "it has a cycle of epsilons; remove them with fstrmepsilon") from None
        origin = np.array([*[NO_ORIGIN] * len(RESERVED), *map(int, paired.vocab.words)])
        return paired.graph, origin[paired.graph.label]


def _relabel_with_vocab(acceptor: Acceptor) -> tuple[Acceptor, Vocab]:
    """Relabel the acceptor with the ids of a new Vocab. Sentence marks and Kaldi's back-off symbol become epsilons."""
    if acceptor.symbols is None:
        raise FstmtError("it has no table of words; add one with fstsymbols --osymbols=words.txt")
    if not (np.append(acceptor.cost, acceptor.final_cost) > -np.inf).all():
        raise FstmtError("a weight is NaN or minus infinity")
    vocab, (labels, label_of) = Vocab(), np.unique(acceptor.label, return_inverse=True)
    if missing := set(labels.tolist()) - {EPSILON, *acceptor.symbols}:
        raise FstmtError(f"label {min(missing)} is not in its table of words")
    symbols = (acceptor.symbols[label] if label else "<eps>" for label in labels.tolist())
    ids = np.array(
        [EPSILON if symbol in _EPSILON_SYMBOLS else vocab.add_symbol(symbol) for symbol in symbols], np.int32
    )
    arcs = {name: getattr(acceptor, name)[acceptor.cost < np.inf] for name in ("source", "next_state", "cost")}
    return acceptor._replace(**arcs, label=ids[label_of][acceptor.cost < np.inf], symbols=None), vocab


def rescore_lattices(
    lattices: LatticeBatch, rescorer: LatticeScorer, name: str, weight: float, limits: PruningLimits
) -> tuple[LatticeBatch, Longs]:
    """The lattices with the feature `name` added, and each arc's origin; NO_ORIGIN for an acceptor's own epsilons."""
    graph, origin = rescorer.rescore(lattices, weight, limits)
    return replace(lattices, graph=graph, weights=lattices.weights | {name: weight}), origin
