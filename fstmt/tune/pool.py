"""The candidate translations seen so far, on which optimisers try weights without decoding."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Floats, Ints, Longs
from fstmt.core.hash_table import intern_keys
from fstmt.core.ragged import lengths_to_offsets, stable_argsort
from fstmt.fst.graph import Graph
from fstmt.fst.paths import nbest, path_features, path_labels
from fstmt.metrics.metric import Metric

_ROUNDING = 1e-5  # of a feature's size: the same costs, summed in another order, can differ by this much


class NbestLists(NamedTuple):
    """Candidate translations with their features and metric statistics, sorted by sentence and then by cost."""

    sentences: Ints
    features: Floats
    statistics: Doubles
    keys: Longs  # hashes, equal for candidates with the same sentence, features and statistics

    @staticmethod
    def from_lattices(lattices: Graph, first_sentence: int, weights: Doubles, n: int, metric: Metric) -> "NbestLists":
        """The `n` best paths of each lattice under `weights`. Sentences are numbered from `first_sentence`."""
        paths = nbest(lattices, lattices.costs(weights), n)
        sentences = np.repeat(first_sentence + np.arange(lattices.size), np.diff(paths.first_path)).astype(np.int32)
        described = (
            sentences,
            path_features(lattices, paths),
            metric.statistics(path_labels(lattices, paths), sentences),
        )
        return NbestLists(*described, _hash_candidates(*described))

    def best_indices(self) -> Longs:
        """The index of each sentence's first, and so cheapest, candidate."""
        return np.flatnonzero(np.diff(self.sentences, prepend=-1))


class Pool:
    """The distinct candidates of all rounds so far; sentence i has the columns `offsets[i]:offsets[i + 1]`.

    Features and statistics have a column for each candidate, and are stored as differences from the sentence's base
    candidate, the first one seen. That changes no comparison, and makes single precision enough.
    """

    def __init__(self, metric: Metric, candidates: NbestLists) -> None:
        self.metric, (_, features, statistics, _) = metric, candidates
        self.base_features, self.base_statistics = (
            features[candidates.best_indices()],
            statistics[candidates.best_indices()],
        )
        self.features: Floats = np.zeros((features.shape[1], 0), np.float32)
        self.statistics: Floats = np.zeros((statistics.shape[1], 0), np.float32)
        self.sentences, self._keys = np.zeros(0, np.int32), np.zeros(0, np.int64)
        self.add(candidates)

    @property
    def size(self) -> int:
        return len(self.sentences)

    def add(self, candidates: NbestLists) -> None:
        """Merge in the candidates that are not yet in the pool."""
        (sentences, features, statistics, _), keys = candidates, np.concatenate([self._keys, candidates.keys])
        new = intern_keys(keys)[1][self.size :] - self.size
        self._keys = np.concatenate([self._keys, keys[self.size + new]])
        sentences, base = sentences[new], self.base_features[sentences[new]]
        features = features[new] - base
        features[np.abs(features) <= _ROUNDING * np.abs(base)] = 0
        statistics = statistics[new] - self.base_statistics[sentences]
        self.sentences = np.concatenate([self.sentences, sentences])
        order = stable_argsort(self.sentences)
        self.sentences = self.sentences[order]
        self.features = np.hstack([self.features, features.T]).take(order, axis=1)
        self.statistics = np.hstack([self.statistics, statistics.T], dtype=np.float32).take(order, axis=1)
        self.offsets = lengths_to_offsets(np.bincount(self.sentences))

    def costs(self, weights: Doubles) -> Floats:
        """Each candidate's cost under `weights`, relative to its sentence's base candidate."""
        return np.einsum("fc,f->c", self.features, weights.astype(np.float32))

    def reduce_by_sentence(self, reduce: np.ufunc, values: Array) -> Array:
        """For each candidate, the reduction of `values` over its sentence's candidates."""
        return np.repeat(reduce.reduceat(values, self.offsets[:-1]), np.diff(self.offsets))

    def find_cheapest(self, costs: Array) -> Longs:
        """The first candidate of lowest cost in each sentence."""
        lowest = np.flatnonzero(costs == self.reduce_by_sentence(np.minimum, costs))
        return lowest[np.searchsorted(lowest, self.offsets[:-1])]

    def chosen_statistics(self, weights: Doubles) -> Doubles:
        """A row for each sentence: the statistics of the candidate that these weights choose."""
        return self.base_statistics + self.statistics[:, self.find_cheapest(self.costs(weights))].T

    def variances(self, values: Floats) -> Doubles:
        """The variance of each row of `values` within each sentence."""
        starts, counts = self.offsets[:-1], np.diff(self.offsets)
        means = np.add.reduceat(values, starts, axis=-1) / counts
        return np.maximum(np.add.reduceat(values * values, starts, axis=-1) / counts - means**2, 0)

    def feature_scales(self) -> Doubles:
        """Each feature's standard deviation in the sentences where it varies, or zero if there are none.

        Optimisers measure steps in these units, so that a feature that seldom varies does not get outsized steps.
        """
        variances = self.variances(self.features)
        return np.sqrt(variances.sum(axis=1) / np.maximum(np.count_nonzero(variances, axis=1), 1))


def _hash_candidates(sentences: Ints, features: Floats, statistics: Doubles) -> Longs:
    """A hash of each candidate's sentence, features and statistics that ignores the last few bits of each number."""
    leading_bits = (np.hstack([features, statistics], dtype=np.float32).view(np.uint32) + 0x80) >> 8
    factors = np.random.default_rng(0).integers(2**64, size=leading_bits.shape[1], dtype=np.uint64)
    return (np.einsum("cf,f->c", leading_bits, factors).view(np.int64) + sentences) & (2**63 - 1)
