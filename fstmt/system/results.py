"""What the decoder found for a batch, as tokens or as lattices."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, Vocab
from fstmt.fst.build import substitute
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.paths import Paths, path_features
from fstmt.search.decoder import Derivations, SearchSettings, decode
from fstmt.system.model import Model
from fstmt.system.source import Source


@dataclass(frozen=True)
class Results:
    model: Model
    source: Source
    derivations: Derivations

    @staticmethod
    def of(model: Model, source: Source, lattice_beam: float = 0.0, search: SearchSettings | None = None) -> "Results":
        return Results(model, source, decode(model.network, source.under(model), search or model.search, lattice_beam))

    def words(self) -> tuple[Ragged, Vocab]:
        """Each arc's target words, in a vocabulary of just these."""
        words = self.derivations.words
        used = np.unique(words.values)
        vocab = Vocab(self._spellings(used))
        ids = np.searchsorted(used, words.values) + len(vocab) - len(used)
        return Ragged(words.offsets, ids.astype(np.int32)), vocab

    def sentences(self) -> list[list[str]]:
        """The translations, if only the best paths were kept."""
        words = self.derivations.words
        tokens, offsets = self._spellings(words.values), words.offsets[self.derivations.graph.arc_offsets]
        return [tokens[start:end] for start, end in pairwise(offsets.tolist())]

    def _spellings(self, words: Ints) -> list[str]:
        known = self.model.target_vocab.spellings
        spellings = list(map(known.__getitem__, np.minimum(words, len(known) - 1).tolist()))
        for place in np.flatnonzero(words >= len(known)).tolist():
            spellings[place] = self.source.new_words[words[place] - len(known)]
        return spellings

    def features(self) -> Floats:
        """Every feature of each arc."""
        found = self.derivations
        inherited = path_features(self.source.graph, Paths(np.zeros(0, np.int64), found.inputs, np.zeros(0)))
        return np.hstack([inherited, self.model.units.features[found.units], found.graph.features], dtype=np.float32)

    def lattices(self) -> LatticeBatch:
        """The paths kept, with a word on each arc."""
        return self.traced_lattices()[0]

    def traced_lattices(self) -> tuple[LatticeBatch, Longs, Longs]:
        """Those lattices; and for each arc, its arc in the derivations and its place among their words, or -1."""
        (words, vocab), found = self.words(), self.derivations.graph
        numbered = Ragged(words.offsets, np.arange(1, len(words.values) + 1, dtype=np.int32))
        graph, origin = substitute(found._replace(features=np.zeros((len(found.label), 0), np.float32)), numbered)
        word = graph.label.astype(np.int64) - 1
        # A unit's first arc bears its features.
        is_first = (word < 0) | (word == words.offsets[origin])
        features = self.features()
        features = np.vstack([features, np.zeros((1, features.shape[1]), np.float32)]).take(
            np.where(is_first, origin, -1), 0
        )
        graph = graph._replace(label=np.append(words.values, EPSILON).astype(np.int32)[word], features=features)
        weights = {name: self.model.weights[name] for name in self.source.all_feature_names(self.model)}
        return LatticeBatch(graph, vocab, weights, self.source.tokens.names), origin, word
