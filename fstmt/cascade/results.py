"""What can be asked of a translation, and the answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, NamedTuple

import numpy as np

from fstmt.cascade.constraints import NO_CONSTRAINTS, Constraints, GivenConstraints, check_constraints
from fstmt.core.errors import FstmtError
from fstmt.core.lines import split_tokens
from fstmt.fst.lattice import Lattice
from fstmt.fst.times import fill_times, unknown_times
from fstmt.text.brackets import escape_brackets

MAX_NBEST = 100_000
_LEAST_NOTED_PERCENT = 50


def check_list_size(n: int) -> None:
    """Refuse an n-best list that is empty or too long."""
    if not (isinstance(n, Integral) and 1 <= int(n) <= MAX_NBEST):
        raise FstmtError(f"an n-best list holds from 1 to {MAX_NBEST:,} translations, not {n!r}")


@dataclass(frozen=True)
class Options:
    """What to find out about each input besides its best translation, and what to demand of it.

    Each item takes time, so none is the default.
    """

    nbest: int = 1  # how many distinct translations to find
    features: bool = False  # scores and features; any other item brings these too
    alignments: bool = False
    confidences: bool = False
    lattice: bool = False
    constraints: GivenConstraints = None  # one Constraints for all inputs, or a list with one or None for each
    quality: bool = False  # flags, and a score if the model has been tuned
    min_quality: float | None = None  # a translation with a lower score is left blank
    tree: bool = False  # the output's tree, from a model of rules

    def __post_init__(self) -> None:
        check_list_size(self.nbest)
        if self.min_quality is not None and not (isinstance(self.min_quality, Real) and 0 <= self.min_quality <= 100):
            raise FstmtError(f"min_quality is a number from 0 to 100, not {self.min_quality!r}")
        object.__setattr__(self, "constraints", check_constraints(self.constraints))

    def list_constraints(self, count: int) -> list[Constraints]:
        """The constraints on each of the `count` inputs."""
        given = self.constraints if isinstance(self.constraints, Sequence) else [self.constraints] * count
        return [NO_CONSTRAINTS if each is None else each for each in given]

    @property
    def wants_details(self) -> bool:
        """Whether more than the text is asked for."""
        return self.nbest > 1 or self.features or self.alignments or self.confidences or self.lattice or self.tree


class Notice(NamedTuple):
    """A warning about one input."""

    kind: Literal["rejected", "omitted", "unseen-letters", "foreign-tree"]
    message: str


FlagKind = Literal["dropped", "untranslated", "number", "negation", "glossary", "length"]


class Flag(NamedTuple):
    """A reason for a reviewer to look closely at a translation."""

    kind: FlagKind
    message: str


class Match(NamedTuple):
    """The stored pair that a translation repeats, or was repaired from."""

    origin: str  # the name of the component that holds it, such as "memory"
    percent: int  # how close its source is to the input. Only an exact match has 100.
    source: str
    target: str
    is_verbatim: bool = False  # whether the translation is the stored one, unchanged


class Result(NamedTuple):
    """The translation of one input. What the options did not ask for is None.

    Words are what ASCII white space parts in `source` and `text`, counted from 0.
    """

    text: str
    score: float | None = None  # higher is better: the sum of the features, each times its weight
    features: dict[str, float] | None = None
    source: str | None = None  # with alignments: the line, or the words of a lattice that were translated
    links: list[tuple[int, int]] | None = None  # a source word and a word of the text
    confidences: list[float] | None = None  # for each word of the text, from 0 to 1
    probability: float | None = None  # from a character model: its share among all that the search kept
    alternatives: Sequence["Result"] = ()  # the runners-up, best first
    lattice: Lattice | None = None  # all that the search kept, in the model's target tokens
    warnings: Sequence[Notice] = ()
    # With alignments, if a lattice has times: the start and end of each word of `source`, in seconds.
    source_times: list[tuple[float, float]] | None = None

    @property
    def times(self) -> list[tuple[float, float]] | None:
        """For each word of the text, when the source words that it is linked to were spoken. See `source_times`."""
        if self.source_times is None:
            return None
        spans = unknown_times(len(split_tokens(self.text)))
        for source, word in self.links or ():
            start, end = self.source_times[source]
            spans[word] = np.fmin(spans[word, 0], start), np.fmax(spans[word, 1], end)
        return fill_times(spans) or [(self.source_times[0][0], self.source_times[-1][1])] * len(spans)

    # Only for a sentence that had tags: each target token, with the positions of the source tokens that it translates.
    origins: list[tuple[str, list[int]]] | None = None
    match: Match | None = None
    flags: Sequence[Flag] | None = None
    quality: float | None = None  # an estimate of its chrF against a translator's version, from 0 to 100
    tree: str | None = None  # the search's target tokens in Penn brackets, with a tree for each sentence

    @property
    def notes(self) -> list[str]:
        """What a reviewer should know, in short lines of plain text."""
        notes = [] if self.quality is None else [f"quality {self.quality:.0f}"]
        if (match := self.match) and match.percent >= _LEAST_NOTED_PERCENT:
            source = f": {' '.join(match.source.split())}" * (not match.is_verbatim)
            notes.append(f"{match.percent}% match in {match.origin}{source}")
        return notes + [flag.message for flag in self.flags or ()]

    @property
    def nbest(self) -> list["Result"]:
        """This translation, and then the alternatives."""
        return [self._replace(alternatives=()), *self.alternatives]

    @property
    def is_rejected(self) -> bool:
        """Whether a hard constraint could not be met, so that the text, or one of its sentences, is blank."""
        return bool(self.warnings) and any(notice.kind == "rejected" for notice in self.warnings)

    @property
    def is_withheld(self) -> bool:
        """Whether the text is blank because it scored less than `min_quality`."""
        return self.quality is not None and not self.text

    def with_warning(self, notice: Notice) -> "Result":
        """The result with one more warning."""
        return self._replace(warnings=(*self.warnings, notice))

    def with_fixed_text(self, text: str) -> "Result":
        """A result for a text that was not searched for, such as a stored one, with the details that this one has."""
        if self.features is None:
            return Result(text)
        links: list[tuple[int, int]] | None = None if self.links is None else []
        confidences = None if self.confidences is None else [1.0] * len(split_tokens(text))
        probability, features = None if self.probability is None else 1.0, dict.fromkeys(self.features, 0.0)
        fixed = Result(text, 0.0, features, self.source, links, confidences, probability, lattice=self.lattice)
        flat = f"(ROOT (X {' '.join(words)}))" if (words := split_tokens(escape_brackets(text))) else "(ROOT)"
        return fixed._replace(source_times=self.source_times, tree=self.tree and flat)
