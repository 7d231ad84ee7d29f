"""A run's report. It holds times, which vary, so it is kept apart from the model, which must not."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import xxhash
from pydantic import Field, TypeAdapter, ValidationError

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.storage import MANIFEST
from fstmt.pipeline.cache import Timing
from fstmt.pipeline.reports.evaluation import Coverage, Tested
from fstmt.tune.validation import Check

_MARK = b'"fstmt report"'  # near the start of both files


@dataclass(frozen=True)
class Summary:
    pairs: int
    dropped: dict[str, int]  # how many more pairs there were, by reason
    held_out: int
    dev_scores: list[float]  # before tuning and after each round; empty if there was none
    dev_coverage: Coverage | None
    timings: list[Timing]
    check: Check | None = None
    languages: tuple[str, str] = ("", "")
    # It is printed but not written, so that a report can be shared without any of the training text.
    sample: Annotated[tuple[str, str] | None, Field(exclude=True)] = None


@dataclass(frozen=True)
class Report:
    generator: Literal["fstmt report"]
    model: str  # the folder's name, without its path
    fingerprint: str
    training: Summary
    seconds: float
    weights: dict[str, float]
    recipe: dict[str, Any]
    tests: dict[str, Tested]


class ReportFiles(NamedTuple):
    json: Path
    html: Path

    @staticmethod
    def at(place: Path) -> "ReportFiles":
        """`place` is either file, their name without a suffix, or a folder for them."""
        stem = place / "report" if place.is_dir() else place
        stem = stem.with_suffix("") if stem.suffix in (".json", ".html") else stem
        return ReportFiles(Path(f"{stem}.json"), Path(f"{stem}.html"))

    @staticmethod
    def beside(model: Path) -> "ReportFiles":
        model = model.resolve() if model.name in ("", "..") else model
        return ReportFiles.at(Path(f"{model}.report.json"))

    def check(self, model: Path | None = None) -> None:
        """Refuse to write into the model, or over anything but an earlier report."""
        for path in self:
            if model and path.resolve().is_relative_to(model.resolve()):
                raise FstmtError(f"the report cannot go inside the model, {model}; choose another place with --report")
            if os.path.lexists(path) and not _is_ours(path):
                raise FstmtError(f"{path} exists and is not an fstmt report; move it, or choose a place with --report")
            if not (folder := next(parent for parent in path.absolute().parents if parent.exists())).is_dir():
                raise FstmtError(f"the report cannot go in {folder}, which is not a folder")

    def write(self, report: Report) -> None:
        from fstmt.pipeline.reports.page import page

        self.check()
        self.json.parent.mkdir(parents=True, exist_ok=True)
        for path, content in zip(self, [TypeAdapter(Report).dump_json(report, indent=1), page(report)], strict=True):
            unfinished = path.with_name(f".{path.name}.{os.getpid()}.unfinished")
            try:
                unfinished.write_bytes(content)
                unfinished.replace(path)
            except OSError as error:
                unfinished.unlink(missing_ok=True)
                raise FstmtError(f"training is done, but {path} could not be written: {error.strerror}") from None


def model_fingerprint(model: Path) -> str:
    return xxhash.xxh3_64_hexdigest((model / MANIFEST).read_bytes())


def read_report(run: Path) -> Report:
    """The report at a place, or the one beside a model."""
    is_model = (run / MANIFEST).is_file()
    path = (ReportFiles.beside(run) if is_model else ReportFiles.at(run)).json
    if not _is_ours(path):
        raise FstmtError(f"there is no fstmt report at {path}; give a report, or a model that has one beside it")
    try:
        report = TypeAdapter(Report).validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except ValidationError:
        raise InputError(path, None, "the report is damaged, or from another version of fstmt") from None
    if is_model and report.fingerprint != model_fingerprint(run):
        raise FstmtError(f"{run} has changed since its report was written; to use that report anyway, give {path}")
    return report


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(128)
    return b'"generator": ' + _MARK in head or b'name="generator" content=' + _MARK in head
