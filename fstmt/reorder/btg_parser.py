"""A pre-orderer for distant language pairs: a CRF over latent bracketing transduction grammar (BTG) trees."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Le

from fstmt.core.arrays import Floats, Ints, Longs, Records
from fstmt.core.hash_table import VACANT, find_slot, new_table
from fstmt.core.invariants import Shape, is_power_of_two, require
from fstmt.core.jit import ensure_capacity, inline, kernel
from fstmt.core.ragged import Ragged
from fstmt.reorder.btg_chart import ROLES, SWAPPED, BtgChart, run_inside, run_outside, sample_order
from fstmt.reorder.btg_features import SpanFeatures, initial_weights, score_spans, update_span_weights
from fstmt.reorder.reference_order import find_block_ends

MAX_PIECE = 40  # words; parsing takes cubic time, so longer lines are split into pieces
_MIN_PIECE = 16
_BREAK_THRESHOLD = 0.9
_EPOCHS = 3
_MAX_SPANS = 12_000_000  # in all epochs together, unless one alone has more
_LEARNING_RATE = 0.05
_PAIR_REWARD = 2.5

# A step of the orders sampled for a piece: `draws` of them put `word` at `place`, after the words in the bit set
# `covered`, of which `last` came last. Words are positions within the piece.
SAMPLED_STEP = np.dtype(
    [("covered", "i8"), ("piece", "i4"), ("place", "i4"), ("last", "i4"), ("word", "i4"), ("draws", "i4")], align=True
)


class _SentencePieces(NamedTuple):
    """Stretches of text that are parsed separately: piece p has the tokens `offsets[p]:offsets[p + 1]`."""

    offsets: Longs
    words: Ints
    classes: Ints


@dataclass(frozen=True)
class BtgParser:
    """A trained BTG pre-orderer: the weights of hashed span features, and where to split long lines."""

    weights: Annotated[Floats, Shape(None, ROLES + 1)]
    breaks: Floats  # for each word id, the probability that no word moves across the gap after it
    longest: Annotated[int, Ge(_MIN_PIECE), Le(MAX_PIECE)]  # the most words in a piece

    def check_invariants(self) -> None:
        require(is_power_of_two(len(self.weights)), "weights", "are not a hashed table")

    @staticmethod
    def train(words: Ragged, classes: Ints, order: Longs, vocab_size: int) -> "BtgParser":
        """Train by AdaGrad to predict `order`, the positions of `words` in the order of their translation."""
        is_break = find_block_ends(order)
        seen, broken = (np.bincount(words.values, weights, vocab_size) for weights in (None, is_break))
        breaks = ((broken + is_break.mean()) / (seen + 2)).astype(np.float32)
        longest = int(np.clip(np.quantile(words.lengths, 0.999), _MIN_PIECE, MAX_PIECE))
        parser = BtgParser(initial_weights(len(order)), breaks, longest)
        pieces, rank = _SentencePieces(parser.split_into_pieces(words), words.values, classes), np.argsort(order)
        lengths, random = np.diff(pieces.offsets), np.random.default_rng(0)
        epochs = int(np.clip(_MAX_SPANS // (lengths * (lengths + 1) // 2).sum(), 1, _EPOCHS))
        visits = np.concatenate([random.permutation(len(lengths)) for _ in range(epochs)])
        workspace = SpanFeatures.allocate(longest), BtgChart.allocate(longest)
        gradient = np.zeros_like(workspace[1].scores)
        batches = np.array_split(visits, len(visits) // 1000 + 1)
        for done, batch in enumerate(batches):
            rate = _LEARNING_RATE * min(1, 2 - 2 * done / len(batches))
            _train_on_pieces(parser.weights, pieces, rank, batch, *workspace, gradient, rate)
        return parser

    def split_into_pieces(self, words: Ragged) -> Longs:
        """The offsets of pieces of at most `longest` words. Long lines are split where words seldom cross."""
        breaks = self.breaks[words.values]
        sure = np.flatnonzero(np.repeat(words.lengths > self.longest, words.lengths) & (breaks > _BREAK_THRESHOLD))
        offsets, more = np.union1d(words.offsets, sure + 1), []
        for start, end in pairwise(offsets.tolist()):
            while end - start > self.longest:
                start += self.longest // 3
                start += 1 + int(breaks[start : start + self.longest - self.longest // 3].argmax())
                more.append(start)
        return np.union1d(offsets, np.array(more, np.int64))

    def sample_orders(self, offsets: Longs, words: Ints, classes: Ints, draws: int) -> Records:
        """Sample `draws` orders of each piece, as SAMPLED_STEP records. They depend only on the piece's words."""
        longest = int(np.diff(offsets).max(initial=1))
        workspace = SpanFeatures.allocate(longest), BtgChart.allocate(longest)
        return _sample_steps(self.weights, _SentencePieces(offsets, words, classes), *workspace, draws)


@kernel
def _train_on_pieces(
    weights: Floats,
    pieces: _SentencePieces,
    rank: Longs,
    visits: Longs,
    sentence: SpanFeatures,
    chart: BtgChart,
    gradient: Floats,
    rate: float,
) -> None:
    """Take one gradient step for each piece in `visits`. `rank` has each token's place in the reference order.

    The gradient is the difference between the span marginals under the model and under the model plus a reward for each
    pair of words in the right order. So no reference tree is needed, even for an order that no BTG tree yields.
    """
    for piece in visits:
        first, length = pieces.offsets[piece], pieces.offsets[piece + 1] - pieces.offsets[piece]
        _score_piece(weights, pieces, piece, sentence, chart)
        for rewarded in range(2):
            run_inside(chart, length)
            run_outside(chart, length)
            for start in range(length):
                for end in range(start + 1, length + 1):
                    for role in range(ROLES):
                        usage = chart.marginals[start, end, role]
                        gradient[start, end, role] = gradient[start, end, role] - usage if rewarded else usage
                    swapped = rank[first + start] > rank[first + end - 1]
                    chart.scores[start, end, SWAPPED] += _PAIR_REWARD if swapped else -_PAIR_REWARD
        update_span_weights(weights, sentence, length, gradient, rate)


@inline
def _score_piece(weights: Floats, pieces: _SentencePieces, piece: int, sentence: SpanFeatures, chart: BtgChart) -> None:
    first, end = pieces.offsets[piece], pieces.offsets[piece + 1]
    score_spans(weights, pieces.words[first:end], pieces.classes[first:end], sentence, chart.scores)


@kernel
def _sample_steps(
    weights: Floats, pieces: _SentencePieces, sentence: SpanFeatures, chart: BtgChart, draws: int
) -> Records:
    """Parse each piece, sample `draws` trees from its chart, and count the distinct steps of their orders."""
    order, ends = np.empty(MAX_PIECE, np.int32), np.empty(MAX_PIECE, np.int32)
    steps, count = np.empty(1, SAMPLED_STEP), 0
    for piece in range(len(pieces.offsets) - 1):
        length = pieces.offsets[piece + 1] - pieces.offsets[piece]
        _score_piece(weights, pieces, piece, sentence, chart)
        run_inside(chart, length)
        steps, seen = ensure_capacity(steps, count + draws * length), new_table(draws * length)
        step_in = np.empty(len(seen), np.int64)
        for seed in range(draws):
            sample_order(chart, length, seed, order, ends)
            covered, last = 0, -1
            for place in range(length):
                word: int = np.int64(order[place])  # type: ignore[assignment]
                key = covered << 16 | last + 1 << 8 | word
                slot = find_slot(seen, key)
                if seen[slot] == VACANT:
                    seen[slot], step_in[slot], step = key, count, steps[count]
                    step.covered, step.piece, step.place, step.last, step.word = covered, piece, place, last, word
                    step.draws = 0
                    count += 1
                steps[step_in[slot]].draws += 1
                covered, last = covered | 1 << word, word
    return steps[:count]
