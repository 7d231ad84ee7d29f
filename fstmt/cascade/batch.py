"""A batch of lattices on its way through the cascade, with the attributes that follow its arcs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fstmt.cascade.results import Notice, Result
from fstmt.core.arrays import Array, Bools, Doubles, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.vocab import EPSILON, UNKNOWN
from fstmt.fst.epsilons import remove_epsilons
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.levels import compute_levels
from fstmt.grammar.spans import Span, insert_spans

NO_ARC = -1  # in an arc map, the origin of an arc that comes from none

# The attributes that the cascade itself reads. A stage may add others.
START, END = "start", "end"  # the input tokens that a source arc stands for are those in `range(start, end)`
START_TIME, END_TIME = "start time", "end time"  # in seconds, if the input was speech with times
# In a chain, the first and the last token of the first system's input that an arc translates, or -1.
FIRST_SOURCE, LAST_SOURCE = "first source token", "last source token"
FORCED = "forced"  # a Forced
CHOICE_COSTS = "choice costs"  # a cost for each outcome of the word-choice model
DECODER_LABEL = "decoder label"  # what the decoder reads, where that is not the arc's word
RULE_EDGE = "rule edge"  # for an arc that rules wrote: its edge in the table, a Parse
OMITTED = "omitted"  # for an epsilon that leaves a source word out: that word's arc in the table, a Batch
UNORDERED = "unordered"  # after reordering: the arc that it comes from in the table, which is the Batch before
ESTIMATE = "estimate"  # for a forced arc, what the machines are expected to add for its words; it guides the search
MATCH = "match"  # for an arc of a close match's repair, the Match
STEP = "step"  # for a target arc, the arc of the decoder's derivations that it comes from
TARGET_WORD = "target word"  # and its place among all their words
LOCKED = "locked"  # and whether it belongs to a locked translation


class Forced(NamedTuple):
    """A translation that a source arc brings with it. Its label is UNKNOWN, so that no stage rewrites it."""

    source: str
    target: Sequence[str]
    is_locked: bool = False  # if so, no target stage may rewrite it, and no constraint may have it left out
    is_number: bool = False


class Earlier(NamedTuple):
    """What the systems before this one in a chain made of an input."""

    result: Result  # with its source; its text is the line that this system reads
    places: Sequence[range]  # for each of the input's tokens, the words of that source that it is part of


class Attribute(NamedTuple):
    """A value for each arc: arc i has `table[rows[i]]`, or none if `rows[i]` is negative. Arc maps move only `rows`."""

    table: Any  # an array or a list
    rows: Longs

    def follow(self, origin: Array) -> "Attribute":
        """The attribute of new arcs, each of which inherits the value of its origin."""
        return Attribute(self.table, np.append(self.rows, NO_ARC)[origin])

    def to_array(self, missing: float) -> Array:
        """Each arc's value, for a table of numbers."""
        return np.append(self.table, missing)[self.rows]


@dataclass(frozen=True)
class Batch:
    """What stages read and write. Its methods return changed copies, and keep the attributes with their arcs."""

    lattices: LatticeBatch
    lines: Sequence[str | None]  # each input as it was typed, or None if it was a lattice
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    notices: Sequence[tuple[int, Notice]] = ()  # each with its input's index
    has_rivals: bool = False  # whether a stage has given text other wordings, which compete like a lattice's paths
    earlier: Sequence[Earlier] = ()  # in a chain, for each input

    @staticmethod
    def from_input(lattices: LatticeBatch, lines: Sequence[str | None]) -> "Batch":
        """A batch whose arcs are the input tokens. A token's position is the length of the longest path to it.

        The lattices' times become attributes, so that a stage need not know about them.
        """
        graph = lattices.graph
        starts, rows = compute_levels(graph)[graph.sources()], np.arange(len(graph.label))
        attributes = {START: Attribute(starts, rows), END: Attribute(starts + 1, rows)}
        if (times := lattices.times) is not None:
            attributes |= {START_TIME: Attribute(times[:, 0], rows), END_TIME: Attribute(times[:, 1], rows)}
            lattices = replace(lattices, times=None)
        return Batch(lattices, lines, attributes)

    @property
    def is_text(self) -> bool:
        """Whether the inputs were lines of text rather than lattices."""
        return bool(self.lines) and self.lines[0] is not None

    def get_words(self, arcs: Array | None = None) -> list[str]:
        """The word on each of the arcs, by default all. It is "" for an epsilon, and a phrase for a forced arc."""
        arcs = np.arange(len(self.lattices.graph.label)) if arcs is None else arcs
        spellings, labels = self.lattices.vocab.spellings, self.lattices.graph.label[arcs].tolist()
        words = [spellings[label] if label else "" for label in labels]
        if forced := self.attributes.get(FORCED):
            for place in np.flatnonzero(forced.rows[arcs] >= 0).tolist():
                words[place] = forced.table[forced.rows[arcs[place]]].source
        return words

    def get_times(self) -> Doubles | None:
        """Each arc's start and end in seconds, which are NaN if it has none. None if the input has no times."""
        if START_TIME not in self.attributes:
            return None
        return np.column_stack([self.attributes[name].to_array(np.nan) for name in (START_TIME, END_TIME)])

    def get_timed_lattices(self) -> LatticeBatch:
        """The lattices with their times, which undoes `from_input`."""
        return replace(self.lattices, times=self.get_times())

    def find_forced_arcs(self) -> Bools:
        """Which arcs bring their own translation."""
        return self.lattices.graph.label == UNKNOWN

    def find_locked_arcs(self) -> Bools:
        """Which source arcs bring a translation that is locked."""
        is_locked = np.zeros(len(self.lattices.graph.label), np.bool_)
        if forced := self.attributes.get(FORCED):
            arcs = np.flatnonzero(forced.rows >= 0)
            is_locked[arcs] = [forced.table[row].is_locked for row in forced.rows[arcs].tolist()]
        return is_locked

    def rewrite(self, lattices: LatticeBatch, origin: Array, last_origin: Array | None = None) -> "Batch":
        """The batch with new lattices. The arc map `origin` has, for each new arc, the old arc that it comes from.

        An arc that replaces a whole path has the path's first arc in `origin`, and its last in `last_origin`.
        """
        maps = {} if last_origin is None else dict.fromkeys((END, END_TIME, LAST_SOURCE), last_origin)
        attributes = {name: values.follow(maps.get(name, origin)) for name, values in self.attributes.items()}
        return replace(self, lattices=lattices, attributes=attributes)

    def take(self, indices: Sequence[int]) -> "Batch":
        """The inputs at these indices, without their notices."""
        lattices, origin = self.lattices.take(indices)
        lines = [self.lines[index] for index in indices]
        earlier = [self.earlier[index] for index in indices if self.earlier]
        return replace(self.rewrite(lattices, origin), lines=lines, notices=(), earlier=earlier)

    def with_attribute(self, name: str, table: Any) -> "Batch":
        """The batch with an attribute that has the value `table[i]` on arc i."""
        return replace(self, attributes={**self.attributes, name: Attribute(table, np.arange(len(table)))})

    def with_feature(self, name: str, costs: Array | Sequence[float], weight: float) -> "Batch":
        """The batch with one more feature, which has a value on each arc. Lower is better."""
        graph, values = self.lattices.graph, np.asarray(costs, np.float32)
        if values.shape != graph.label.shape or not np.isfinite(values).all():
            raise FstmtError(f"the feature {name} needs a finite number for each of the {len(graph.label)} arcs")
        graph = graph._replace(features=np.column_stack([graph.features, values]))
        weights = self.lattices.weights | {name: weight}
        return replace(self, lattices=replace(self.lattices, graph=graph, weights=weights))

    def with_forced(self, translations: Sequence[Forced], which: Longs) -> "Batch":
        """The batch in which each arc i with `which[i] >= 0` is translated as `translations[which[i]]`."""
        graph = self.lattices.graph._replace(label=np.where(which >= 0, np.int32(UNKNOWN), self.lattices.graph.label))
        return replace(self, lattices=replace(self.lattices, graph=graph)).with_values(FORCED, translations, which)

    def with_values(self, name: str, values: Sequence[Any], which: Longs) -> "Batch":
        """The batch in which each arc i with `which[i] >= 0` has `values[which[i]]`. The others keep what they had."""
        table, rows = self.attributes.get(name) or Attribute([], np.full(len(which), NO_ARC))
        attribute = Attribute([*table, *values], np.where(which >= 0, len(table) + which, rows))
        return replace(self, attributes={**self.attributes, name: attribute})

    def with_notices(self, indices: Sequence[int], notice: Notice) -> "Batch":
        """The batch with a warning about each of these inputs."""
        return replace(self, notices=[*self.notices, *((index, notice) for index in indices)])

    def replace_spans(self, spans: Sequence[Span], force: bool = True, weights: Mapping[str, float] = {}) -> "Batch":
        """Put each span's words in the place of its arcs or, unless `force`, beside them. See `insert_spans`."""
        lattices, first, last, _ = insert_spans(self.lattices, self._avoid_forced(spans), force, dict(weights))
        return self.rewrite(lattices, first, last).without_epsilons()

    def translate_spans(
        self, spans: Sequence[Span], force: bool = True, weights: Mapping[str, float] = {}, lock: bool = False
    ) -> "Batch":
        """Like `replace_spans`, but each span's words are target tokens: the translation of its arcs.

        With `lock`, they reach the output as they are. See `Forced.is_locked`.
        """
        spans = self._avoid_forced(spans)
        lattices, first, last, which = insert_spans(self.lattices, spans, force, dict(weights), as_one_arc=True)
        batch = self.rewrite(lattices, first, last)
        if not spans:
            return batch
        words = iter(self.get_words(np.array([arc for span in spans for arc in span.arcs])))
        translations = [Forced(" ".join(islice(words, len(span.arcs))), span.words, lock) for span in spans]
        return batch.with_forced(translations, which)

    def _avoid_forced(self, spans: Sequence[Span]) -> Sequence[Span]:
        """The spans that hold no forced arc."""
        if FORCED not in self.attributes:
            return spans
        forced = set(np.flatnonzero(self.find_forced_arcs()).tolist())
        return [span for span in spans if forced.isdisjoint(span.arcs)]

    def respell(self, spell: Callable[[str], Sequence[str]]) -> "Batch":
        """Replace each word by the zero or more words that `spell` returns for it. A string counts as one word."""
        respelt = self.lattices.respell_with_origin(lambda word: [new] if isinstance(new := spell(word), str) else new)
        return self.rewrite(*respelt)

    def without_epsilons(self) -> "Batch":
        """The same paths, with a word on every arc."""
        graph = self.lattices.graph
        if not (graph.label == EPSILON).any():
            return self
        # Parallel arcs with one label are merged, so each forced translation gets a label of its own meanwhile.
        rows = self.attributes[FORCED].rows if FORCED in self.attributes else NO_ARC
        distinct = np.where(self.find_forced_arcs(), len(self.lattices.vocab) + rows, graph.label).astype(np.int32)
        graph, origin = remove_epsilons(graph._replace(label=distinct), self.lattices.costs())
        graph = graph._replace(label=np.where(graph.label < len(self.lattices.vocab), graph.label, np.int32(UNKNOWN)))
        return self.rewrite(replace(self.lattices, graph=graph), origin)
