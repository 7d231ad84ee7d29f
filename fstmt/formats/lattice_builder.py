"""What all lattice readers share: they parse a file into RawLattices, which are checked and sorted here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from os import fspath
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar
from urllib.parse import unquote

import numpy as np

from fstmt.core.arrays import Array, Bools, Doubles, Longs
from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, content_suffix
from fstmt.core.ragged import lengths_to_offsets
from fstmt.core.text_fields import Fields, float_or_nan
from fstmt.core.vocab import EPSILON, Vocab
from fstmt.formats.nonwords import NO_WORD, token_to_word
from fstmt.formats.source_lm import SourceLm
from fstmt.fst.build import LatticeError, UnsortedGraph, untangle
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.times import concatenate_times, unknown_times

MAX_ARCS = 5_000_000  # in one lattice
MAX_COST = 1e30
MAX_SECONDS = 1e10
DEFAULT_FRAME_SECONDS = 0.01  # in Kaldi and PocketSphinx
ZERO_PROBABILITY_COST = 100.0  # as in Moses
DEFAULT_ACOUSTIC_SCALE = 0.1  # where a file needs one and gives none
_ROUNDING_TOLERANCE = 1e-3  # rounding makes logs a little positive, and probabilities a little over 1
_MAX_LOOKAHEAD_SCORES = 2_000_000  # how far to read ahead in a file for a sign that its scores are logs

Item = TypeVar("Item")


@dataclass(frozen=True)
class ReadOptions:
    """How to interpret a lattice file, where its format leaves something open."""

    symbols: FilePath | None = None  # a table of words and their numbers
    acoustic_scale: float | None = None
    encoding: str = "utf-8"
    scores: Literal["auto", "log", "probability", "cost"] = "auto"  # in PLF, Moses networks and n-best lists
    numbers_as_words: bool = False  # accept numbered words without a table
    frame_seconds: float | None = None  # the length of a frame, where a format counts time in frames
    pause: float | None = None  # in seconds; a longer silence ends an utterance of a CTM file
    source_lm: SourceLm | None = None  # the words that CTC posteriors are searched for

    @property
    def acoustic_weight(self) -> float:
        """The acoustic scale that was asked for, or the default."""
        return DEFAULT_ACOUSTIC_SCALE if self.acoustic_scale is None else self.acoustic_scale


class Location(NamedTuple):
    """Where a lattice begins in its file, and its utterance id if it has one.

    Parses fields, so errors can say where.
    """

    path: FilePath
    line: int | None
    name: str = ""

    def error(self, problem: str, line: int | None = None) -> InputError:
        """An error that names the file, the utterance, and `line` or else the lattice's first line."""
        utterance = f"utterance {self.name[:200]}: " if self.name else ""
        return InputError(self.path, line or self.line, utterance + problem)

    def with_default_name(self) -> "Location":
        """Name an unnamed lattice after its file, unless that is a pipe. For formats with a file for each utterance."""
        if self.name:
            return self
        path = Path(self.path)
        if not path.is_file() or fspath(self.path) != str(self.path) or path.parent.name in ("fd", "dev"):
            return self
        stem = Path(path.stem).stem if content_suffix(path) != path.suffix.lower() else path.stem
        return self._replace(name=unquote(stem.removesuffix(".fst").removesuffix(".fsa")))

    def check_size(self, arcs: int) -> None:
        """Refuse a lattice of more than MAX_ARCS arcs."""
        if arcs > MAX_ARCS:
            raise self.error(f"the lattice has more than the limit of {MAX_ARCS:,} arcs; prune or split it")

    def parse_numbers(self, texts: Sequence[str] | Fields, lines: Sequence[int] | Longs | None = None) -> Doubles:
        """Parse scores, which may be infinite but not NaN. `lines` has the line of each, for errors."""
        values = texts.numbers() if isinstance(texts, Fields) else np.fromiter(map(float_or_nan, texts), np.float64)
        self._raise_for_first(np.isnan(values), "a number", texts, lines)
        return values

    def parse_states(self, texts: Sequence[str] | Fields, lines: Longs | None = None) -> Longs:
        """Parse state numbers, which may be negative. `lines` has the line of each, for errors."""
        if isinstance(texts, Fields):
            if not np.isnan(values := texts.decimals(most_points=0)).any():
                return values.astype(np.int64)
            texts = texts.texts()
        wrong = np.array([not is_id(text.removeprefix("-")) for text in texts])
        self._raise_for_first(wrong, "the number of a node", texts, lines)
        return np.fromiter(map(int, texts), np.int64)

    def _raise_for_first(
        self, wrong: Bools, expected: str, texts: Sequence[str] | Fields, lines: Sequence[int] | Longs | None
    ) -> None:
        if wrong.any():
            index = int(wrong.argmax())
            raise self.error(f"expected {expected}, not {texts[index][:40]!r}", None if lines is None else lines[index])


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def is_id(text: str) -> bool:
    """Whether the text is a non-negative integer that fits 64 bits."""
    return text.isascii() and text.isdigit() and len(text) < 19


class RawLattices(NamedTuple):
    """One or more lattices as a reader found them: unchecked, and each with its states numbered from 0 in any order."""

    locations: list[Location]
    shapes: Array  # a row for each lattice: its numbers of states and of arcs, its start, its final state
    source: Array
    next_state: Array
    tokens: Sequence[str]
    costs: dict[str, Array]  # an arc with an infinite cost is dropped
    weights: dict[str, float]
    word_of: Callable[[str], str] = token_to_word  # turns a token into a word, or NO_WORD
    times: Array | None = None  # each arc's start and end
    place_times: Callable[[Graph, Doubles], Doubles] | None = None  # finds the times that depend on the arcs before

    def with_times(self, times: Array) -> "RawLattices":
        """The lattice with times for its first arcs. Those that `make_raw_lattice` added have none."""
        return self._replace(times=np.vstack([times, unknown_times(len(self.tokens) - len(times))]))

    def can_join(self, other: "RawLattices") -> bool:
        """Whether the two can be built as one batch."""
        return (self.weights, self.word_of, self.place_times) == (other.weights, other.word_of, other.place_times)


def make_raw_lattice(
    location: Location,
    start: int,
    finals: Array,
    arcs: tuple[Array, Array, Sequence[str]],
    costs: dict[str, Array],
    weights: dict[str, float],
) -> RawLattices:
    """One lattice from states with any numbers, which are renumbered and given a single final state.

    `arcs` is the sources, next states and tokens. Each column of `costs` covers the arcs, and then the `finals`.
    """
    source, next_state, tokens = arcs
    if not len(finals):
        raise location.error("the lattice has no final state; is the file cut short?")
    state_ids, new_state = np.unique(np.concatenate([[start], source, finals, next_state]), return_inverse=True)
    source, next_state = new_state[1 : len(new_state) - len(tokens)], new_state[len(new_state) - len(tokens) :]
    if len(finals) == 1 and not any(column[-1] for column in costs.values()):
        shape = [len(state_ids), len(tokens), new_state[0], source[-1]]
        costs = {name: column[:-1] for name, column in costs.items()}
        return RawLattices([location], np.array([shape]), source[:-1], next_state, tokens, costs, weights)
    shape = [len(state_ids) + 1, len(source), new_state[0], len(state_ids)]
    next_state = np.append(next_state, [len(state_ids)] * len(finals))
    return RawLattices(
        [location], np.array([shape]), source, next_state, [*tokens, *[NO_WORD] * len(finals)], costs, weights
    )


def make_raw_confusion_network(
    location: Location, bin_sizes: Sequence[int], tokens: Sequence[str], costs: Array
) -> RawLattices:
    """One confusion network, from the size of each bin and the tokens and costs of all the bins in order."""
    source = np.repeat(np.arange(len(bin_sizes)), np.array(bin_sizes, np.int64))
    shapes = np.array([[len(bin_sizes) + 1, len(tokens), 0, len(bin_sizes)]])
    return RawLattices([location], shapes, source, source + 1, tokens, {"posterior": costs}, {"posterior": 1.0})


def probabilities_to_costs(probabilities: Array) -> Doubles:
    """-ln of each probability, capped at ZERO_PROBABILITY_COST."""
    return -np.log(np.maximum(probabilities, np.exp(-ZERO_PROBABILITY_COST)))


def convert_scores_to_costs(
    scored: Iterable[tuple[Item, Location, Doubles]], options: ReadOptions, bounded: bool = False
) -> Iterator[tuple[Item, Doubles]]:
    """Yield each item with its scores as costs, for formats that leave open whether they are logs or probabilities.

    Unless `options.scores` says, a negative score means logs, and so does one above 1 if probabilities are `bounded`.
    Items are held back until that is known, except from a pipe or past a limit. A NaN is a missing score, and costs 0.
    """
    kind, count = options.scores, 0
    pending: list[tuple[Item, Doubles]] = []

    def release(kind: str) -> Iterator[tuple[Item, Doubles]]:
        for item, scores in pending:
            costs = probabilities_to_costs(scores) if kind == "probability" else scores if kind == "cost" else -scores
            yield item, np.where(np.isnan(scores), 0, costs)
        pending.clear()

    for item, location, scores in scored:
        negative = (scores < -_ROUNDING_TOLERANCE).any()
        if kind == "probability" and negative:
            raise location.error("negative scores among probabilities; if all are logs, say so with --scores log")
        pending.append((item, scores))
        if kind == "auto":
            count += len(scores)
            must_decide = count > _MAX_LOOKAHEAD_SCORES or not Path(location.path).is_file()
            if negative or (bounded and (scores > 1 + _ROUNDING_TOLERANCE).any()):
                kind = "log"
            elif must_decide and (scores > _ROUNDING_TOLERANCE).any():
                kind = "probability"
            elif not must_decide:
                continue
        yield from release(kind)
    yield from release("probability" if any((scores > _ROUNDING_TOLERANCE).any() for _, scores in pending) else "log")


def build_lattice_batch(raws: Sequence[RawLattices]) -> LatticeBatch:
    """Check, trim and sort lattices that `can_join`, as one batch. Raises InputError."""
    locations = [location for raw in raws for location in raw.locations]
    states, arcs, start, final = np.concatenate([raw.shapes for raw in raws]).T
    locations[arcs.argmax()].check_size(arcs.max())
    first_state, owner = lengths_to_offsets(states), np.repeat(np.arange(len(locations)), arcs)
    source = np.concatenate([raw.source for raw in raws]) + first_state[owner]
    next_state = np.concatenate([raw.next_state for raw in raws]) + first_state[owner]
    vocab, label = _encode_tokens(list(chain.from_iterable(raw.tokens for raw in raws)), raws[0].word_of)
    weights = raws[0].weights
    features = np.zeros((len(label), len(weights)))
    for column, name in enumerate(weights):
        if name == "words":
            features[:, column] = label != EPSILON
        else:
            features[:, column] = np.concatenate([raw.costs[name] for raw in raws])
    possible = ~np.isposinf(features).any(axis=1)
    scales = np.maximum(np.abs(list(weights.values())), 1)
    for arc in np.flatnonzero(possible & ~(np.abs(features) < MAX_COST / scales).all(axis=1)):
        raise locations[owner[arc]].error("a score is out of range")
    if not (scales < MAX_COST).all():
        raise locations[0].error("a scale is out of range")
    columns = (column[possible] for column in (source, next_state, label, features))
    try:
        graph, origin = untangle(
            UnsortedGraph(first_state[-1], first_state[:-1] + start, first_state[:-1] + final, *columns)
        )
    except LatticeError as error:
        raise locations[error.index].error(str(error)) from None
    times = _gather_times(raws, graph, np.flatnonzero(possible)[origin])
    batch = LatticeBatch(graph, vocab, weights, [location.name for location in locations], times=times)
    return batch if "words" in weights else batch.with_word_count()


def _gather_times(raws: Sequence[RawLattices], graph: Graph, origin: Longs) -> Doubles | None:
    """The times of the sorted graph's arcs. A lattice whose times are all 0 has none, as some writers mean it so."""
    if (times := concatenate_times([raw.times for raw in raws], [len(raw.tokens) for raw in raws])) is None:
        return None
    times = raws[0].place_times(graph, times[origin]) if raws[0].place_times else times[origin]
    is_valid = (times[:, 0] >= 0) & (times[:, 0] <= times[:, 1]) & (times[:, 1] < MAX_SECONDS)
    owner = graph.owners()
    is_valid &= np.bincount(owner, is_valid & (times[:, 1] > 0), graph.size)[owner] > 0
    return np.where(is_valid[:, None], times, np.nan) if is_valid.any() else None


def _encode_tokens(tokens: list[str], word_of: Callable[[str], str]) -> tuple[Vocab, Array]:
    """A vocabulary of the tokens' words, and each token's id. Non-words become epsilons."""
    words = {token: word_of(token) for token in dict.fromkeys(tokens)}
    vocab = Vocab(filter(None, words.values()))
    ids = {token: vocab.ids.get(word, EPSILON) for token, word in words.items()}
    return vocab, np.fromiter(map(ids.__getitem__, tokens), np.int32, len(tokens))
