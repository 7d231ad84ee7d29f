"""What all lattice readers share. A reader drafts arcs as its file has them; here they are checked and sorted."""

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
from fstmt.core.fields import Fields, float_or_nan
from fstmt.core.lines import FilePath, content_suffix
from fstmt.core.ragged import offsets_of
from fstmt.core.vocab import EPSILON, Vocab
from fstmt.formats.nonwords import NO_WORD, plain_word
from fstmt.fst.build import LatticeError, Tangle, untangle
from fstmt.fst.lattice import LatticeBatch

MAX_ARCS = 5_000_000  # in one lattice
MAX_COST = 1e30
IMPOSSIBLE = 100.0  # the cost of probability 0, as in Moses
ACOUSTIC_SCALE = 0.1  # where a file needs one and gives none
_CLEARLY = 1e-3  # rounding makes logs a little positive, and probabilities a little over 1
_HELD_SCORES = 2_000_000  # how far to read ahead in a file for a sign that its scores are logs

Item = TypeVar("Item")


@dataclass(frozen=True)
class ReadOptions:
    symbols: FilePath | None = None  # a table of words and their numbers
    acoustic_scale: float | None = None
    encoding: str = "utf-8"
    scores: Literal["auto", "log", "probability", "cost"] = "auto"  # in PLF, Moses networks and n-best lists
    numbers_as_words: bool = False  # accept numbered words without a table

    @property
    def acoustic_weight(self) -> float:
        return ACOUSTIC_SCALE if self.acoustic_scale is None else self.acoustic_scale


class Place(NamedTuple):
    """Where a lattice begins, and its utterance id if it has one."""

    path: FilePath
    line: int | None
    name: str = ""

    def error(self, problem: str, line: int | None = None) -> InputError:
        utterance = f"utterance {self.name[:200]}: " if self.name else ""
        return InputError(self.path, line or self.line, utterance + problem)

    def or_file_name(self) -> "Place":
        """For formats that usually have a file for each utterance."""
        if self.name:
            return self
        path = Path(self.path)
        if not path.is_file() or fspath(self.path) != str(self.path) or path.parent.name in ("fd", "dev"):
            return self
        stem = Path(path.stem).stem if content_suffix(path) != path.suffix.lower() else path.stem
        return self._replace(name=unquote(stem.removesuffix(".fst").removesuffix(".fsa")))

    def check_size(self, arcs: int) -> None:
        if arcs > MAX_ARCS:
            raise self.error(f"the lattice has more than the limit of {MAX_ARCS:,} arcs; prune or split it")

    def numbers(self, texts: Sequence[str] | Fields, lines: Sequence[int] | Longs | None = None) -> Doubles:
        """Scores, which may be infinite but not NaN. `lines` says where each one is."""
        values = texts.numbers() if isinstance(texts, Fields) else np.fromiter(map(float_or_nan, texts), np.float64)
        self._refuse(np.isnan(values), "a number", texts, lines)
        return values

    def states(self, texts: Sequence[str] | Fields, lines: Longs | None = None) -> Longs:
        if isinstance(texts, Fields):
            if not np.isnan(values := texts.decimals(most_points=0)).any():
                return values.astype(np.int64)
            texts = texts.texts()
        wrong = np.array([not is_id(text.removeprefix("-")) for text in texts])
        self._refuse(wrong, "the number of a node", texts, lines)
        return np.fromiter(map(int, texts), np.int64)

    def _refuse(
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
    return text.isascii() and text.isdigit() and len(text) < 19


class Draft(NamedTuple):
    """One or more lattices, each with its own states numbered from 0 in any order."""

    places: list[Place]
    shapes: Array  # a row for each lattice: its numbers of states and of arcs, its start, its final state
    source: Array
    next_state: Array
    tokens: Sequence[str]
    costs: dict[str, Array]  # an arc with an infinite cost is dropped
    weights: dict[str, float]
    word_of: Callable[[str], str] = plain_word


def draft_of(
    place: Place,
    start: int,
    finals: Array,
    arcs: tuple[Array, Array, Sequence[str]],
    costs: dict[str, Array],
    weights: dict[str, float],
) -> Draft:
    """One lattice whose states have any numbers. A column of costs runs over the arcs, then over the `finals`."""
    source, next_state, tokens = arcs
    if not len(finals):
        raise place.error("the lattice has no final state; is the file cut short?")
    names, number = np.unique(np.concatenate([[start], source, finals, next_state]), return_inverse=True)
    source, next_state = number[1 : len(number) - len(tokens)], number[len(number) - len(tokens) :]
    if len(finals) == 1 and not any(column[-1] for column in costs.values()):
        shape = [len(names), len(tokens), number[0], source[-1]]
        costs = {name: column[:-1] for name, column in costs.items()}
        return Draft([place], np.array([shape]), source[:-1], next_state, tokens, costs, weights)
    shape = [len(names) + 1, len(source), number[0], len(names)]
    next_state = np.append(next_state, [len(names)] * len(finals))
    return Draft([place], np.array([shape]), source, next_state, [*tokens, *[NO_WORD] * len(finals)], costs, weights)


def network_draft(place: Place, bin_sizes: Sequence[int], tokens: Sequence[str], costs: Array) -> Draft:
    source = np.repeat(np.arange(len(bin_sizes)), np.array(bin_sizes, np.int64))
    shapes = np.array([[len(bin_sizes) + 1, len(tokens), 0, len(bin_sizes)]])
    return Draft([place], shapes, source, source + 1, tokens, {"posterior": costs}, {"posterior": 1.0})


def probability_costs(probabilities: Array) -> Doubles:
    return -np.log(np.maximum(probabilities, np.exp(-IMPOSSIBLE)))


def with_costs(
    scored: Iterable[tuple[Item, Place, Doubles]], options: ReadOptions, bounded: bool = False
) -> Iterator[tuple[Item, Doubles]]:
    """Turn scores into costs, where a format leaves open whether they are logs or probabilities.

    A negative score anywhere in the file means logs; so does one above 1 if probabilities are `bounded`.
    NaN stands for a score that was left out.
    """
    kind, count = options.scores, 0
    held: list[tuple[Item, Doubles]] = []

    def release(kind: str) -> Iterator[tuple[Item, Doubles]]:
        for item, scores in held:
            costs = probability_costs(scores) if kind == "probability" else scores if kind == "cost" else -scores
            yield item, np.where(np.isnan(scores), 0, costs)
        held.clear()

    for item, place, scores in scored:
        negative = (scores < -_CLEARLY).any()
        if kind == "probability" and negative:
            raise place.error("negative scores among probabilities; if all are logs, say so with --scores log")
        held.append((item, scores))
        if kind == "auto":
            count += len(scores)
            is_urgent = count > _HELD_SCORES or not Path(place.path).is_file()
            if negative or (bounded and (scores > 1 + _CLEARLY).any()):
                kind = "log"
            elif is_urgent and (scores > _CLEARLY).any():
                kind = "probability"
            elif not is_urgent:
                continue
        yield from release(kind)
    yield from release("probability" if any((scores > _CLEARLY).any() for _, scores in held) else "log")


def assemble(drafts: Sequence[Draft]) -> LatticeBatch:
    """Drafts that have the same weights and `word_of`, as one batch."""
    places = [place for draft in drafts for place in draft.places]
    states, arcs, start, final = np.concatenate([draft.shapes for draft in drafts]).T
    places[arcs.argmax()].check_size(arcs.max())
    first_state, owner = offsets_of(states), np.repeat(np.arange(len(places)), arcs)
    source = np.concatenate([draft.source for draft in drafts]) + first_state[owner]
    next_state = np.concatenate([draft.next_state for draft in drafts]) + first_state[owner]
    vocab, label = _labels(list(chain.from_iterable(draft.tokens for draft in drafts)), drafts[0].word_of)
    weights = drafts[0].weights
    features = np.zeros((len(label), len(weights)))
    for column, name in enumerate(weights):
        if name == "words":
            features[:, column] = label != EPSILON
        else:
            features[:, column] = np.concatenate([draft.costs[name] for draft in drafts])
    possible = ~np.isposinf(features).any(axis=1)
    scales = np.maximum(np.abs(list(weights.values())), 1)
    for arc in np.flatnonzero(possible & ~(np.abs(features) < MAX_COST / scales).all(axis=1)):
        raise places[owner[arc]].error("a score is out of range")
    if not (scales < MAX_COST).all():
        raise places[0].error("a scale is out of range")
    columns = (column[possible] for column in (source, next_state, label, features))
    try:
        graph, _ = untangle(Tangle(first_state[-1], first_state[:-1] + start, first_state[:-1] + final, *columns))
    except LatticeError as error:
        raise places[error.index].error(str(error)) from None
    batch = LatticeBatch(graph, vocab, weights, [place.name for place in places])
    return batch if "words" in weights else batch.with_word_count()


def _labels(tokens: list[str], word_of: Callable[[str], str]) -> tuple[Vocab, Array]:
    words = {token: word_of(token) for token in dict.fromkeys(tokens)}
    vocab = Vocab(filter(None, words.values()))
    ids = {token: vocab.ids.get(word, EPSILON) for token, word in words.items()}
    return vocab, np.fromiter(map(ids.__getitem__, tokens), np.int32, len(tokens))
