"""A pre-orderer for distant language pairs: a conditional random field over BTG trees, which are never observed."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs, Records
from fstmt.core.jit import inline, kernel, with_room
from fstmt.core.ragged import Ragged
from fstmt.core.table import VACANT, new_table, slot_of
from fstmt.reorder.chart import ROLES, SWAPPED, Chart, draw_order, find_usage, weigh_rules
from fstmt.reorder.orders import ends_block
from fstmt.reorder.spans import Sentence, learn_spans, score_spans, untrained_weights

MAX_PIECE = 40  # parsing takes cubic time, so longer lines go in pieces
_MIN_PIECE = 16
_SURE_BREAK = 0.9
_EPOCHS = 3
_MAX_SPANS = 12_000_000  # in all epochs together, unless one alone has more
_RATE = 0.05
_PAIR_REWARD = 2.5

# `draws` of the orders drawn for a piece went on to `word` after the words in `covered`, of which `last` came last.
STEP = np.dtype(
    [("covered", "i8"), ("piece", "i4"), ("place", "i4"), ("last", "i4"), ("word", "i4"), ("draws", "i4")], align=True
)


class _Pieces(NamedTuple):
    offsets: Longs
    words: Ints
    classes: Ints


@dataclass(frozen=True)
class Parser:
    weights: Floats
    breaks: Floats  # for each word, how often nothing moves across the gap after it
    longest: int  # piece

    @staticmethod
    def train(words: Ragged, classes: Ints, order: Longs, vocab_size: int) -> "Parser":
        clean = ends_block(order)
        seen, broken = (np.bincount(words.values, weights, vocab_size) for weights in (None, clean))
        breaks = ((broken + clean.mean()) / (seen + 2)).astype(np.float32)
        longest = int(np.clip(np.quantile(words.lengths, 0.999), _MIN_PIECE, MAX_PIECE))
        parser = Parser(untrained_weights(len(order)), breaks, longest)
        pieces, rank = _Pieces(parser.cut(words), words.values, classes), np.argsort(order)
        lengths, random = np.diff(pieces.offsets), np.random.default_rng(0)
        epochs = int(np.clip(_MAX_SPANS // (lengths * (lengths + 1) // 2).sum(), 1, _EPOCHS))
        visits = np.concatenate([random.permutation(len(lengths)) for _ in range(epochs)])
        room = Sentence.with_room_for(longest), Chart.with_room_for(longest)
        errors = np.zeros_like(room[1].scores)
        batches = np.array_split(visits, len(visits) // 1000 + 1)
        for done, batch in enumerate(batches):
            rate = _RATE * min(1, 2 - 2 * done / len(batches))
            _learn(parser.weights, pieces, rank, batch, *room, errors, rate)
        return parser

    def cut(self, words: Ragged) -> Longs:
        """The offsets of the pieces. Long lines break where words seldom cross, which finds their punctuation."""
        breaks = self.breaks[words.values]
        sure = np.flatnonzero(np.repeat(words.lengths > self.longest, words.lengths) & (breaks > _SURE_BREAK))
        offsets, more = np.union1d(words.offsets, sure + 1), []
        for start, end in pairwise(offsets.tolist()):
            while end - start > self.longest:
                start += self.longest // 3
                start += 1 + int(breaks[start : start + self.longest - self.longest // 3].argmax())
                more.append(start)
        return np.union1d(offsets, np.array(more, np.int64))

    def draw(self, offsets: Longs, words: Ints, classes: Ints, draws: int) -> Records:
        """The STEPs of `draws` random orders of each piece. They depend on nothing but the piece's words."""
        room = Sentence.with_room_for(self.longest), Chart.with_room_for(self.longest)
        return _draw(self.weights, _Pieces(offsets, words, classes), *room, draws)


@kernel
def _learn(
    weights: Floats,
    pieces: _Pieces,
    rank: Longs,
    visits: Longs,
    sentence: Sentence,
    chart: Chart,
    errors: Floats,
    rate: float,
) -> None:
    """Move the model towards itself with a reward for each pair of words in the right order.

    So it picks its own trees for an order, and the nearest ones for an order that has none.
    """
    for piece in visits:
        first, length = pieces.offsets[piece], pieces.offsets[piece + 1] - pieces.offsets[piece]
        _score(weights, pieces, piece, sentence, chart)
        for rewarded in range(2):
            weigh_rules(chart, length)
            find_usage(chart, length)
            for start in range(length):
                for end in range(start + 1, length + 1):
                    for role in range(ROLES):
                        usage = chart.usage[start, end, role]
                        errors[start, end, role] = errors[start, end, role] - usage if rewarded else usage
                    swapped = rank[first + start] > rank[first + end - 1]
                    chart.scores[start, end, SWAPPED] += _PAIR_REWARD if swapped else -_PAIR_REWARD
        learn_spans(weights, sentence, length, errors, rate)


@inline
def _score(weights: Floats, pieces: _Pieces, piece: int, sentence: Sentence, chart: Chart) -> None:
    first, end = pieces.offsets[piece], pieces.offsets[piece + 1]
    score_spans(weights, pieces.words[first:end], pieces.classes[first:end], sentence, chart.scores)


@kernel
def _draw(weights: Floats, pieces: _Pieces, sentence: Sentence, chart: Chart, draws: int) -> Records:
    order, ends = np.empty(MAX_PIECE, np.int32), np.empty(MAX_PIECE, np.int32)
    steps, count = np.empty(1, STEP), 0
    for piece in range(len(pieces.offsets) - 1):
        length = pieces.offsets[piece + 1] - pieces.offsets[piece]
        _score(weights, pieces, piece, sentence, chart)
        weigh_rules(chart, length)
        steps, seen = with_room(steps, count + draws * length), new_table(draws * length)
        step_in = np.empty(len(seen), np.int64)
        for seed in range(draws):
            draw_order(chart, length, seed, order, ends)
            covered, last = 0, -1
            for place in range(length):
                word: int = np.int64(order[place])  # type: ignore[assignment]
                key = covered << 16 | last + 1 << 8 | word
                slot = slot_of(seen, key)
                if seen[slot] == VACANT:
                    seen[slot], step_in[slot], step = key, count, steps[count]
                    step.covered, step.piece, step.place, step.last, step.word = covered, piece, place, last, word
                    step.draws = 0
                    count += 1
                steps[step_in[slot]].draws += 1
                covered, last = covered | 1 << word, word
    return steps[:count]
