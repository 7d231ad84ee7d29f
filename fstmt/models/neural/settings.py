"""The `neural` section of a recipe, and the check for the packages that it needs."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated

from annotated_types import Ge, Le, Lt

from fstmt.core.errors import FstmtError


@dataclass(frozen=True)
class NeuralSettings:
    """The network's size and training. What is None is chosen from the size of the corpus."""

    enabled: bool = False
    layers: Annotated[int, Ge(1), Le(4)] = 1
    width: Annotated[int, Ge(8), Le(1024)] | None = None
    epochs: Annotated[int, Ge(1), Le(1000)] | None = None
    dropout: Annotated[float, Ge(0), Lt(1)] | None = None
    min_words: Annotated[int, Ge(0)] = 10_000  # a corpus with fewer source words or letters gets no network
    widening: Annotated[int, Ge(1), Le(1000)] = 2  # times the search's expansions, for text
    seed: Annotated[int, Ge(0), Lt(2**32)] = 0


def require_trainer() -> None:
    """Refuse to go on without the packages that train a network."""
    _require_packages("training a neural model", ("torch", "onnx", "onnxruntime"), "neural")


def require_runtime() -> None:
    """Refuse to go on without the package that runs one."""
    _require_packages("a neural model", ("onnxruntime",), "neural-runtime")


def _require_packages(task: str, packages: tuple[str, ...], extra: str) -> None:
    if missing := [package for package in packages if find_spec(package) is None]:
        raise FstmtError(f"{task} needs {', '.join(missing)}; run pip install '.[{extra}]' in fstmt's folder")
