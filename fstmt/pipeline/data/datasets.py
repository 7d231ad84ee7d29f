"""What a recipe can say about its data, and about scoring its test sets."""

import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from annotated_types import Ge, MinLen
from pydantic import AfterValidator, BeforeValidator, StringConstraints

from fstmt.core.errors import FstmtError

_ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
_FILE_KEYS = ("source", "target", "pairs", "symbols", "lm_text", "links")

File = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, Path) else value)]
Files = Annotated[tuple[File, ...], _ONE_OR_MORE]
Checksum = Annotated[str, StringConstraints(pattern="^(sha256:)?[0-9a-fA-F]{64}$")]
Set = TypeVar("Set", bound="Parallel")
MetricName = Literal["bleu", "chrf", "ter", "nist", "wer", "per", "ser", "accuracy"]


@dataclass(frozen=True)
class Parallel:
    source: File | None = None
    target: Files = ()
    pairs: Files = ()
    encoding: str | None = None
    languages: tuple[str, str] | None = None
    columns: tuple[str | int, str | int] | None = None
    first: Annotated[int, Ge(1)] | None = None  # use only so many lines


@dataclass(frozen=True)
class Unseen(Parallel):
    """A dev or test set, whose source may be lattices."""

    format: str | None = None
    symbols: File | None = None
    acoustic_scale: Annotated[float, Ge(0)] | None = None
    scores: Literal["auto", "log", "probability", "cost"] = "auto"
    enabled: bool = True


def _complete(files: Set) -> Set:
    if (files.source is None) != (not files.target) or (files.source is None) == (not files.pairs):
        raise ValueError("needs either pairs, or a source and a target")
    return files


_COMPLETE = AfterValidator(_complete)


@dataclass(frozen=True)
class DataSettings:
    folder: File | None = None  # a path or a URL
    encoding: str | None = None
    train: Annotated[tuple[Annotated[Parallel, _COMPLETE], ...], _ONE_OR_MORE] = ()
    dev: Annotated[Unseen, _COMPLETE] | None = None
    tests: dict[str, Annotated[Unseen, _COMPLETE]] = field(default_factory=dict)
    lm_text: Files = ()
    links: File | None = None
    checksums: dict[str, Checksum] = field(default_factory=dict)

    def in_folder(self, folder: Path | None) -> "DataSettings":
        if folder and not self.folder:
            raise FstmtError("--data takes the place of the recipe's data.folder, but this recipe has none")
        return replace(self, folder=str(folder)) if folder else self

    def with_test(self, source: Path | None, targets: list[Path], pairs: list[Path], encoding: str) -> "DataSettings":
        """These files, if any, as the only test set."""
        if not (source or targets or pairs):
            return self
        target_names, pair_names = (tuple(str(path.absolute()) for path in paths) for paths in (targets, pairs))
        test = Unseen(str(source.absolute()) if source else None, target_names, pair_names, encoding)
        try:
            return replace(self, tests={"test": _complete(test)})
        except ValueError as error:
            raise FstmtError(f"a test set {error}") from None


@dataclass(frozen=True)
class ScoreSettings:
    metrics: Annotated[tuple[MetricName, ...], MinLen(1), _ONE_OR_MORE] | None = None  # by default, as suits the text
    tokenize: Literal["none", "13a", "intl", "char", "zh"] | None = None
    lowercase: bool = False


def is_url(name: str) -> bool:
    return re.match(r"[a-z][a-z0-9+]+://", name, re.IGNORECASE) is not None


def with_data_from(folder: Path, table: dict[str, Any]) -> dict[str, Any]:
    """One recipe file's table, with paths that no longer depend on where it is. It has not been checked yet."""
    if not isinstance(data := table.get("data"), dict):
        return table

    def placed(name: Any) -> Any:
        if isinstance(name, list):
            return list(map(placed, name))
        return str(folder / Path(name).expanduser()) if isinstance(name, str) and not is_url(name) else name

    def tables_in(value: Any) -> list[dict[str, Any]]:
        return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]

    tests = [test for named in tables_in(data.get("tests")) for test in named.values()]
    sets = [(each, Parallel()) for each in tables_in(data.get("train"))]
    sets += [(each, Unseen()) for each in tables_in([data.get("dev"), *tests])]
    if "folder" in data:
        data["folder"] = placed(data["folder"])
    else:
        for each in [data, *(each for each, _ in sets)]:
            each |= {key: placed(each[key]) for key in _FILE_KEYS if key in each}
        for checksums in tables_in(data.get("checksums")):
            data["checksums"] = checksums | {placed(name): value for name, value in checksums.items()}
    for each, defaults in sets:
        if "source" in each or "pairs" in each:  # other files inherit nothing, such as a format or a length
            each |= asdict(defaults) | each
    return table
