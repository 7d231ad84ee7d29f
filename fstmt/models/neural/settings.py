"""The `neural` section of a recipe, and the check for the packages that it needs."""

import shlex
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated

from annotated_types import Ge, Le, Lt

from fstmt.core.errors import FstmtError

MIN_TORCH = (2, 13)  # as in pyproject.toml


@dataclass(frozen=True)
class NeuralSettings:
    """The network's size and training. What is None is chosen from the size of the corpus."""

    enabled: bool = False
    layers: Annotated[int, Ge(1), Le(4)] = 1
    width: Annotated[int, Ge(8), Le(1024)] | None = None
    epochs: Annotated[int, Ge(1), Le(1000)] | None = None
    dropout: Annotated[float, Ge(0), Lt(1)] | None = None
    min_words: Annotated[int, Ge(0)] = 10_000  # a corpus with fewer source words or letters gets no network
    widening: Annotated[int, Ge(1), Le(1000)] = 3  # times the search's expansions, for text
    seed: Annotated[int, Ge(0), Lt(2**32)] = 0


def require_trainer() -> None:
    """Refuse to go on without the packages that train a network."""
    missing = _list_missing("onnx", "onnxruntime")
    if _list_missing("torch") or _read_version("torch") < MIN_TORCH:  # many people have an older one already
        missing.insert(0, "torch>={}.{}".format(*MIN_TORCH))
    _refuse_without(missing, "training a neural model", "neural")


def require_runtime() -> None:
    """Refuse to go on without the package that runs one."""
    _refuse_without(_list_missing("onnxruntime"), "a neural model", "neural-runtime")


def _list_missing(*packages: str) -> list[str]:
    return [package for package in packages if find_spec(package) is None]


def _read_version(package: str) -> tuple[int, ...]:
    from importlib.metadata import version

    return tuple(map(int, version(package).split(".")[:2]))


def _refuse_without(missing: list[str], task: str, extra: str) -> None:
    if missing:  # the pip on the path may belong to another Python, as it does for bin/fstmt
        command = shlex.join([sys.executable, "-m", "pip", "install", *missing])
        raise FstmtError(f"{task} needs the extra fstmt[{extra}]; to install what is missing, run {command}")
