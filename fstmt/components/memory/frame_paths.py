"""Adding the frames of close matches to a batch, each as further paths beside the model's own word orders.

A frame's paths reuse the arcs that the sentence had before reordering. So whatever an earlier stage has decided, such
as a glossary term or the copy of a placeholder, holds on them too.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fstmt.cascade.batch import END, ESTIMATE, MATCH, NO_ARC, Attribute, Batch, Forced
from fstmt.cascade.model import Model
from fstmt.cascade.results import Match
from fstmt.components.memory.pricing import Prices, price_translations
from fstmt.components.memory.token_arcs import TokenArcs
from fstmt.core.arrays import Array, Bools, Doubles, Floats, Longs
from fstmt.core.vocab import EPSILON, UNKNOWN
from fstmt.fst.build import UnsortedGraph, untangle
from fstmt.models.memory.frames import Slot

# How much cheaper than the model's own a stored word is, and a whole frame, at two similarities. Between those, it
# follows a straight line. These were chosen on held-out catalogues in three languages.
_SIMILARITIES, _WORD_MARGINS, _FRAME_MARGINS = (0.5, 1.0), (-1.0, 4.0), (-3.0, 3.0)
_RETRANSLATION_COST = 1.0  # of giving up a stored word beside a change


class Frame(NamedTuple):
    """The plan for one sentence of a batch."""

    sentence: int
    tokens: list[str]
    slots: list[Slot]
    match: Match
    similarity: float


class _Layout:
    """The states of some frames, and what goes between them.

    Each list has rows of a frame, a source state, a next state, and the first and the end of a range of tokens.
    """

    def __init__(self, batch: Batch, tokens: TokenArcs, frames: Sequence[Frame]) -> None:
        self.states, first_state = batch.lattices.graph.states, batch.lattices.graph.first_state.tolist()
        self.stretches, self.stored, self.skips = (list[tuple[int, int, int, int, int]]() for _ in range(3))
        self.slots = list[tuple[list[str], Slot]]()  # for each row of `stored`, its source tokens and its slot
        for number, frame in enumerate(frames):
            state, first = first_state[frame.sentence], tokens.first_token[frame.sentence]
            for index, slot in enumerate(frame.slots, 1):
                following = first_state[frame.sentence + 1] - 1 if index == len(frame.slots) else self._add_state()
                positions = slot.positions
                if slot.target:
                    span = (first + positions[0], first + positions[-1] + 1) if positions else (NO_ARC, 0)
                    self.stored.append((number, state, following, *span))
                    self.slots.append(([frame.tokens[position] for position in positions], slot))
                if not slot.is_fixed:
                    self._add_stretches(number, state, following, [first + position for position in positions])
                state = following

    def _add_state(self) -> int:
        self.states += 1
        return self.states - 1

    def _add_stretches(self, frame: int, state: int, last_state: int, tokens: list[int]) -> None:
        """A stretch for each run of consecutive tokens, or a skip if there are none."""
        if not tokens:
            self.skips.append((frame, state, last_state, NO_ARC, 0))
        first = 0
        for end, token in enumerate(tokens, 1):
            if end == len(tokens) or tokens[end] != token + 1:
                following = last_state if end == len(tokens) else self._add_state()
                self.stretches.append((frame, state, following, tokens[first], token + 1))
                state, first = following, end


class _NewArcs(NamedTuple):
    """The arcs of some frames: the stored translations, then the skips, and then the copied arcs."""

    frame: Longs
    source: Longs
    next_state: Longs
    label: Array
    origin: Longs  # in the batch before reordering
    last_origin: Longs
    features: Floats


def add_frames(batch: Batch, model: Model, tokens: TokenArcs, frames: Sequence[Frame]) -> Batch:
    """The batch with the frames' paths. Their prices go in its last feature."""
    layout, graph = _Layout(batch, tokens, frames), batch.lattices.graph
    new, states = _make_arcs(batch, layout, tokens)
    sources, slots = zip(*layout.slots, strict=True)
    prices = price_translations(model, sources, [slot.target for slot in slots])
    similarity = np.array([frame.similarity for frame in frames])[new.frame]
    new.features[:, -1] = _price_arcs(new, slots, prices, similarity, new.source < graph.states)
    columns = (graph.sources(), new.source), (graph.next_state, new.next_state), (graph.label, new.label)
    arcs = *map(np.concatenate, columns), np.vstack([graph.features, new.features])
    merged, order = untangle(UnsortedGraph(states, graph.first_state[:-1], graph.first_state[1:] - 1, *arcs))

    def extend(name: str, own: Attribute) -> Attribute:
        origin, earlier = new.last_origin if name == END else new.origin, tokens.batch.attributes.get(name)
        added = earlier.follow(origin).rows if earlier else np.full(len(origin), NO_ARC)
        return Attribute(own.table, np.append(own.rows, added)[order])

    attributes = {name: extend(name, own) for name, own in batch.attributes.items()}
    batch, added = (
        replace(batch, lattices=replace(batch.lattices, graph=merged), attributes=attributes),
        order - len(graph.label),
    )
    stored = np.where(added < len(slots), np.maximum(added, NO_ARC), NO_ARC)
    batch = batch.with_forced([Forced(" ".join(source), slot.target) for source, slot in layout.slots], stored)
    batch = batch.with_values(ESTIMATE, prices.machines.tolist(), stored)
    frame_of = np.where(added < 0, NO_ARC, new.frame[np.maximum(added, 0)])
    return batch.with_values(MATCH, [frame.match for frame in frames], frame_of)


def _make_arcs(batch: Batch, layout: _Layout, tokens: TokenArcs) -> tuple[_NewArcs, int]:
    """The arcs of a layout, and the new number of states."""
    old = tokens.batch.lattices
    owner, source, target, first, end = np.array(layout.stretches, np.int64).reshape(-1, 5).T
    copies, states = tokens.copy_stretches(first, end, source, target, layout.states)
    frame, source, target, first, end = np.array(layout.stored + layout.skips, np.int64).T
    labels = np.repeat([UNKNOWN, EPSILON], [len(layout.stored), len(layout.skips)])
    features = np.zeros((len(frame) + len(copies.origin), len(batch.lattices.weights)), np.float32)
    features[len(frame) :, : len(old.weights)] = old.graph.features[copies.origin]
    arcs = _NewArcs(
        np.append(frame, owner[copies.stretch]),
        np.append(source, copies.source),
        np.append(target, copies.next_state),
        np.append(labels, old.vocab.ids_in(batch.lattices.vocab)[old.graph.label[copies.origin]]),
        np.append(tokens.find_first_arcs(first), copies.origin),
        np.append(tokens.find_first_arcs(end - 1), copies.origin),
        features,
    )
    return arcs, states


def _price_arcs(new: _NewArcs, slots: Sequence[Slot], prices: Prices, similarity: Doubles, enters: Bools) -> Doubles:
    """The cost of each new arc. Those that `enters` marks begin a frame, and bear its own margin."""
    stored, is_open = slice(len(slots)), np.array([not slot.is_fixed and bool(slot.positions) for slot in slots])
    margins = np.interp(similarity[stored], _SIMILARITIES, _WORD_MARGINS) * [len(slot.positions) for slot in slots]
    # A frame pays in advance for giving up each of its open slots, and gets that back for each that it keeps.
    deposits = _RETRANSLATION_COST * is_open
    entry = np.bincount(new.frame[stored], deposits)[new.frame] - np.interp(similarity, _SIMILARITIES, _FRAME_MARGINS)
    costs = entry * enters
    costs[stored] += prices.level - margins - deposits
    return costs
