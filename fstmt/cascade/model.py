"""A model: text processing, an ordered list of components, and their weights."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import cached_property, reduce
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from fstmt.cascade.quality_estimator import QualityEstimator
from fstmt.cascade.registry import find_class, find_tag
from fstmt.core.arrays import Array
from fstmt.core.errors import FstmtError
from fstmt.core.invariants import InvariantError, naming_part, require
from fstmt.core.packing import Tagged
from fstmt.core.vocab import Vocab, check_words
from fstmt.fst.lattice import LatticeBatch
from fstmt.models.tuples import Tuples
from fstmt.models.units import Units
from fstmt.rescore.settings import MbrSettings
from fstmt.search.decoder import SearchSettings
from fstmt.text.processor import TextProcessor

MAX_WEIGHT = 1e6  # costs are summed in single precision

Derived = TypeVar("Derived")


def check_weight(weight: float, what: str) -> None:
    """Refuse a weight that is not finite, or too large."""
    if not abs(weight) <= MAX_WEIGHT:
        raise FstmtError(f"{what} must be a number between -{MAX_WEIGHT:,.0f} and {MAX_WEIGHT:,.0f}")


class Position(IntEnum):
    """Where a component goes in the cascade. Those of one position stay in the order in which they were added."""

    INPUT = auto()  # sees the input as it came
    SOURCE = auto()  # rewrites source words
    TERMS = auto()  # fixes the translation of some of them
    EXTRA_UNITS = auto()  # offers translations beside the table's
    GUESSES = auto()  # deals with the words that are still unknown
    CONTEXT = auto()  # scores words by their neighbours, in the source's order
    ORDER = auto()
    ORDERED_UNITS = auto()  # offers translations of the words in each of their new orders
    CORRECTIONS = auto()  # likewise, after any memory
    PARSER = auto()
    TABLE = auto()
    MACHINE = auto()
    CONSTRAINT = auto()
    TARGET = auto()  # rewrites the lattice of translations
    RESCORING = auto()
    DECISION = auto()  # picks a translation from it


class Feature(NamedTuple):
    """One of the costs that a component adds to a translation."""

    weight: float  # before tuning
    meaning: str = ""  # what a high value says about a translation, for explanations


class Component(Tagged):
    """One part of a cascade. Subclass one of the four kinds in `contracts`, as a dataclass if it is to be saved."""

    kind: ClassVar[str]
    position: ClassVar[Position]
    is_tuned: ClassVar[bool] = True  # whether it takes part in tuning
    is_removable: ClassVar[bool] = True  # false if other components are built on it
    is_stored_apart: ClassVar[bool] = False  # whether it holds the corpus, and so is saved beside the model, not in it
    is_named_after_file: ClassVar[bool] = False  # if so, sharing a name with another sort is an accident
    refusals: ClassVar[Mapping[str, str]] = {}  # why it cannot do "explain", "export", "exact search" or "save"
    recipe_section: ClassVar[str] = ""  # whose settings `reconfigure` takes when a model is tuned again

    @property
    def name(self) -> str:
        """What it is called, which no other component of its model may be."""
        return find_tag(type(self)) or type(self).__name__

    @property
    def features(self) -> dict[str, Feature]:
        """Its features, by name."""
        return {}

    @property
    def widens_search(self) -> bool:
        """Whether it offers so many alternatives that a recipe's `distant_widening` applies."""
        return False

    def check_fit(self, model: "Model") -> None:
        """Raise InvariantError unless its sizes and ids agree with the model's vocabularies and table of units."""

    def reconfigure(self, settings: Any) -> "Component":
        """A copy that uses these settings of its `recipe_section`."""
        raise NotImplementedError

    def calibrate(self, model: "Model", dev_lines: list[str]) -> dict[str, float]:
        """Weights that tuning on text cannot find, worked out afterwards from the tuned model."""
        return {}

    def get_weights(self, model: "Model") -> dict[str, float]:
        """The model's weights for its features."""
        return {name: model.weights[name] for name in self.features}

    def refuse(self, task: str, reason: str) -> FstmtError:
        """The error for a task that it cannot take part in."""
        return FstmtError(f"{task} is refused, as the model has the component {self.name}: {reason}")

    def get_tag(self) -> str:
        if (tag := find_tag(type(self))) is None:
            raise FstmtError(f"the component {self.name} cannot be saved; call fstmt.register before adding it")
        return tag

    @classmethod
    def find_class(cls, tag: str) -> type:
        return find_class(tag)


@dataclass(frozen=True)
class Model:
    """Everything that training learns, and that a model folder stores."""

    recipe: dict[str, Any]
    text: TextProcessor
    source_vocab: Vocab
    target_vocab: Vocab
    components: tuple[Component, ...]
    weights: dict[str, float]
    search: SearchSettings
    mbr: MbrSettings = field(default_factory=MbrSettings)
    languages: tuple[str, str] = ("", "")  # the tags of the source and the target, blank where they are not known
    quality: QualityEstimator | None = None

    def check_invariants(self) -> None:
        # Earlier formats kept a memory, which is not tuned, at another position.
        positions = [each.position for each in self.components if each.is_tuned]
        require(positions.count(Position.TABLE) == 1, "components", "do not have one table of units")
        require(positions == sorted(positions), "components", "are out of order")
        for names in (
            [each.name for each in self.components],
            [name for each in self.components for name in each.features],
        ):
            require(len(set(names)) == len(names), "components", "share a name or a feature")
        check_words(source_vocab=self.source_vocab, target_vocab=self.target_vocab)
        for name, weight in self.weights.items():
            require(abs(weight) <= MAX_WEIGHT, f"weights.{name}", "is too large")
        for component in self.components:
            with naming_part(f"components.{component.name}"):
                component.check_fit(self)
                require(component.features.keys() <= self.weights.keys(), "", "has a feature with no weight")

    @property
    def units(self) -> Units:
        """The units that the decoder matches the source with."""
        return self._table.units

    @property
    def tuples(self) -> Tuples:
        """The smallest bilingual pieces of those units."""
        return self._table.tuples

    @cached_property
    def _table(self) -> Any:
        return next(component for component in self.components if component.position == Position.TABLE)

    @cached_property
    def parser(self) -> Any:
        """The component whose rules translate the source, if the units are only runs of their target words."""
        return next((component for component in self.components if component.position == Position.PARSER), None)

    @property
    def reorders(self) -> bool:
        """Whether the source's words may be translated in another order."""
        return any(component.position == Position.ORDER for component in self.components)

    def select(self, kind: type[Derived]) -> list[Derived]:
        """The components of a kind or a class, in order."""
        return [component for component in self.components if isinstance(component, kind)]

    def weights_of(self, names: Iterable[str]) -> Array:
        """The weights of these features, as an array."""
        return np.array([self.weights[name] for name in names], np.float32)

    def resolve_weights(self, features: Mapping[str, float]) -> dict[str, float]:
        """The model's weights for a lattice's features. One that the model lacks keeps the weight that it came with."""
        return {name: self.weights.get(name, own) for name, own in features.items()}

    def compute_costs(self, lattices: LatticeBatch) -> Array:
        """The cost of each arc under the model's weights."""
        return lattices.graph.costs(np.array(list(self.resolve_weights(lattices.weights).values())))

    def derive(self, build: Callable[..., Derived], *components: Component) -> Derived:
        """`build(*components, model)`, computed once: for indexes and tables that are made from the stored data."""
        key = build, *map(id, components)
        if key not in self._derived:
            self._derived[key] = build(*components, self), components  # keeping them alive keeps their ids unique
        return self._derived[key][0]

    def derive_from_table(self, build: Callable[["Model"], Derived]) -> Derived:
        """Like `derive`, for what depends only on the units and the vocabularies. Changed models share it."""
        derived = vars(self._table).setdefault("derived", {})
        if build not in derived:
            derived[build] = build(self)
        return derived[build]

    @cached_property
    def _derived(self) -> dict[Any, Any]:
        return {}

    def check_supports(self, task: str) -> None:
        """Refuse a task by the name of the first component that cannot take part in it."""
        for component in self.components:
            if reason := component.refusals.get(task):
                raise component.refuse(task, reason)

    def check_can_be_saved(self) -> None:
        """Refuse to save the model by the name of a component that cannot be."""
        self.check_supports("save")
        for component in self.components:
            if component.features.keys() - self.weights.keys():
                raise component.refuse("save", "its class was registered after it was added; register it first")

    def with_component(self, new: Component, first: bool = False) -> "Model":
        """The model with a component in the place of its namesake, or else last at its position, or `first` there."""
        names = [component.name for component in self.components]
        if new.name in names and self.components[names.index(new.name)].is_named_after_file != new.is_named_after_file:
            raise FstmtError(f"two components would be called {new.name}; rename the one that comes from a file")
        rest = self.without_component(new.name) if new.name in names else self
        if clashes := new.features.keys() & {name for component in rest.components for name in component.features}:
            raise FstmtError(f"the model has a feature called {min(clashes)}; give {new.name} another name")
        try:
            require(new.is_removable, "", "cannot be added")
            new.check_fit(rest)
        except InvariantError as error:
            problem = f"was made for another model, and does not fit this one: {error}"
            raise FstmtError(f"the component {new.name} {problem}") from None
        for name, feature in new.features.items():
            check_weight(feature.weight, f"the weight of {name}")
        index = names.index(new.name) if new.name in names else 0 if first else len(names)
        components = sorted([*rest.components[:index], new, *rest.components[index:]], key=lambda each: each.position)
        weights = rest.weights | {name: each.weight for name, each in new.features.items() if name not in rest.weights}
        return replace(self, components=tuple(components), weights=weights)

    def without_corpus(self) -> "Model":
        """The model as its folder holds it, without the components that are stored apart."""
        apart = (component.name for component in self.components if component.is_stored_apart)
        return reduce(Model.without_component, apart, self)

    def without_component(self, name: str) -> "Model":
        """The model without a component, and without its weights."""
        found = next((component for component in self.components if component.name == name), None)
        if found is None:
            raise FstmtError(f"there is no component {name}; there are {', '.join(c.name for c in self.components)}")
        if not found.is_removable:
            raise FstmtError(f"the component {name} cannot be removed or replaced, as the others are built on it")
        weights = {feature: weight for feature, weight in self.weights.items() if feature not in found.features}
        return replace(self, components=tuple(each for each in self.components if each is not found), weights=weights)

    def with_protection(self, protect: bool) -> "Model":
        """The model with the protection of placeholders, tags, layout and numbers switched on or off."""
        return replace(self, text=replace(self.text, settings=replace(self.text.settings, protect=protect)))

    def keep_components(self, wanted: Callable[[Component], bool]) -> "Model":
        """The model with only some of its components, and with all its weights."""
        kept = tuple(filter(wanted, self.components))
        return self if len(kept) == len(self.components) else replace(self, components=kept)
