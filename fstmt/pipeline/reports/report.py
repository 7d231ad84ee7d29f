"""A run's report. It is stored apart from the model, as its timings vary and a model must be reproducible."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import xxhash
from pydantic import Field, TypeAdapter, ValidationError

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.storage import MANIFEST
from fstmt.pipeline.cache import Timing
from fstmt.pipeline.reports.evaluation import Coverage, Evaluation
from fstmt.tune.validation import Check

_MARK = b'"fstmt report"'  # near the start of both files


@dataclass(frozen=True)
class TrainingSummary:
    """What a run trained on, how its tuning went, and what its stages took."""

    pairs: int
    dropped: dict[str, int]  # the number of unusable pairs, by reason
    held_out: int
    dev_scores: list[float] = field(default_factory=list)  # before tuning and after each round
    dev_coverage: Coverage | None = None
    timings: list[Timing] = field(default_factory=list)
    check: Check | None = None
    languages: tuple[str, str] = ("", "")
    # It is printed but not written, so that a report can be shared without any of the training text.
    sample: Annotated[tuple[str, str] | None, Field(exclude=True)] = None


@dataclass(frozen=True)
class Report:
    """The contents of a report's JSON file."""

    generator: Literal["fstmt report"]
    model: str  # the folder's name, without its path
    fingerprint: str
    training: TrainingSummary
    seconds: float
    weights: dict[str, float]
    recipe: dict[str, Any]
    tests: dict[str, Evaluation]


class ReportFiles(NamedTuple):
    """The paths of a report's two files."""

    json: Path
    html: Path

    @staticmethod
    def from_path(place: Path) -> "ReportFiles":
        """The files at a place, which is either of them, their name without a suffix, or a folder for them."""
        stem = place / "report" if place.is_dir() else place
        stem = stem.with_suffix("") if stem.suffix in (".json", ".html") else stem
        return ReportFiles(Path(f"{stem}.json"), Path(f"{stem}.html"))

    @staticmethod
    def beside_model(model: Path) -> "ReportFiles":
        """The default files for a model: MODEL.report.json and MODEL.report.html."""
        model = model.resolve() if model.name in ("", "..") else model
        return ReportFiles.from_path(Path(f"{model}.report.json"))

    def check_destination(self, model: Path | None = None) -> None:
        """Refuse to write into the model, or over anything but an earlier report."""
        for path in self:
            if model and path.resolve().is_relative_to(model.resolve()):
                raise FstmtError(f"the report cannot go inside the model, {model}; choose another place with --report")
            if os.path.lexists(path) and not is_report(path):
                raise FstmtError(f"{path} exists and is not an fstmt report; move it, or choose a place with --report")
            if not (folder := next(parent for parent in path.absolute().parents if parent.exists())).is_dir():
                raise FstmtError(f"the report cannot go in {folder}, which is not a folder")

    def write(self, report: Report, page: bytes) -> None:
        """Write the report as JSON, and its HTML page. Each file appears whole or not at all."""
        self.check_destination()
        self.json.parent.mkdir(parents=True, exist_ok=True)
        for path, content in zip(self, [TypeAdapter(Report).dump_json(report, indent=1), page], strict=True):
            unfinished = path.with_name(f".{path.name}.{os.getpid()}.unfinished")
            try:
                unfinished.write_bytes(content)
                unfinished.replace(path)
            except OSError as error:
                unfinished.unlink(missing_ok=True)
                raise FstmtError(f"training is done, but {path} could not be written: {error.strerror}") from None


def fingerprint_model(model: Path) -> str:
    """A hash of a stored model, which tells whether a report is about it."""
    return xxhash.xxh3_64_hexdigest((model / MANIFEST).read_bytes())


def read_report(run: Path) -> Report:
    """Read the report at a path or, given a model, the one beside it, which must match that model."""
    is_model = (run / MANIFEST).is_file()
    path = (ReportFiles.beside_model(run) if is_model else ReportFiles.from_path(run)).json
    if not is_report(path):
        raise FstmtError(f"there is no fstmt report at {path}; give a report, or a model that has one beside it")
    try:
        report = TypeAdapter(Report).validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except ValidationError:
        raise InputError(path, None, "the report is damaged, or from another version of fstmt") from None
    if is_model and report.fingerprint != fingerprint_model(run):
        raise FstmtError(f"{run} has changed since its report was written; to use that report anyway, give {path}")
    return report


def is_report(path: Path) -> bool:
    """Whether a file begins as a report's JSON or HTML does, or a plot of runs."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(128)
    return any(key + _MARK in head for key in (b'"generator": ', b'name="generator" content=', b"data-generator="))
