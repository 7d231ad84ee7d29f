"""A pre-orderer for distant language pairs: a CRF over latent bracketing transduction grammar (BTG) trees."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Gt, Le

from fstmt.core.arrays import Array, Floats, Ints, Longs, Records, long
from fstmt.core.hash_table import VACANT, find_slot, new_table
from fstmt.core.invariants import Shape, is_power_of_two, require
from fstmt.core.jit import ensure_capacity, inline, kernel
from fstmt.core.loglinear import WEIGHT_STEP
from fstmt.core.ragged import Ragged
from fstmt.reorder.btg_chart import (
    PADDED_ROLES,
    SWAPPED,
    BtgChart,
    run_inside,
    run_outside,
    sample_order,
    start_sampling,
)
from fstmt.reorder.btg_features import SpanFeatures, finish_weights, initial_weights, score_spans, update_span_weights
from fstmt.reorder.reference_order import find_block_ends

MAX_PIECE = 40  # words; parsing takes cubic time, so longer lines are split into pieces
_MIN_PIECE = 16
_BREAK_THRESHOLD = 0.9
_EPOCHS = 3
_MAX_SPANS = 12_000_000  # in all epochs together, unless one alone has more
_LEARNING_RATE = 0.05
_PAIR_REWARD = 2.5

_DRAWS = 32
_CONFIDENCE = 1.3  # scales the trained scores, so that fewer of the draws are spent on unlikely orders
_SHARPENING = 1000  # scores that are multiplied by this leave a chance only to the best tree

# A step of the orders sampled for a piece: `draws` of them put `word` right after `last`, which is -1 at the start.
# Words are positions within the piece. `previous` is an earlier step that ends where this one begins, or -1.
SAMPLED_STEP = np.dtype([("piece", "i4"), ("previous", "i4"), ("last", "i4"), ("word", "i4"), ("draws", "i4")])


class _SentencePieces(NamedTuple):
    """Stretches of text that are parsed separately: piece p has the tokens `offsets[p]:offsets[p + 1]`."""

    offsets: Longs
    words: Ints
    classes: Ints


@dataclass(frozen=True)
class BtgParser:
    """A trained BTG pre-orderer: the weights of hashed span features, and where to split long lines."""

    weights: Annotated[Array, Shape(None, PADDED_ROLES)]
    breaks: Floats  # for each word id, the probability that no word moves across the gap after it
    longest: Annotated[int, Ge(_MIN_PIECE), Le(MAX_PIECE)]  # the most words in a piece
    # The defaults are those of models that were stored without these fields.
    weight_step: Annotated[float, Gt(0), Le(1)] = 1.0  # the value of one unit of a weight
    draws: Annotated[int, Ge(1), Le(1000)] = 100  # how many orders of each piece to sample

    def check_invariants(self) -> None:
        is_table = self.weights.dtype in (np.int8, np.float32) and is_power_of_two(len(self.weights))
        require(is_table, "weights", "are not a hashed table")

    @staticmethod
    def train(words: Ragged, classes: Ints, order: Longs, vocab_size: int, most_epochs: int = _EPOCHS) -> "BtgParser":
        """Train by AdaGrad to predict `order`, the positions of `words` in the order of their translation."""
        is_break = find_block_ends(order)
        seen, broken = (np.bincount(words.values, weights, vocab_size) for weights in (None, is_break))
        breaks = ((broken + is_break.mean()) / (seen + 2)).astype(np.float32)
        longest = int(np.clip(np.quantile(words.lengths, 0.999), _MIN_PIECE, MAX_PIECE))
        parser = BtgParser(initial_weights(len(order)), breaks, longest)
        pieces, rank = _SentencePieces(parser.split_into_pieces(words), words.values, classes), np.argsort(order)
        lengths, random = np.diff(pieces.offsets), np.random.default_rng(0)
        epochs = int(np.clip(_MAX_SPANS // (lengths * (lengths + 1) // 2).sum(), 1, most_epochs))
        visits = np.concatenate([random.permutation(len(lengths)) for _ in range(epochs)])
        workspace = SpanFeatures.allocate(longest), BtgChart.allocate(longest)
        gradient = np.zeros_like(workspace[1].scores)
        batches = np.array_split(visits, len(visits) // 1000 + 1)
        for done, batch in enumerate(batches):
            rate = _LEARNING_RATE * min(1, 2 - 2 * done / len(batches))
            _train_on_pieces(parser.weights, pieces, rank, batch, *workspace, gradient, rate)
        return replace(
            parser, weights=finish_weights(parser.weights), weight_step=_CONFIDENCE * WEIGHT_STEP, draws=_DRAWS
        )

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

    def sample_orders(self, offsets: Longs, words: Ints, classes: Ints) -> Records:
        """Sample orders of each piece, as SAMPLED_STEP records. They depend only on the piece's words."""
        longest, pieces = int(np.diff(offsets).max(initial=1)), _SentencePieces(offsets, words, classes)
        workspace = SpanFeatures.allocate(longest), BtgChart.allocate(longest)
        return _sample_steps(self.weights, self.weight_step, pieces, *workspace, self.draws)

    def find_best_order(self, words: Ragged, classes: Ints) -> Longs:
        """The positions of `words`, as the best tree of each piece arranges them."""
        offsets = self.split_into_pieces(words)
        sure = replace(self, weight_step=_SHARPENING * self.weight_step, draws=1)
        steps = sure.sample_orders(offsets, words.values, classes)
        return offsets[steps["piece"]] + steps["word"]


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
        own = slice(first, first + length)
        score_spans(weights, 1.0, pieces.words[own], pieces.classes[own], sentence, chart.scores)
        for rewarded in range(2):
            run_inside(chart, length)
            run_outside(chart, length)
            for start in range(length):
                for end in range(start + 1, length + 1):
                    usage, errors = chart.marginals[start, end], gradient[start, end]
                    for role in range(PADDED_ROLES):
                        errors[role] = errors[role] - usage[role] if rewarded else usage[role]
                    swapped = rank[first + start] > rank[first + end - 1]
                    chart.scores[start, end, SWAPPED] += _PAIR_REWARD if swapped else -_PAIR_REWARD
        update_span_weights(weights, sentence, length, gradient, rate)


@kernel
def _sample_steps(
    weights: Array, scale: float, pieces: _SentencePieces, sentence: SpanFeatures, chart: BtgChart, draws: int
) -> Records:
    """Parse each piece, sample `draws` trees from its chart, and count the distinct steps of their orders."""
    order, ends = np.empty(len(chart.scores), np.int32), np.empty(len(chart.scores), np.int32)
    steps, count = np.empty(4 * len(pieces.words), SAMPLED_STEP), long(0)
    for piece in range(len(pieces.offsets) - 1):
        first, length = pieces.offsets[piece], pieces.offsets[piece + 1] - pieces.offsets[piece]
        own = slice(first, first + length)
        score_spans(weights, scale, pieces.words[own], pieces.classes[own], sentence, chart.scores)
        run_inside(chart, length)
        start_sampling(chart, length)
        steps, seen = ensure_capacity(steps, count + draws * length), new_table(draws * length)
        step_in = np.empty(len(seen), np.int32)
        for _ in range(draws):
            sample_order(chart, length, order, ends)
            count = _count_steps(order[:length], piece, seen, step_in, steps, count)
    return steps[:count]


@inline
def _count_steps(order: Ints, piece: int, seen: Longs, step_in: Ints, steps: Records, count: int) -> int:
    """Add a draw to each step of an order, and append those that are not `seen`. Returns the new number of steps."""
    covered, last, previous = long(0), long(-1), long(-1)
    for word in order:
        key = covered << 16 | last + 1 << 8 | word
        slot = find_slot(seen, key)
        if seen[slot] == VACANT:
            seen[slot], step_in[slot], step = key, count, steps[count]
            step.piece, step.previous, step.last, step.word, step.draws = piece, previous, last, word, 0
            count += 1
        covered, last, previous = covered | 1 << long(word), long(word), long(step_in[slot])
        steps[previous].draws += 1
    return count
