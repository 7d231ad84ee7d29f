"""The answers that whole words had in training, which a character model repeats rather than guessing again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import xxhash
from numpy.typing import NDArray

from fstmt.cascade.batch import NO_ARC, Batch, Forced
from fstmt.cascade.contracts import SourceStage
from fstmt.cascade.model import Feature, Model, Position
from fstmt.core.arrays import Array, Floats
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.invariants import check_lengths, require
from fstmt.core.ragged import Ragged, check_rows, concatenate_ranges
from fstmt.core.trie import Trie
from fstmt.core.vocab import UNKNOWN, Vocab
from fstmt.fst.build import chains
from fstmt.fst.graph import Graph
from fstmt.fst.paths import best_paths, path_labels
from fstmt.text.letters import SPACE

REMEMBERED_FEATURES = {"remembered": Feature(1.0, "a rare answer for this word in training")}
_TIE_BREAK = 1e-3


@dataclass(frozen=True)
class RememberedWords(SourceStage):
    """Replaces the letters of a training word by an arc for each of its answers. It has a row for each such pair.

    A lattice counts as its best path.
    """

    position = Position.INPUT
    is_optional_in_export = True
    is_tuned = False  # weights matter only for new words
    features = REMEMBERED_FEATURES
    keys: NDArray[np.uint64]  # the words' 64-bit hashes, in rising order
    answers: Ragged
    costs: Floats  # -ln of the answer's share of the word's count

    def check_fit(self, model: Model) -> None:
        require(model.text.letters, "", "needs a model of letters")
        require((self.keys[1:] >= self.keys[:-1]).all(), "keys", "do not rise")
        check_rows(len(self.keys), len(model.target_vocab), answers=self.answers)
        check_lengths(len(self.keys), costs=self.costs)

    def apply(self, batch: Batch, model: Model) -> Batch:
        assert model.text.letters
        graph = batch.lattices.graph
        has_one_path = batch.is_text and not batch.earlier
        best = graph.labels() if has_one_path else path_labels(graph, best_paths(graph, batch.lattices.costs()))
        words = batch.lattices.vocab.decode(best)
        keys = _hash_words(words)
        first, end = np.searchsorted(self.keys, keys), np.searchsorted(self.keys, keys, "right")
        seen, rows, owner = end > first, concatenate_ranges(first, end), np.repeat(np.arange(len(words)), end - first)
        batch = batch.with_feature("remembered", np.zeros(len(batch.lattices.graph.label)), model.weights["remembered"])
        graph = batch.lattices.graph
        bins = Ragged.from_lengths((end - first)[seen], np.full(len(rows), UNKNOWN))
        features = np.pad(self.costs[rows, None], ((0, 0), (graph.features.shape[1] - 1, 0)))
        choices = chains(np.arange(bins.size + 1), bins, features)
        picked = np.where(seen, graph.size + np.cumsum(seen) - 1, np.arange(graph.size))
        merged, arcs = Graph.concatenate([graph, choices]).take(picked)
        letters, offsets = np.arange(len(graph.label)), graph.arc_offsets
        origins = (np.append(letters, ends)[arcs] for ends in (offsets[owner], offsets[owner + 1] - 1))
        # As one token that no n-gram model knows, every answer costs the same but for its share of the count.
        answers = map(model.text.letters.restore, model.target_vocab.decode(self.answers.take(rows)))
        forced = [
            Forced("".join(words[word]), [answer.replace(" ", SPACE) + SPACE])
            for word, answer in zip(owner.tolist(), answers, strict=True)
        ]
        which = np.maximum(arcs - len(letters), NO_ARC)
        return batch.rewrite(replace(batch.lattices, graph=merged), *origins).with_forced(forced, which)


def remember_words(
    source: Ragged, target: Ragged, counts: Array, source_vocab: Vocab, spellings: bool
) -> RememberedWords:
    """The answers of a corpus's words, by their `counts`.

    A tie goes to the answer that is listed first or, among `spellings`, to the one that is commoner overall.
    """
    answer, counts = Trie.of(target)[1], np.maximum(counts, _TIE_BREAK)
    pairs, firsts = intern_keys(pair_keys(Trie.of(source)[1], answer))
    keys, totals = _hash_words(source_vocab.decode(source.take(firsts))), np.bincount(pairs, counts)
    order = np.lexsort((-np.bincount(answer, counts)[answer[firsts]] * spellings, -totals, keys))
    keys, totals = keys[order], totals[order]
    word = np.searchsorted(keys, keys)
    costs = np.log(np.bincount(word, totals)[word] / totals) + _TIE_BREAK * (np.arange(len(word)) > word)
    return RememberedWords(keys, target.take(firsts[order]), costs.astype(np.float32))


def _hash_words(words: Sequence[Sequence[str]]) -> Array:
    return np.fromiter((xxhash.xxh3_64_intdigest("".join(word).encode()) for word in words), np.uint64, len(words))
