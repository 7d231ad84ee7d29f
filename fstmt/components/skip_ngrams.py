"""Skip bigrams (Huang et al. 1993): how well each target word goes with the words two and three places before it."""

from dataclasses import dataclass, replace

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.contracts import TargetStage
from fstmt.cascade.corpus import Corpus
from fstmt.cascade.model import Feature, Model, Position
from fstmt.core.errors import FstmtError
from fstmt.core.invariants import check_lengths, require
from fstmt.core.ragged import Ragged, stable_argsort
from fstmt.core.vocab import EPSILON, UNKNOWN, Vocab
from fstmt.fst.machine import Fst
from fstmt.ngram.compile import compile_model
from fstmt.ngram.estimate import NgramSettings, estimate
from fstmt.ngram.score import score_sentences, score_words
from fstmt.rescore.history_expansion import split_by_history

_SKIPS = (1, 2)  # words between the two; lattices are expanded by histories of three
_LEAST_POSTERIOR = 1e-6  # of an arc that the expansion keeps


@dataclass(frozen=True)
class SkipNgrams(TargetStage):
    """Scores the lattices of translations. As a machine in the search, it would need a state for every two words.

    A word's cost is relative to its unigram cost, so that the features do not also shorten translations.
    """

    position = Position.RESCORING
    vocab: Vocab
    bigrams: tuple[Fst, ...]  # for each of _SKIPS

    def check_invariants(self) -> None:
        check_lengths(len(_SKIPS), bigrams=self.bigrams)
        words = np.arange(UNKNOWN, len(self.vocab))
        for fst in self.bigrams:
            costs = score_sentences(fst, Ragged.from_lengths(np.ones_like(words), words), 0, add_end=False)
            require(np.isfinite(costs).all(), "bigrams", "lack a word")

    @classmethod
    def train(cls, corpus: Corpus, links: Ragged) -> "SkipNgrams":
        """Estimate ordinary bigram models, from every second word and from every third."""
        if corpus.text.target_morphs:
            raise FstmtError("skip-ngrams reads whole words, so it cannot join a model that writes morphs")
        texts, vocab = [_deal_words(corpus.all_target, skip + 1) for skip in _SKIPS], corpus.target_vocab
        return cls(vocab, tuple(compile_model(estimate(text, len(vocab), NgramSettings(order=2))) for text in texts))

    @property
    def features(self) -> dict[str, Feature]:
        return {f"skip-{skip}": Feature(0.02, f"words that seldom stand {skip + 1} places apart") for skip in _SKIPS}

    def apply(self, batch: Batch, model: Model) -> Batch:
        lattices = batch.lattices
        split = split_by_history(lattices.graph, lattices.costs(), _LEAST_POSTERIOR)
        graph = split.graph._replace(features=lattices.graph.features[split.origin])
        ids = lattices.vocab.ids_in(self.vocab)
        batch = batch.rewrite(replace(lattices, graph=graph), split.origin)
        arcs = np.flatnonzero(graph.label != EPSILON)
        words = Ragged(np.arange(len(arcs) + 1), ids[graph.label[arcs]])
        for skip, fst, name in zip(_SKIPS, self.bigrams, self.features, strict=True):
            earlier = ids[split.words[skip, graph.sources()[arcs]]]
            pairs = Ragged(2 * words.offsets, np.column_stack([earlier, words.values]).ravel())
            pairs, costs = pairs.filtered(pairs.values != EPSILON), np.zeros(len(graph.label))
            costs[arcs] = score_words(fst, pairs, fst.start, add_end=False)[pairs.offsets[1:] - 1]
            costs[arcs] -= score_sentences(fst, words, 0, add_end=False)
            batch = batch.with_feature(name, costs, model.weights[name])
        return batch


def _deal_words(text: Ragged, hands: int) -> Ragged:
    """Each sentence dealt out in turn to so many rows, in which neighbours were that many places apart."""
    sentence = text.owners()
    row = hands * sentence + (np.arange(len(sentence)) - text.offsets[sentence]) % hands
    return Ragged.from_lengths(np.bincount(row, minlength=hands * text.size), text.values[stable_argsort(row)])
