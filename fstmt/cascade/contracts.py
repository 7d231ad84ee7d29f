"""The four kinds of component: input lattice ∘ source stages ∘ units ∘ machines in the search ∘ target stages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from fstmt.cascade.batch import Batch
from fstmt.cascade.model import Component, Model, Position
from fstmt.cascade.results import Match
from fstmt.core.arrays import Bools, Floats, Ints
from fstmt.core.invariants import check_lengths
from fstmt.core.ragged import Ragged
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.paths import Paths
from fstmt.search.decoder import SearchSettings
from fstmt.search.network import Scorer


class Utterances(NamedTuple):
    """Speech, cut into sentences. Utterance i has those in `range(first_sentence[i], first_sentence[i + 1])`."""

    sentences: LatticeBatch
    first_sentence: Sequence[int]


class SourceStage(Component):
    """Changes the lattices of source tokens before the search: their words, their order, features or attributes."""

    kind: ClassVar[str] = "source stage"
    position: ClassVar[Position] = Position.SOURCE
    depends_on_weights: ClassVar[bool] = False  # whether tuning must apply it again in every round
    is_optional_in_export: ClassVar[bool] = False  # whether a model may be exported with no sentences to apply it to

    def apply(self, batch: Batch, model: Model) -> Batch:
        """The changed batch. It must add all of `features` to every batch, or to none of those of one kind of input."""
        return batch

    def get_widening(self, batch: Batch) -> int:
        """How many times as many hypotheses the search must try for this kind of input."""
        return 1

    def cut_speech(self, block: Sequence[str] | LatticeBatch, model: Model) -> Utterances | None:
        """The block's sentences, which are translated in its place, if this stage takes the block for speech."""
        return None

    def recall(self, text: str, model: Model) -> Match | None:
        """The stored translation of a whole line or sentence, if there is one. It takes the place of the search's."""
        return None

    def measure_similarity(self, lines: Sequence[str]) -> Floats | None:
        """How close each line is to the nearest one that it has stored, from 0 to 1, if it stores any."""
        return None

    def list_missed(self, model: Model, source: str, translation: str) -> list[str]:
        """The terms of a line whose translations it fixes, but which this translation of the line lacks."""
        return []

    def get_phrases(self) -> Iterable[str]:
        """The source phrases that it matches, which no sentence break may cut."""
        return ()


class InputReader(SourceStage):
    """Takes the tokeniser's place in a chain: it makes the model's lattices by running an earlier model."""

    position: ClassVar[Position] = Position.INPUT
    earlier: Model

    def read(self, block: Sequence[str] | LatticeBatch, model: Model) -> Batch:
        """Lattices of the model's source tokens. The batch's lines are their best paths as text."""
        raise NotImplementedError

    def get_texts(self, block: Sequence[str] | LatticeBatch, model: Model) -> list[str]:
        """Those lines alone, for the model's memories to look up."""
        raise NotImplementedError


def list_models(model: Model) -> list[Model]:
    """The models of the chain that this one ends, from the first to the last."""
    return [*(each for reader in model.select(InputReader) for each in list_models(reader.earlier)), model]


def get_sentence_reader(model: Model) -> Model:
    """The first model of a chain that reads words rather than letters, and so can cut the input into sentences."""
    return next((each for each in list_models(model) if not each.text.letters), model)


class UnitSource(SourceStage):
    """Translates source phrases. The decoder matches one table; others add their translations by `translate_spans`."""

    kind: ClassVar[str] = "units"
    position: ClassVar[Position] = Position.EXTRA_UNITS

    def get_copied_words(self) -> Bools | bool:
        """For each source word, whether it offers a copy, so that the table needs no unit for that word alone."""
        return False


class Machine(Component):
    """A deterministic weighted acceptor that the search runs along every hypothesis.

    Its cost is the feature with its name. One with no features is a constraint, whose costs are 0 or infinite.
    """

    kind: ClassVar[str] = "machine"
    position: ClassVar[Position] = Position.MACHINE
    is_ngram_model: ClassVar[bool] = False  # whether it can be written as an ARPA file

    def get_scorer(self, model: Model) -> Scorer:
        """The acceptor, and its label for each of the model's tuples or target words."""
        raise NotImplementedError

    def check_fit(self, model: Model) -> None:
        scorer = self.get_scorer(model)
        check_lengths(len(model.target_vocab) if scorer.reads == "words" else model.tuples.size, labels=scorer.labels)
        if scorer.estimates is not None:
            check_lengths(model.units.words.size, estimates=scorer.estimates)

    def label_new_words(self, words: Sequence[str], model: Model) -> Ints | None:
        """Its labels for target words that the model lacks, such as copied ones. None reads them all as unknown."""
        return None


@dataclass(frozen=True)
class StoredMachine(Machine):
    """A machine that holds its acceptor, and is named after it."""

    scorer: Scorer

    @property
    def name(self) -> str:
        return self.scorer.name

    def get_scorer(self, model: Model) -> Scorer:
        return self.scorer


class TargetStage(Component):
    """Changes the lattices of translations after the search."""

    kind: ClassVar[str] = "target stage"
    position: ClassVar[Position] = Position.TARGET
    refusals: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("export", "exact search"), "it works on the lattice of translations, after the search"
    )

    @property
    def needs_rivals(self) -> bool:
        """Whether it may prefer another translation to the search's best, even where it accepts that one."""
        return True

    @property
    def paths_per_input(self) -> int:
        """How many paths it lists for each input, which bounds the number of inputs in a batch."""
        return 1

    def widen_search(self, settings: SearchSettings) -> SearchSettings:
        """The settings of a search that finds as many translations as it needs."""
        return settings

    def apply(self, batch: Batch, model: Model) -> Batch:
        """The changed batch. To have an input searched more widely, give it a notice of the kind "rejected"."""
        return batch

    def choose(self, batch: Batch, model: Model) -> Paths | None:
        """The path to print for each of the final lattices, or None for the cheapest."""
        return None


class TargetTransducer(TargetStage):
    """A target stage that is a finite-state transducer, and so can be composed with the units inside the search."""

    refusals: ClassVar[Mapping[str, str]] = {}

    @property
    def is_acceptor(self) -> bool:
        """Whether it only accepts or scores. If so it reads a whole line, and otherwise one sentence at a time."""
        return False

    def transduce(self, batch: Batch, model: Model) -> tuple[Batch, Ragged]:
        """The rewritten batch, which may have epsilons; and for each of its arcs, the old arcs that it consumes.

        Along each path, those must add up to a whole old path.
        """
        raise NotImplementedError
