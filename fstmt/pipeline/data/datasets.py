"""The `data` and `score` sections of a recipe: its files, and how its test sets are scored."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Ge, MinLen
from pydantic import AfterValidator, BeforeValidator, StringConstraints

from fstmt.pipeline.recipe_tables import Table, change_paths, find_tables

_ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])

File = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, Path) else value)]
Files = Annotated[tuple[File, ...], _ONE_OR_MORE]
Checksum = Annotated[str, StringConstraints(pattern="^(sha256:)?[0-9a-fA-F]{64}$")]
MetricName = Literal["bleu", "chrf", "ter", "nist", "wer", "per", "ser", "accuracy"]


@dataclass(frozen=True)
class ParallelFiles:
    """The files of one set of parallel text: either `pairs`, or a `source` and one or more targets."""

    source: File | None = None
    target: Files = ()
    pairs: Files = ()
    encoding: str | None = None
    languages: tuple[str, str] | None = None
    columns: tuple[str | int, str | int] | None = None
    first: Annotated[int, Ge(1)] | None = None  # use only so many lines


@dataclass(frozen=True)
class DevFiles(ParallelFiles):
    """The files of a dev or test set, whose source may be lattices."""

    format: str | None = None
    symbols: File | None = None
    acoustic_scale: Annotated[float, Ge(0)] | None = None
    scores: Literal["auto", "log", "probability", "cost"] = "auto"
    enabled: bool = True


def _check_complete(files: ParallelFiles) -> ParallelFiles:
    """Refuse a set unless it names pairs alone, or a source and a target."""
    if (files.source is None) != (not files.target) or (files.source is None) == (not files.pairs):
        raise ValueError("needs either pairs, or a source and a target")
    return files


_COMPLETE = AfterValidator(_check_complete)
_SETS = {"data.train": ParallelFiles, "data.dev": DevFiles, "data.tests.NAME": DevFiles}
_FILE_KEYS = ("source", "target", "pairs", "symbols")
_FILE_SETTINGS = ("data.lm_text", "data.links", *(f"{section}.{key}" for section in _SETS for key in _FILE_KEYS))


@dataclass(frozen=True)
class DataSettings:
    """The `data` section of a recipe. Its files are relative to `folder`, if it has one."""

    folder: File | None = None  # a path or a URL
    encoding: str | None = None
    train: Annotated[tuple[Annotated[ParallelFiles, _COMPLETE], ...], _ONE_OR_MORE] = ()
    dev: Annotated[DevFiles, _COMPLETE] | None = None
    tests: dict[str, Annotated[DevFiles, _COMPLETE]] = field(default_factory=dict)
    lm_text: Files = ()
    links: File | None = None
    checksums: dict[str, Checksum] = field(default_factory=dict)


@dataclass(frozen=True)
class ScoreSettings:
    """The `score` section of a recipe: the metrics for its test sets, and how they find words."""

    metrics: Annotated[tuple[MetricName, ...], MinLen(1), _ONE_OR_MORE] | None = None  # by default, as suits the text
    tokenize: Literal["none", "13a", "intl", "char", "zh"] | None = None
    lowercase: bool = False


def is_url(name: str) -> bool:
    """Whether a name begins with a URL's scheme, such as https://."""
    return re.match(r"[a-z][a-z0-9+]+://", name, re.IGNORECASE) is not None


def resolve_data_paths(folder: Path, table: Table) -> None:
    """Make the paths in a recipe file's `data` section independent of that file's folder, in place."""

    def resolve(name: str) -> str:
        return name if is_url(name) else str(folder / Path(name).expanduser())

    for data in find_tables(table, "data"):
        change_paths(table, ["data.folder"] if "folder" in data else _FILE_SETTINGS, resolve)
        if "folder" not in data and isinstance(checksums := data.get("checksums"), dict):
            checksums |= {resolve(name): checksum for name, checksum in checksums.items()}


def complete_data_sets(table: Table) -> None:
    """Spell out the defaults of each set that names files, so that it inherits no format or length of other files."""
    for section, kind in _SETS.items():
        for files in find_tables(table, section):
            if "source" in files or "pairs" in files:
                files |= asdict(kind()) | files
