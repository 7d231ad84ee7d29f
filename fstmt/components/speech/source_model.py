"""What the source language model says about writing a few words of a lattice in another way.

It is a trigram model, so a change alters only its own cost and that of the two words after it. Those are scored in a
window, whose outer words come from the best path through the change.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from fstmt.cascade.contracts import SourceStage
from fstmt.cascade.model import Model
from fstmt.components.speech.spelling import flag_words, is_mark
from fstmt.core.arrays import Array, Bools, Doubles, Floats, Ints, Records
from fstmt.core.jit import kernel
from fstmt.core.vocab import END, EPSILON, START, Vocab
from fstmt.fst.arc_context import CENTRE, NO_ARC, Context, WordFeatures, compute_context
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.machine import Fst, follow_label
from fstmt.text.sentences import SentenceSplitter

_HISTORY = 2  # words


def list_pairs_in_terms(model: Model) -> set[tuple[str, str]]:
    """The tokens, in lower case, that are neighbours in a phrase which a stage matches. Nothing may part them."""
    phrases = chain.from_iterable(stage.get_phrases() for stage in model.select(SourceStage))
    return {pair for phrase in phrases for pair in pairwise(map(str.lower, model.text.source_tokens(phrase)))}


class SourceModel:
    """A model's knowledge of how its source language is written."""

    def __init__(self, model: Model, lm: Fst | None, comma: str) -> None:
        """`comma` is the mark that `lm` has read, or blank if it has read none."""
        self.lm, self.vocab, self.comma = lm, model.source_vocab, comma
        self.pairs_in_terms = model.derive(list_pairs_in_terms)
        self._splitter = SentenceSplitter(model.text.source.casing if model.text.source else None)
        ids = np.arange(len(self.vocab), dtype=np.int32)
        self.word_features = WordFeatures(ids, ids)

    def is_abbreviation(self, word: str) -> bool:
        """Whether a full stop after the word would end no sentence of written text."""
        return len(self._splitter.split(f"a {word}. A")) == 1

    def label_words(self, vocab: Vocab) -> Ints:
        """The language model's label for each id of a vocabulary. It skips the marks that it has not read."""
        labels = vocab.ids_in(self.vocab)
        labels[flag_words(vocab, lambda word: is_mark(word) and word != self.comma)] = EPSILON
        return labels

    def score(self, windows: Array) -> Floats:
        """The cost of each row of labels, which is 0 if there is no language model."""
        costs = np.zeros(len(windows), np.float32)
        if self.lm:
            _score_windows(self.lm.rows, int(self.lm.start), np.ascontiguousarray(windows, np.int32), costs)
        return costs


class Neighbours:
    """The words and the pauses around each arc of some lattices."""

    def __init__(self, source: SourceModel, lattices: LatticeBatch) -> None:
        self.source, self.lattices = source, lattices

    @cached_property
    def _context(self) -> Context:
        graph = self.lattices.graph
        labels = self.source.label_words(self.lattices.vocab)[graph.label]
        return compute_context(graph._replace(label=labels), self.lattices.costs(), self.source.word_features)

    @cached_property
    def next_arcs(self) -> Ints:
        """The best arc after each arc, or NO_ARC."""
        return self._context.best_out[self.lattices.graph.next_state]

    @cached_property
    def written_marks(self) -> Bools:
        """Which arcs are marks that the recogniser wrote. An abbreviation's full stop is none."""
        graph, words = self.lattices.graph, self.lattices.vocab.spellings
        marks = flag_words(self.lattices.vocab, is_mark)[graph.label]
        if len(stops := np.flatnonzero(graph.label == self.lattices.vocab.ids.get(".", -1))):
            before = self._context.best_in[graph.sources()[stops]]
            marks[stops] = [arc == NO_ARC or not self.source.is_abbreviation(words[graph.label[arc]]) for arc in before]
        return marks

    def measure_pauses(self) -> Doubles:
        """The seconds of silence after each arc, or NaN where that is not known."""
        if (times := self.lattices.times) is None:
            return np.full(len(self.next_arcs), np.nan)
        return np.where(self.next_arcs == NO_ARC, np.nan, times[self.next_arcs, 0] - times[:, 1])

    def find_open_gaps(self) -> Bools:
        """Whether a mark may follow each arc: it must come between two words, and not inside a term or a word."""
        vocab, label = self.lattices.vocab, self.lattices.graph.label
        following = np.where(self.next_arcs == NO_ARC, EPSILON, label[self.next_arcs])
        is_open = flag_words(vocab, lambda word: not is_mark(word) and word[-1] not in "'@")[label]
        is_open &= flag_words(vocab, lambda word: not (is_mark(word) or word.startswith(("'", "&", "@"))))[following]
        if terms := self.source.pairs_in_terms:
            words = np.array([word.lower() for word in vocab.spellings], object)
            is_open &= np.fromiter(
                (pair not in terms for pair in zip(words[label], words[following], strict=True)), bool
            )
        return is_open

    def score_insertion(self, arcs: Array, labels: Sequence[int]) -> Floats:
        """The cost of the window round the gap after each of the arcs, with these labels in the gap."""
        words = self._context.words[arcs, CENTRE + 1 - _HISTORY : CENTRE + 1 + _HISTORY]
        return self.source.score(np.insert(words, [_HISTORY] * len(labels), labels, axis=1))

    def score_phrases(self, paths: Sequence[Sequence[int]], phrases: Sequence[Sequence[str]]) -> Floats:
        """The cost of the window round each path of arcs, with its phrase in the path's place."""
        encoded, words = self.source.vocab.encode(phrases), self._context.words
        middle = np.full((len(paths), encoded.lengths.max()), EPSILON, np.int32)
        middle[np.arange(middle.shape[1]) < encoded.lengths[:, None]] = encoded.values
        before = words[[path[0] for path in paths], CENTRE - _HISTORY : CENTRE]
        after = words[[path[-1] for path in paths], CENTRE + 1 : CENTRE + 1 + _HISTORY]
        return self.source.score(np.hstack([before, middle, after]))


@kernel
def _score_windows(rows: Records, start: int, windows: Ints, costs: Floats) -> None:
    """Add up each window's costs. START begins a sentence, and whatever follows an END before that is padding."""
    for window in range(len(windows)):
        state, has_ended = 0, False
        for label in windows[window]:
            if label == START:
                state, has_ended = start, False
            elif label != EPSILON and not has_ended:
                state, cost = follow_label(rows, state, label)
                costs[window] += cost
                has_ended = label == END
