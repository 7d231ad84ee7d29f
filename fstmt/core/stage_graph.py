"""Training as a graph: each stage declares its function and its inputs, which may be the results of other stages."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any


@dataclass(frozen=True, eq=False)
class Stage:
    """A call that has yet to be made. Each input that is a Stage stands for its result."""

    function: Callable[..., Any]
    inputs: tuple[Any, ...]
    title: str = ""  # for progress and the report; a stage with none is too quick to mention
    is_cached: bool = False  # if so, the function must be pure and have a return annotation
    takes_workers: bool = False
    is_resumable: bool = False

    @staticmethod
    def cached(title: str, function: Callable[..., Any], *inputs: Any) -> "Stage":
        """A stage whose result is kept on disk, under the fingerprint of its code and its inputs."""
        return Stage(function, inputs, title, is_cached=True)

    @staticmethod
    def sharded(title: str, function: Callable[..., Any], *inputs: Any) -> "Stage":
        """A cached stage whose function also takes `workers`, to share its work among them."""
        return Stage(function, inputs, title, is_cached=True, takes_workers=True)

    @staticmethod
    def resumable(title: str, function: Callable[..., Any], *inputs: Any) -> "Stage":
        """A long cached stage, whose function also takes `progress` to call, and a `checkpoint` folder to save in."""
        return Stage(function, inputs, title, is_cached=True, is_resumable=True)

    @staticmethod
    def quick(function: Callable[..., Any], *inputs: Any) -> "Stage":
        """A stage that only puts other results together."""
        return Stage(function, inputs)

    def get(self, path: str) -> "Stage":
        """A stage for an attribute of the result, such as "text.tuples"."""
        return Stage.quick(attrgetter(path), self)

    @property
    def needs(self) -> list["Stage"]:
        """The stages that must finish first."""
        return [each for each in self.inputs if isinstance(each, Stage)]
